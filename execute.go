package krum

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"
)

const (
	// Jobs run ahead of their commits by at most this many.
	mostUncommitted = 512
	// A job that took this long is worth a wait for its commit, in case the
	// next one ends the process.
	worthWaiting = 200 * time.Millisecond
)

// An execution runs a plan's pending jobs in order, and commits them beside the next.
type execution struct {
	*plan
	git          *Git
	environments map[*needs]Environment
	commits      chan ending

	mu           sync.Mutex // guards the rest, and the tasks' Jobs
	errs         []error
	late         map[*task]error
	over         bool
	ended, total int
}

// An ending is a sealed job that waits for its commit.
type ending struct {
	task      *task
	writer    *Writer
	cause     error
	committed chan struct{}
}

func (p *plan) execute(ctx context.Context) error {
	pending := p.pending()
	if len(pending) == 0 {
		// Results that are all there can be had from a read-only store.
		if err := p.record(""); err != nil && !isReadOnly(err) {
			return fmt.Errorf("krum: record the sweep: %w", explainWrite(err))
		}
		return nil
	}
	e := &execution{plan: p, total: len(pending), commits: make(chan ending, mostUncommitted), late: map[*task]error{}}
	opening, err := e.prepare(pending)
	if err != nil {
		return fmt.Errorf("krum: start the sweep: %w", explainWrite(err))
	}
	var committer sync.WaitGroup
	committer.Go(e.commitAll)
	for _, t := range pending {
		if ctx.Err() != nil && !e.stopped() {
			e.stop(fmt.Errorf("krum: %w", interruption(ctx)))
		}
		if e.stopped() {
			break
		}
		e.run(ctx, t)
	}
	close(e.commits)
	committer.Wait()
	e.failLateJobs()
	if err := p.record(opening); err != nil {
		e.stop(fmt.Errorf("krum: record the sweep: %w", explainWrite(err)))
	}
	return errors.Join(e.errs...)
}

// prepare does what must precede the first job, and returns the sweep's opening record.
func (e *execution) prepare(pending []*task) (opening string, err error) {
	origin := e.store.checkoutOf(e.subject.fn, e.subject.proven)
	if err := e.store.create(); err != nil {
		return "", err
	}
	if opening, err = e.store.noteUse(e.entriesOf(e.tasks), ""); err != nil {
		return "", err
	}
	e.git, e.environments = origin.git, map[*needs]Environment{}
	for _, t := range pending {
		if _, ok := e.environments[t.needs]; !ok {
			e.environments[t.needs] = environment(origin.goSum, t.needs.modules)
			if err := t.needs.save(e.store); err != nil {
				return "", err
			}
		}
	}
	e.announce()
	if g := e.git; g != nil && g.Dirty != nil && *g.Dirty {
		e.opts.Progress(Event{Notice: "the git working tree is dirty: no commit holds the source of these results", Total: e.total})
	}
	return opening, nil
}

func interruption(ctx context.Context) error {
	if cause := context.Cause(ctx); !errors.Is(cause, ctx.Err()) {
		return fmt.Errorf("interrupted: %w: %w", ctx.Err(), cause)
	}
	return fmt.Errorf("interrupted: %w", context.Cause(ctx))
}

func (e *execution) stop(err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.errs = append(e.errs, err)
}

func (e *execution) stopped() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.errs) > 0 || len(e.late) > 0
}

// settle gives a job its outcome. Any error stops the sweep.
func (e *execution) settle(t *task, params Params, outcome Outcome, folder *Folder, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if t.Outcome == Pending {
		e.ended++
	}
	t.Outcome, t.Folder, t.Err = outcome, folder, err
	if err != nil && len(params) > 0 {
		e.errs = append(e.errs, fmt.Errorf("krum: job %s (%v): %w", t.Key, params, err))
	} else if err != nil {
		e.errs = append(e.errs, fmt.Errorf("krum: job %s: %w", t.Key, err))
	}
	e.opts.Progress(Event{Job: new(t.Job), Ended: e.ended, Total: e.total})
}

