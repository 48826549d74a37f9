package krum

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"krum/internal/child"
	"krum/internal/value"
)

// ownTicket is nil unless this process was started to run one job.
var ownTicket = sync.OnceValue(func() *ticket {
	t := new(ticket)
	if json.Unmarshal([]byte(child.Ticket()), t) != nil {
		return nil
	}
	return t
})

// jobBegun is set once a child has reached its job. Any sweep after that is the job's own.
var jobBegun atomic.Bool

func seeksJob() bool { return ownTicket() != nil && !jobBegun.Load() }

// giveUp ends a child that cannot run its job. The parent reports the last line.
func giveUp(err error) {
	fmt.Fprintln(os.Stderr, "\nkrum:", err)
	os.Exit(1)
}

// serveTicket runs this process's job and exits, if the job is in p's grid.
func (p *plan) serveTicket(ctx context.Context) {
	job := ownTicket()
	if p.signature() != job.Sweep {
		return
	}
	var h value.Hasher
	for i := range p.grid.Len() {
		entry := (job.Entry + i) % p.grid.Len() // It is where the parent had it, unless the grid's order varies.
		question, refs, err := p.question(&h, entry)
		if err != nil || question != job.Question || !jobBegun.CompareAndSwap(false, true) {
			continue
		}
		rev, err := p.subject.revision(refs)
		if err != nil {
			giveUp(err)
		}
		t := newTask(entry, question, p.needsOf(rev))
		if t.Key != job.Key {
			giveUp(fmt.Errorf("the job's process computes the key %s, where its parent has %s", t.Key, job.Key))
		}
		if err := p.serve(ctx, t, job); err != nil {
			giveUp(err)
		}
		os.Exit(0)
	}
}

func (p *plan) serve(ctx context.Context, t *task, job *ticket) error {
	r, err := p.store.Attach(job.Stage)
	if err != nil && job.Store != "" { // This main made itself another, as a test does.
		if p.store, err = Open(job.Store); err == nil {
			r, err = p.store.Attach(job.Stage)
		}
	}
	if err != nil {
		return unreachable("it does not find what its parent has staged")
	}
	r.compress, r.inputs.watcher = p.opts.Compress, p.watcher
	ctx, cancel := child.Begin(ctx)
	defer cancel()
	if !job.Deadline.IsZero() {
		ctx, cancel = context.WithDeadline(ctx, job.Deadline)
		defer cancel()
	}
	cause := p.runHere(ctx, t, r)
	v := verdict{Interrupted: ctx.Err() != nil, Resumable: r.resumable.Load()}
	if v.Interrupted && cause == nil {
		cause = interruption(ctx)
	}
	v.Metrics, err = r.Close()
	if cause = withWriteError(cause, err); cause != nil {
		v.Error, v.Traceback = fmt.Sprint(cause), traceback(cause)
	}
	return explainWrite(p.store.writeJournal(r.dir, appendTo, journalLine{Verdict: &v}))
}

// replay gives a sweep that precedes a child's own what the parent recorded for
// it. It reports whether there was a record, and the sweep's error.
func (p *plan) replay() (replayed bool, err error) {
	for _, t := range p.pending() {
		f := p.store.openFolder(t.Key, t.Key)
		switch {
		case f.usable():
			t.Outcome, t.Folder = Done, f
		case f.status == StatusFailed:
			t.Outcome, t.Folder, t.Err = Failed, f, f.failure()
			err = errors.Join(err, fmt.Errorf("krum: job %s: %w", t.Key, t.Err))
		}
	}
	if len(p.pending()) == 0 || err != nil {
		return true, err
	}
	if staged, _ := p.store.files.exists(ownTicket().Stage); !staged && testing.Testing() {
		return false, nil // an earlier part of the test, with a store of its own
	}
	// The job's own sweep may be on its way in another goroutine.
	const patience = 3 * time.Second
	for time.Sleep(patience); jobBegun.Load(); {
		time.Sleep(patience)
	}
	giveUp(fmt.Errorf("the job's process computes other keys than its parent, or meets a sweep of %v whose results it cannot reach; "+
		"under Isolate, main must build the same grids each time, over stores on a disk", p.subject.callable))
	return false, nil
}
