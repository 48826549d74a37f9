package krum

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"krum/internal/child"
	"krum/internal/filehash"
	"krum/internal/lazy"
	"krum/internal/probe"
)

// This file is the parent's half of Options.Isolate, and child.go the child's.

// A ticket tells a child which job to run.
type ticket struct {
	Sweep    string // see plan.signature
	Entry    int
	Question string
	Key      string
	Stage    string
	Store    string // its directory, if it has one
	Deadline time.Time

	Process string // the parent's thisProcess
	Index   string // a file with the parent's index, if it has one that is not in the executable
}

// A verdict is how an isolated job ended, in its own words.
type verdict struct {
	Metrics     Metrics `json:"metrics"`
	Error       string  `json:"error,omitempty"`
	Traceback   string  `json:"traceback,omitempty"`
	Interrupted bool    `json:"interrupted,omitempty"`
	Resumable   bool    `json:"resumable,omitempty"`
}

// A childError is an error that happened in another process.
type childError struct{ text, traceback string }

func (e *childError) Error() string { return e.text }

// signature tells apart the sweeps that could ask the same question.
func (p *plan) signature() string {
	o := &p.opts
	return filehash.Bytes(fmt.Appendf(nil, "%q", []any{p.subject.callable, o.Name, o.Inputs, o.Ignore, o.Version, o.Isolate, o.Compress}))
}

func unreachable(cause string) error {
	return fmt.Errorf("an isolated job's process cannot reach the store: %s; Isolate needs a store on a disk", cause)
}

// prepareChildren returns what all the sweep's tickets share, and a way to clean up.
func (p *plan) prepareChildren() (common ticket, done func(), err error) {
	if name := p.store.files.fs.Name(); name == "Memory" || name == "MemMapFS" {
		return common, nil, unreachable("it is in memory")
	}
	common = ticket{Sweep: p.signature(), Store: p.store.dir(), Process: thisProcess}
	if p.subject.index == nil || probe.Carried.Index != "" {
		return common, func() {}, nil
	}
	// The source may be edited while the sweep runs, and then no child could prove it.
	data, err := p.subject.index.Encode()
	if err != nil {
		return common, nil, err
	}
	file, err := os.CreateTemp("", "krum-index-")
	if err != nil {
		return common, nil, err
	}
	common.Index = file.Name()
	return common, func() { _ = os.Remove(file.Name()) }, errors.Join(writeAll(file, data), file.Close())
}

// runIsolated runs a job in a child, and leaves in w whatever that recorded.
func (e *execution) runIsolated(ctx context.Context, t *task, w *Writer) error {
	job := e.ticket
	job.Entry, job.Question, job.Key, job.Stage = t.entry, t.question, t.Key, w.dir
	job.Deadline, _ = ctx.Deadline()
	text, err := json.Marshal(job)
	if err != nil {
		return err
	}
	exit, err := child.Run(ctx, string(text), &jobLog{rec: w.Recorder}, func() time.Duration {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return time.Second
		}
		return 10 * time.Second // enough to save a checkpoint, and within a scheduler's patience
	})
	if err != nil {
		return fmt.Errorf("run the job's process: %w", err)
	}
	lines, err := w.store.readJournal(w.dir)
	if err != nil {
		return err
	}
	var v *verdict
	if i := slices.IndexFunc(lines, func(line journalLine) bool { return line.Verdict != nil }); i >= 0 {
		v = lines[i].Verdict
	}
	// A signal to every process of a scheduler's task may get to the child first.
	if status, ok := exit.State.Sys().(syscall.WaitStatus); v != nil && v.Interrupted || ok && status.Signaled() && status.Signal() != syscall.SIGKILL {
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
	if v == nil {
		return errors.Join(crashOf(exit), w.salvage())
	}
	w.resumable.Store(v.Resumable)
	switch err := w.adopt(v.Metrics); {
	case v.Error != "":
		return errors.Join(&childError{v.Error, v.Traceback}, err)
	case !exit.State.Success():
		return crashOf(exit)
	default:
		return err
	}
}

var lastWords = lazy.New(`(?m)^(panic: |fatal error: |krum: ).*`)

func crashOf(exit child.Exit) error {
	text := fmt.Sprintf("the job's process ended (%v) before the job returned", exit.State)
	if !exit.Began {
		text = fmt.Sprintf("the job's process ended (%v) before main reached the job's sweep", exit.State)
	}
	if words := lastWords().FindAllString(exit.Printed, -1); words != nil {
		text += ": " + strings.TrimPrefix(words[len(words)-1], "krum: ")
	}
	return &childError{text, fmt.Sprintf("%s\n\nstandard error ends with:\n%s", text, exit.Printed)}
}

// salvage takes on the whole rows that a dead child had pushed.
func (w *Writer) salvage() error {
	m, err := w.store.readStaged(w.dir)
	if err != nil {
		return err
	}
	for name, info := range m.Metrics {
		if info, err = w.store.mend(w.dir, info); err != nil {
			return err
		}
		w.metrics[name] = info
	}
	return nil
}

// A jobLog keeps what a child prints, if it prints anything.
type jobLog struct {
	rec  *Recorder
	once sync.Once
	out  io.Writer
}

func (l *jobLog) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	l.once.Do(func() {
		l.out = io.Discard
		if o, err := l.rec.createOutput(logOutput); err == nil {
			l.out = o
		}
	})
	return l.out.Write(p)
}
