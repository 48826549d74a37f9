package krum

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// Outcome is what became of a job in one sweep.
type Outcome string

const (
	Done        Outcome = "done"        // it ran, and its result is stored
	Skipped     Outcome = "skipped"     // a stored result still holds
	Failed      Outcome = "failed"      // it returned an error, panicked, or could not be stored
	Interrupted Outcome = "interrupted" // the context was cancelled while it ran
	Pending     Outcome = "pending"     // it has to run: this is a Plan, or the sweep stopped short of it
)

// A Job is one entry of a sweep's grid.
type Job struct {
	Key     string
	Outcome Outcome
	Reasons []string // why it had to run; none if it was skipped
	Err     error    // why it failed or was interrupted
	Folder  *Folder  // its result or its failure; nil if it has neither
}

// A Sweep is the result of Run or Plan. It reads the attempts that it decided
// on, whoever has replaced them since.
type Sweep struct {
	// Jobs has one element for each entry of the grid, in order. Equal entries
	// are one job, which is run, counted and collected once.
	Jobs []Job

	planned bool
	sharded bool
	params  func(entry int) (Params, error) // for the jobs with no folder; may be nil
}

// distinct returns the index of each job's first entry.
func (s *Sweep) distinct() []int {
	seen := make(map[string]bool, len(s.Jobs))
	var first []int
	for i, job := range s.Jobs {
		if !seen[job.Key] {
			seen[job.Key], first = true, append(first, i)
		}
	}
	return first
}

func (s *Sweep) word(o Outcome) string {
	switch {
	case o == Pending && s.planned:
		return "to run"
	case o == Pending:
		return "not run"
	}
	return string(o)
}

// String is a summary on one line, such as "2 done, 2 skipped".
func (s *Sweep) String() string {
	counts := map[Outcome]int{}
	for _, i := range s.distinct() {
		counts[s.Jobs[i].Outcome]++
	}
	order := []Outcome{Done, Skipped, Failed, Interrupted, Pending}
	if s.planned {
		order = []Outcome{Pending, Skipped}
	}
	var parts []string
	for i, o := range order {
		if i < 2 || counts[o] > 0 {
			parts = append(parts, fmt.Sprint(counts[o], " ", s.word(o)))
		}
	}
	return strings.Join(parts, ", ")
}

// WriteReport writes a line for each job: its key, outcome and parameters, why
// it had to run, and its error.
func (s *Sweep) WriteReport(w io.Writer) error {
	buffered := bufio.NewWriter(w)
	table := tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)
	for _, i := range s.distinct() {
		job := s.Jobs[i]
		line := job.Key + "\t" + s.word(job.Outcome) + "\t" + s.paramsOf(i).String()
		why := strings.Join(job.Reasons, "; ")
		if job.Err != nil {
			why = strings.TrimPrefix(fmt.Sprint(why, "; error: ", job.Err), "; ")
		}
		if why != "" {
			line += "\t" + printable(why)
		}
		if _, err := fmt.Fprintln(table, line); err != nil {
			return err
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	return buffered.Flush()
}

func (s *Sweep) paramsOf(i int) Params {
	if f := s.Jobs[i].Folder; f != nil {
		if m, err := f.Manifest(); err == nil {
			return m.Params
		}
	}
	if s.params == nil {
		return nil
	}
	params, _ := s.params(i)
	return params
}

// Collect reads one metric over the sweep's done and skipped jobs, in the
// order of the grid. A job that lacks the metric adds no rows. Until every job
// of a sharded sweep has a result, the error wraps ErrIncomplete.
func (s *Sweep) Collect(metric string) (*Table, error) { return collectAll(s.Stream(metric)) }
