package krum

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"krum/internal/progress"
)

// An Event is a notice, or the end of a job that ran.
type Event struct {
	Notice string // something that the user should know, such as a dirty tree
	Job    *Job   // nil for a notice
	Ended  int    // how many jobs have ended so far
	Failed int    // how many of those failed
	Total  int    // how many the sweep has to run
}

// said holds the notices that nested sweeps have printed, since each job would repeat them.
var said sync.Map

func (p *plan) tell(e Event) {
	if p.opts.Progress != nil {
		p.opts.Progress(e)
	} else if _, before := said.LoadOrStore(e.Notice, true); e.Notice != "" && !testing.Testing() && (!before || !p.nested) {
		fmt.Fprintln(os.Stderr, "krum:", e.Notice)
	}
}

// showProgress makes the default display the sweep's Progress.
func (p *plan) showProgress(total int) (stop func()) {
	if testing.Testing() {
		return func() {}
	}
	display := progress.Start(os.Stderr, total)
	p.opts.Progress = func(e Event) {
		display.Set(e.Ended, e.Failed)
		if e.Job != nil && e.Job.Outcome == Failed && p.opts.KeepGoing { // Its error may be hours away.
			message, _, _ := strings.Cut(fmt.Sprint(e.Job.Err), "\n")
			fmt.Fprintf(os.Stderr, "krum: job %s failed: %s\n", e.Job.Key, printable(message))
		}
	}
	return display.Stop
}
