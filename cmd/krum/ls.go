package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"krum"
	"krum/internal/cell"
	"krum/internal/setting"
)

func init() { commands = append(commands, lsCommand) }

type lsFlags struct {
	*choice
	states, metrics []string
	sort            string
	reverse, all    bool
	json            *bool
}

func lsCommand() *cobra.Command {
	var flags lsFlags
	cmd := &cobra.Command{
		Use:   "ls STORE",
		Short: "List a store's jobs",
		Long: `List a store's jobs, finished or running, with the parameters that vary.
No metric's file is opened unless --metric or --sort names it.`,
		Example: `  go tool krum ls results
  go tool krum ls results --status failed
  go tool krum ls results --where 'F>0' --sort accuracy --reverse`,
		Args: takes("STORE"),
		RunE: withView(func(cmd *cobra.Command, v *view, _ []string) error { return ls(cmd, v, flags) }),
	}
	flags.choice, flags.json = choiceFlags(cmd), jsonFlag(cmd)
	cmd.Flags().StringSliceVar(&flags.states, "status", nil, "take the jobs in these `states`: "+strings.Join(states, ", "))
	cmd.Flags().StringArrayVarP(&flags.metrics, "metric", "m", nil, "show the last value of the metric with this `name`; may be repeated")
	cmd.Flags().StringVar(&flags.sort, "sort", "", "sort by the `name` of a parameter or a metric, or by "+strings.Join(sortColumns, ", "))
	cmd.Flags().BoolVarP(&flags.reverse, "reverse", "r", false, "reverse the order")
	cmd.Flags().BoolVarP(&flags.all, "all", "a", false, "include superseded attempts")
	completeFrom(cmd, "status", states...)
	_ = cmd.RegisterFlagCompletionFunc("metric", completing(metricsIn))
	_ = cmd.RegisterFlagCompletionFunc("sort", completing(func(v *view) []string {
		return slices.Concat(sortColumns, paramsIn(v), metricsIn(v))
	}))
	return cmd
}

// A listed is one line of ls.
type listed struct {
	*krum.Entry
	state string
	last  []lastValue // one for each metric that was asked for
}

func paramsOf(jobs []*listed) []krum.Params {
	return setting.Of(jobs, func(job *listed) krum.Params { return job.Params })
}

func ls(cmd *cobra.Command, v *view, flags lsFlags) error {
	for _, state := range flags.states {
		if err := oneOf("status", state, states); err != nil {
			return err
		}
	}
	progress := startMeter(cmd.ErrOrStderr(), "listing")
	defer progress.stop()
	entries, err := v.list()
	if err != nil {
		return err
	}
	var faults []error
	jobs := make([]*listed, len(entries))
	for i, e := range entries {
		if jobs[i] = (&listed{Entry: &entries[i], state: stateOf(e)}); e.Err != nil {
			faults = append(faults, e.Err)
		}
	}
	names := setting.Names(paramsOf(jobs))
	if by := flags.sort; by != "" && !slices.Contains(slices.Concat(flags.metrics, names, sortColumns), by) {
		flags.metrics = append(flags.metrics, by)
	}
	jobs, hidden, err := flags.pick(jobs)
	if err != nil {
		return err
	}
	damage, err := readLastValues(cmd.Context(), jobs, flags.metrics, progress)
	if err == nil {
		err = flags.checkMetrics(entries, jobs, names)
	}
	if err != nil {
		return err
	}
	progress.stop()

	now, varying := time.Now(), setting.Varying(paramsOf(jobs))
	if v.sweep == nil {
		slices.SortFunc(jobs, func(a, b *listed) int {
			if order := compareJobs(a.Callable, b.Callable, a.Params, b.Params, varying); order != 0 {
				return order
			}
			return cmp.Or(b.Timings.Started.Compare(a.Timings.Started), strings.Compare(a.Folder.Key(), b.Folder.Key()))
		})
	}
	flags.order(jobs, names, now)
	if *flags.json {
		err = writeListJSON(cmd.OutOrStdout(), jobs, flags.metrics)
	} else {
		err = writeList(cmd.OutOrStdout(), jobs, keyDigits(keysOf(entries)), varying, flags.metrics, now)
		fmt.Fprintln(cmd.ErrOrStderr(), tally(jobs, hidden))
	}
	if err != nil {
		return err
	}
	v.noteUnfinished(cmd)
	return reportDamage(cmd, append(faults, damage...)...)
}

// pick returns the jobs to list, and the number that only --all would add.
func (flags lsFlags) pick(jobs []*listed) (picked []*listed, hidden int, err error) {
	jobs, err = choose(flags.choice, jobs, func(job *listed) (krum.Callable, krum.Params) { return job.Callable, job.Params })
	picked = slices.DeleteFunc(jobs, func(job *listed) bool {
		if len(flags.states) > 0 {
			return !slices.Contains(flags.states, job.state)
		}
		hide := job.state == stateSuperseded && !flags.all
		if hide {
			hidden++
		}
		return hide
	})
	return picked, hidden, err
}

