package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"krum"
	"krum/internal/cell"
	"krum/internal/setting"
)

// A choice is the flags that pick jobs.
type choice struct {
	where    []string
	function string
}

func choiceFlags(cmd *cobra.Command) *choice {
	c := new(choice)
	sweepFlag(cmd)
	cmd.Flags().StringArrayVarP(&c.where, "where", "w", nil, "take the jobs that meet a `condition`, such as Rule=Krum or 'F>=6'; may be repeated")
	cmd.Flags().StringVar(&c.function, "function", "", "take the jobs of the function with this `name`")
	_ = cmd.RegisterFlagCompletionFunc("where", completing(conditionsIn))
	return c
}

// choose returns the jobs that the flags pick.
func choose[Job any](c *choice, jobs []Job, describe func(Job) (krum.Callable, krum.Params)) ([]Job, error) {
	params := func(job Job) krum.Params {
		_, params := describe(job)
		return params
	}
	if c.function != "" {
		var others []string
		jobs = slices.DeleteFunc(jobs, func(job Job) bool {
			callable, _ := describe(job)
			name := callable.String()
			others = append(others, name)
			return c.function != name && c.function != callable.Name && !strings.HasSuffix(name, "/"+c.function)
		})
		if len(jobs) == 0 {
			return nil, fmt.Errorf("unknown function %q: there are %s", c.function, cell.List(distinct(others)))
		}
	}
	if len(c.where) == 0 {
		return jobs, nil
	}
	return cell.Where(jobs, c.where, setting.Names(setting.Of(jobs, params)), func(job Job, name string) any { return params(job).Value(name) })
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// stream finds a metric in the chosen jobs: in the order of a sweep's grid, or
// else of their parameters. faults names the folders that it had to pass over.
func (v *view) stream(metric string, c *choice) (stream *krum.Stream, faults, err error) {
	if v.sweep != nil {
		stream, faults = v.sweep.Stream(metric)
	} else {
		stream, faults = v.store.Stream(metric)
	}
	if stream == nil {
		return nil, nil, faults
	}
	stream.Series, err = choose(c, stream.Series, func(s krum.Series) (krum.Callable, krum.Params) { return s.Callable, s.Params })
	if err == nil && len(stream.Series) == 0 {
		err = errors.New("no job meets all the conditions")
	}
	if v.sweep == nil {
		names := setting.Varying(setting.OfSeries(stream.Series))
		slices.SortStableFunc(stream.Series, func(a, b krum.Series) int {
			return compareJobs(a.Callable, b.Callable, a.Params, b.Params, names)
		})
	}
	return stream, faults, err
}

func compareJobs(f, g krum.Callable, a, b krum.Params, names []string) int {
	if f != g {
		return strings.Compare(f.String(), g.String())
	}
	return setting.Compare(a, b, names)
}

// noteUnfinished says how many of a sweep's jobs have no result to give.
func (v *view) noteUnfinished(cmd *cobra.Command) {
	if v.sweep != nil && slices.ContainsFunc(v.sweep.Jobs, func(job krum.Job) bool { return job.Outcome != krum.Done }) {
		fmt.Fprintf(cmd.ErrOrStderr(), "krum: the sweep is not whole: %s\n", strings.Replace(v.sweep.String(), ", 0 skipped", "", 1))
	}
}

// The states that ls and show give an attempt.
const (
	stateRunning     = "running"
	stateInterrupted = "interrupted"
	stateSuperseded  = "superseded"
	stateDamaged     = "damaged"
)

var states = []string{string(krum.StatusDone), string(krum.StatusFailed), stateRunning, stateInterrupted, stateSuperseded, stateDamaged}

func stateOf(e krum.Entry) string {
	switch {
	case e.Err != nil:
		return stateDamaged
	case e.Superseded:
		return stateSuperseded
	case e.Running:
		return stateRunning
	case e.Folder.Status() == krum.StatusStaged:
		return stateInterrupted
	}
	return string(e.Folder.Status())
}

// findAttempt resolves KEY or KEY/ATTEMPT, each of which may be a prefix. With
// no ATTEMPT, it takes the attempt that is at the key.
func findAttempt(entries []krum.Entry, name string) (krum.Entry, error) {
	prefix, attempt, byAttempt := strings.Cut(name, "/")
	keys := keysOf(entries)
	matches := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !strings.HasPrefix(key, prefix) })
	switch {
	case len(matches) == 0:
		return krum.Entry{}, fmt.Errorf("no key starts with %q: there are %s", prefix, cell.List(shortKeys(keys)))
	case len(matches) > 1 && matches[0] != prefix:
		return krum.Entry{}, fmt.Errorf("%d keys start with %q: %s", len(matches), prefix, cell.List(matches))
	}
	attempts := attemptsAt(entries, matches[0])
	if attempt == "" || !byAttempt {
		return attempts[0], nil
	}
	var ids []string
	attempts = slices.DeleteFunc(attempts, func(e krum.Entry) bool {
		ids = append(ids, e.Attempt)
		return !strings.HasPrefix(e.Attempt, attempt)
	})
	if len(attempts) != 1 {
		return krum.Entry{}, fmt.Errorf("%q does not pick one attempt of job %s: there are %s", attempt, matches[0], cell.List(ids))
	}
	return attempts[0], nil
}

// attemptsAt returns a key's attempts: the one at the key, those set aside, those in staging.
func attemptsAt(entries []krum.Entry, key string) []krum.Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e krum.Entry) bool { return e.Folder.Key() != key })
}

// keysOf returns the distinct keys, sorted.
func keysOf(entries []krum.Entry) []string {
	keys := make([]string, len(entries))
	for i, e := range entries {
		keys[i] = e.Folder.Key()
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// keyDigits returns how many digits tell sorted keys apart.
func keyDigits(keys []string) int {
	digits := 8
	for i := 1; i < len(keys); i++ {
		for isHashKey(keys[i]) && digits < len(keys[i]) && strings.HasPrefix(keys[i-1], keys[i][:digits]) {
			digits++
		}
	}
	return digits
}

func isHashKey(key string) bool {
	return len(key) == 32 && !strings.ContainsFunc(key, func(r rune) bool { return (r < '0' || r > '9') && (r < 'a' || r > 'f') })
}

// shortKey leaves a user's own key whole.
func shortKey(key string, digits int) string {
	if isHashKey(key) {
		return key[:digits]
	}
	return key
}

func shortKeys(keys []string) []string {
	digits, short := keyDigits(keys), make([]string, len(keys))
	for i, key := range keys {
		short[i] = shortKey(key, digits)
	}
	return short
}
