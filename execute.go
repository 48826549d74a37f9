package krum

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"krum/internal/child"
	"krum/internal/owner"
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
	ticket       ticket
	commits      chan ending
	stopped      atomic.Bool

	mu                   sync.Mutex // guards the rest, and the tasks' Jobs
	errs                 map[*task]error
	late                 map[*task]error
	over                 bool
	ended, failed, total int
}

// An ending is a sealed job that waits for its commit.
type ending struct {
	task      *task
	writer    *Writer
	cause     error
	retried   bool // another attempt follows, unless the commit fails
	committed chan struct{}
}

func (p *plan) execute(ctx context.Context) error {
	pending := p.pending()
	if len(pending) == 0 {
		before := p.store.recorded.Load()
		// Results that are all there can be had from a read-only store.
		if err := p.record(""); err != nil && !isReadOnly(err) {
			return fmt.Errorf("krum: record the sweep: %w", explainWrite(err))
		} else if p.store.recorded.Load() == before {
			return nil // The store said already that these are the last used.
		}
		if lost, err := p.confirm(ctx); err != nil || !lost {
			return err
		}
		return p.execute(ctx)
	}
	token := owner.Claim()
	defer owner.Release(token)
	opening, err := p.open(token)
	if err != nil {
		return fmt.Errorf("krum: start the sweep: %w", explainWrite(err))
	}
	defer p.store.keepAlive(opening)()
	if _, err := p.confirm(ctx); err != nil {
		return err
	}
	pending = p.pending()
	e := &execution{plan: p, total: len(pending), commits: make(chan ending, mostUncommitted), errs: map[*task]error{}, late: map[*task]error{}}
	if p.opts.Isolate {
		common, done, err := p.prepareChildren()
		if err != nil {
			return fmt.Errorf("krum: start the sweep: %w", err)
		}
		defer done()
		ctx, e.ticket = child.InTest(ctx), common
	}
	if err := e.prepare(pending); err != nil {
		return fmt.Errorf("krum: start the sweep: %w", explainWrite(err))
	}
	if p.opts.Progress == nil && !p.nested {
		defer p.showProgress(len(pending))()
	}
	errs := e.runAll(ctx, pending)
	if err := p.record(opening); err != nil {
		errs = append(errs, fmt.Errorf("krum: record the sweep: %w", explainWrite(err)))
	}
	return errors.Join(errs...)
}

// runAll returns the errors in the order of the grid.
func (e *execution) runAll(ctx context.Context, pending []*task) (errs []error) {
	var committer, workers sync.WaitGroup
	var next atomic.Int64
	committer.Go(e.commitAll)
	for range min(max(e.opts.Workers, 1), len(pending)) {
		workers.Go(func() {
			for i := next.Add(1) - 1; int(i) < len(pending) && ctx.Err() == nil && !e.stopped.Load(); i = next.Add(1) - 1 {
				for retries := e.opts.Retries; e.run(ctx, pending[i], retries > 0); retries-- {
				}
			}
		})
	}
	workers.Wait()
	close(e.commits)
	committer.Wait()
	e.failLateJobs()
	for _, t := range pending {
		if err := e.errs[t]; err != nil {
			errs = append(errs, err)
		}
	}
	has := func(o Outcome) bool {
		return slices.ContainsFunc(pending, func(t *task) bool { return t.Outcome == o })
	}
	if ctx.Err() != nil && has(Pending) && !has(Interrupted) {
		errs = append(errs, fmt.Errorf("krum: %w", interruption(ctx)))
	}
	return errs
}

// open creates the store, and returns the record that says that the sweep is running.
func (p *plan) open(token string) (opening string, err error) {
	if err := p.store.create(); err != nil || p.memo {
		return "", err
	}
	return p.store.noteUse(record{Owner: token, Jobs: p.entriesOf(p.own())}, "")
}

// confirm decides again for each reused attempt that a GC has removed since the
// decision. From here on, the sweep's record holds them.
func (p *plan) confirm(ctx context.Context) (lost bool, err error) {
	err = p.store.awaitGC(ctx)
	reused := slices.DeleteFunc(p.own(), func(t *task) bool { return t.Outcome != Skipped })
	gone, d := make([]bool, len(reused)), newDecider(p)
	err = errors.Join(err, inParallel(len(reused), func(i int) error {
		t := reused[i]
		if there, err := p.store.files.exists(t.Folder.dir); there || err != nil {
			return err
		}
		gone[i], t.Outcome, t.Folder = true, Pending, nil
		return d.decide(t)
	}))
	if err != nil {
		return false, fmt.Errorf("krum: %w", err)
	}
	return slices.Contains(gone, true), nil
}