// checkMetrics refuses a metric that no job has, listed or not.
func (flags lsFlags) checkMetrics(entries []krum.Entry, jobs []*listed, params []string) error {
	for i, metric := range flags.metrics {
		if slices.ContainsFunc(jobs, func(job *listed) bool { return job.last[i].json != nil }) {
			continue
		}
		var existing []string
		for _, e := range entries {
			names, _ := e.Folder.MetricNames()
			existing = append(existing, names...)
		}
		switch existing = distinct(existing); {
		case slices.Contains(existing, metric):
		case metric == flags.sort:
			return fmt.Errorf("cannot sort by %q: the metrics are %s; the parameters are %s; and there are %s",
				metric, cell.List(existing), cell.List(params), cell.List(sortColumns))
		default:
			return fmt.Errorf("%w %q: there are %s", krum.ErrUnknownMetric, metric, cell.List(existing))
		}
	}
	return nil
}

var sortColumns = []string{"key", "status", "age", "duration"}

// order sorts by --sort. Jobs with no value, or NaN, come last either way.
func (flags lsFlags) order(jobs []*listed, params []string, now time.Time) {
	if flags.sort == "" {
		if flags.reverse {
			slices.Reverse(jobs)
		}
		return
	}
	metric, values := slices.Index(flags.metrics, flags.sort), make(map[*listed]any, len(jobs))
	for _, job := range jobs {
		age, took := job.times(now)
		switch {
		case metric >= 0:
			values[job] = job.last[metric].cell
		case slices.Contains(params, flags.sort):
			values[job] = job.Params.Value(flags.sort)
		case flags.sort == "key":
			values[job] = job.Folder.Key()
		case flags.sort == "status":
			values[job] = job.state
		case flags.sort == "age" && age >= 0:
			values[job] = int64(age)
		case flags.sort == "duration" && took >= 0:
			values[job] = int64(took)
		}
	}
	missing := func(v any) int {
		if _, float := v.(float64); v == nil || float && !cell.IsNumber(v) {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(jobs, func(a, b *listed) int {
		order := cell.Compare(values[a], values[b])
		if flags.reverse {
			order = -order
		}
		return cmp.Or(missing(values[a])-missing(values[b]), order)
	})
}

// times returns how long ago a job ended, or else started, and how long it has
// run. What is not known is negative.
func (job *listed) times(now time.Time) (age, took time.Duration) {
	switch t := job.Timings; {
	case !t.Finished.IsZero():
		return max(now.Sub(t.Finished), 0), time.Duration(t.Seconds * float64(time.Second))
	case t.Started.IsZero():
		return -1, -1
	case job.Running:
		return max(now.Sub(t.Started), 0), max(now.Sub(t.Started), 0)
	}
	return max(now.Sub(job.Timings.Started), 0), -1
}

func writeList(w io.Writer, jobs []*listed, digits int, params, metrics []string, now time.Time) error {
	if len(jobs) == 0 {
		return nil
	}
	functions := map[krum.Callable]bool{}
	for _, job := range jobs {
		functions[job.Callable] = true
	}
	delete(functions, krum.Callable{})
	header := []string{"KEY", "STATUS", "AGE", "DURATION"}
	if len(functions) > 1 {
		header = append(header, "FUNCTION")
	}
	header = slices.Concat(header, params, metrics)
	duration := func(d time.Duration) string {
		if d < 0 {
			return "-"
		}
		return briefly(d)
	}
	rows := append(make([][]string, 0, len(jobs)+1), header)
	for _, job := range jobs {
		age, took := job.times(now)
		row := append(make([]string, 0, len(header)), shortKey(job.Folder.Key(), digits), job.state, duration(age), duration(took))
		if len(functions) > 1 {
			row = append(row, cmp.Or(strings.Trim(job.Callable.String(), "."), "-"))
		}
		for _, name := range params {
			row = append(row, cellText(job.Params.Value(name)))
		}
		for _, last := range job.last {
			row = append(row, last.String())
		}
		rows = append(rows, row)
	}
	return writeColumns(w, "", rows)
}

// cellText never leaves a column blank.
func cellText(v any) string {
	if v == nil {
		return "-"
	}
	return cmp.Or(cell.Text(v), `""`)
}

func writeListJSON(w io.Writer, jobs []*listed, metrics []string) error {
	type line struct {
		Key      string `json:"job_key"`
		Attempt  string `json:"attempt,omitempty"`
		Status   string `json:"status"`
		Function string `json:"function,omitempty"`
		krum.Timings
		Params plainParams                `json:"params"`
		Last   map[string]json.RawMessage `json:"last,omitempty"`
		Error  string                     `json:"error,omitempty"`
	}
	lines := make([]line, len(jobs))
	for i, job := range jobs {
		lines[i] = line{
			Key: job.Folder.Key(), Attempt: job.Attempt, Status: job.state, Function: strings.Trim(job.Callable.String(), "."),
			Timings: job.Timings, Params: plainParams(job.Params), Last: map[string]json.RawMessage{},
		}
		for m, last := range job.last {
			lines[i].Last[metrics[m]] = last.json
		}
		if job.Err != nil {
			lines[i].Error = job.Err.Error()
		}
	}
	return writeJSON(w, lines)
}

func tally(jobs []*listed, hidden int) string {
	counts := map[string]int{}
	for _, job := range jobs {
		counts[job.state]++
	}
	var parts []string
	for _, state := range states {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprint(counts[state], " ", state))
		}
	}
	text := cmp.Or(strings.Join(parts, ", "), "no jobs")
	if hidden > 0 {
		text += fmt.Sprintf("; --all adds %d superseded", hidden)
	}
	return text
}