func (e *execution) start(t *task, params Params) (*Writer, error) {
	w, err := e.store.startWriter(Manifest{
		Key: t.Key, Question: t.question, Callable: e.subject.callable, Code: t.needs.code, Params: params,
		Owned: e.subject.owned(), OwnedLocal: e.subject.index != nil, Git: e.git, Environment: e.environments[t.needs],
	}, e.watcher)
	return w, explainWrite(err)
}

// run runs one job, and hands it to the committer.
func (e *execution) run(ctx context.Context, t *task) {
	params, err := e.params(t)
	var w *Writer
	if err == nil {
		w, err = e.start(t, params)
	}
	if err != nil {
		e.settle(t, params, Failed, nil, err)
		return
	}
	w.compress = e.opts.Compress
	w.onLate(func(err error) { e.noteLate(t, err) })

	err = protect(func() error {
		defer e.observe(t, w.Recorder).stop()
		return e.call(WithJob(ctx, w.Recorder), t.entry)
	})
	if ctx.Err() != nil {
		// Even a nil error may come from a job that stopped short.
		w.abandon()
		e.settle(t, params, Interrupted, nil, interruption(ctx))
		return
	}
	end := ending{t, w, w.seal(err), make(chan struct{})}
	wait := end.cause != nil || time.Since(w.started) > worthWaiting
	if e.commits <- end; wait {
		<-end.committed
	}
}

// protect calls job in a goroutine of its own, and turns a panic or a
// runtime.Goexit into an error.
func protect(job func() error) error {
	result := make(chan error)
	go func() {
		var err error
		returned := false
		defer func() {
			if !returned {
				p := &panicError{value: recover(), stack: debug.Stack()}
				if p.value == nil {
					p.value = "the job called runtime.Goexit"
				}
				err = p
			}
			result <- err
		}()
		err, returned = job(), true
	}()
	return <-result
}

// commitAll commits jobs as they end. Those that end during one commit share the next.
func (e *execution) commitAll() {
	for first := range e.commits {
		batch, writers := []ending{first}, []*Writer{first.writer}
		for range len(e.commits) {
			next := <-e.commits
			batch, writers = append(batch, next), append(writers, next.writer)
		}
		for i, err := range e.store.promote(writers) {
			e.conclude(batch[i].task, writers[i], batch[i].cause, err)
			close(batch[i].committed)
		}
	}
}

// conclude settles a job that ended for a cause, and whose commit gave commitErr.
func (e *execution) conclude(t *task, w *Writer, cause, commitErr error) {
	switch params := w.manifest.Params; {
	case commitErr != nil && cause != nil && !errors.Is(cause, commitErr):
		e.settle(t, params, Failed, nil, errors.Join(cause, commitErr))
	case commitErr != nil:
		e.settle(t, params, Failed, nil, commitErr)
	case cause != nil:
		e.settle(t, params, Failed, w.folder(), cause)
	default:
		e.settle(t, params, Done, w.folder(), nil)
	}
}

// noteLate hears of a job's goroutine that outlived it. Once Run has returned
// there is nobody to tell, and the result lacks a row that was meant for it.
func (e *execution) noteLate(t *task, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if _, known := e.late[t]; !known && !e.over {
		e.late[t] = err
	} else if !known && t.Outcome == Done {
		panic(err)
	}
}

// failLateJobs puts a failed attempt in place of each job that turned out to be
// incomplete, so that it runs again.
func (e *execution) failLateJobs() {
	e.mu.Lock()
	e.over = true
	e.mu.Unlock()
	for t, cause := range e.late {
		if t.Outcome != Done {
			continue
		}
		params, _ := e.params(t)
		w, err := e.start(t, params)
		if err != nil {
			e.settle(t, params, Failed, nil, errors.Join(cause, err))
			continue
		}
		cause = w.seal(cause)
		e.conclude(t, w, cause, e.store.promote([]*Writer{w})[0])
	}
}