// prepare does what must precede the first job.
func (e *execution) prepare(pending []*task) error {
	checkout := e.store.checkoutOf(e.subject.fn, e.subject.proven)
	e.git, e.environments = checkout.git, map[*needs]Environment{}
	for _, t := range pending {
		if _, ok := e.environments[t.needs]; !ok {
			e.environments[t.needs] = environment(checkout.goSum, t.needs.modules)
			if err := t.needs.save(e.store); err != nil {
				return err
			}
		}
	}
	if e.opts.Force {
		if err := e.store.dropCheckpoints(pending...); err != nil {
			return err
		}
	}
	e.announce()
	if g := e.git; g != nil && g.Dirty != nil && *g.Dirty && !e.nested {
		e.tell(Event{Notice: "the git working tree is dirty: no commit holds the source of these results", Total: e.total})
	}
	return nil
}

func interruption(ctx context.Context) error {
	if cause := context.Cause(ctx); !errors.Is(cause, ctx.Err()) {
		return fmt.Errorf("interrupted: %w: %w", ctx.Err(), cause)
	}
	return fmt.Errorf("interrupted: %w", context.Cause(ctx))
}

// settle gives a job its outcome. An error stops the sweep, unless KeepGoing is
// set and the job's failure could be stored.
func (e *execution) settle(t *task, params Params, outcome Outcome, folder *Folder, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if t.Outcome == Pending {
		e.ended++
	}
	if outcome == Failed {
		e.failed++
	}
	t.Outcome, t.Folder, t.Err = outcome, folder, err
	if err != nil && len(params) > 0 {
		e.errs[t] = fmt.Errorf("krum: job %s (%v): %w", t.Key, params, err)
	} else if err != nil {
		e.errs[t] = fmt.Errorf("krum: job %s: %w", t.Key, err)
	}
	if err != nil && (!e.opts.KeepGoing || folder == nil) {
		e.stopped.Store(true)
	}
	e.tell(Event{Job: new(t.Job), Ended: e.ended, Failed: e.failed, Total: e.total})
}

func (e *execution) start(t *task, params Params) (*Writer, error) {
	w, err := e.store.startWriter(Manifest{
		Key: t.Key, Question: t.question, Callable: e.subject.callable, Code: t.needs.code, Params: params,
		Owned: e.subject.owned(), OwnedLocal: e.subject.index != nil, Git: e.git, Environment: e.environments[t.needs],
	}, e.watcher)
	return w, explainWrite(err)
}

// run makes one attempt at a job, and hands it to the committer. It reports
// whether another should follow.
func (e *execution) run(ctx context.Context, t *task, mayRetry bool) (again bool) {
	params, err := e.params(t)
	var w *Writer
	if err == nil {
		w, err = e.start(t, params)
	}
	if err != nil {
		e.settle(t, params, Failed, nil, err)
		return false
	}
	w.compress = e.opts.Compress
	w.onLate(func(err error) { e.noteLate(t, err) })

	err = e.runInTime(ctx, t, w)
	if ctx.Err() != nil {
		// Even a nil error may come from a job that stopped short.
		w.abandon()
		e.settle(t, params, Interrupted, nil, interruption(ctx))
		return false
	}
	cause := w.seal(err)
	end := ending{t, w, cause, cause != nil && mayRetry && !e.stopped.Load(), make(chan struct{})}
	wait := cause != nil || time.Since(w.started) > worthWaiting
	if e.commits <- end; wait {
		<-end.committed
	}
	return end.retried && t.Outcome == Pending
}

func (e *execution) runInTime(ctx context.Context, t *task, w *Writer) (err error) {
	if e.opts.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, e.opts.Timeout)
		defer cancel()
	}
	if e.opts.Isolate {
		err = e.runIsolated(ctx, t, w)
	} else {
		err = e.runHere(ctx, t, w.Recorder)
	}
	if ctx.Err() != nil {
		return fmt.Errorf("timed out after %v: %w", e.opts.Timeout, ctx.Err())
	}
	return err
}

// runHere calls a task's function in this process.
func (p *plan) runHere(ctx context.Context, t *task, r *Recorder) error {
	return protect(func() error {
		defer p.observe(t, r).stop()
		return p.call(WithJob(ctx, r), t.entry)
	})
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
			if end := batch[i]; !end.retried || err != nil {
				e.conclude(end.task, end.writer, end.cause, err)
			}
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
		if w.resumable.Load() {
			_ = e.store.dropCheckpoints(t) // or else GC will
		}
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
		if !e.opts.KeepGoing {
			e.stopped.Store(true)
		}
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
