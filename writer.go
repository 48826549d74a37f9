package krum

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"krum/internal/owner"
	"krum/internal/program"
	"krum/internal/rows"
	"krum/internal/value"
)

// A Recorder is where a running job writes: a staging directory, and the
// metrics registered in it. It is the half of a job that another process can
// own; promoting the directory stays with the Writer. It is safe for concurrent use.
type Recorder struct {
	store  *Store
	dir    string
	inputs *inputs

	observer atomic.Pointer[observer] // set if Run runs the job in this process

	compress  bool // set before the first metric
	outputs   outputs
	resumable atomic.Bool  // sinks keep their rows for the next checkpoint
	packed    atomic.Int32 // the number of compressed metrics

	mu       sync.Mutex
	sinks    map[string]*sink
	metrics  Metrics
	taken    map[string]bool // file names in lower case, as macOS and Windows compare them
	cancels  []context.CancelCauseFunc
	err      error // the first thing that went wrong
	closed   bool
	attached bool
	late     func(error) // told of whatever comes after Close

	closing  sync.Once
	unpacked bool // some rows could not leave their tail, and can be read only in staging
}

func (s *Store) newRecorder(dir string, w *watcher) *Recorder {
	return &Recorder{
		store: s, dir: dir, inputs: &inputs{watcher: w},
		sinks: map[string]*sink{}, metrics: Metrics{}, taken: map[string]bool{},
		late: func(err error) { panic(err) },
	}
}

// Attach returns a Recorder for a directory that a Writer has staged, usually
// in another process. Hand what its Close returns to that Writer's Adopt.
func (s *Store) Attach(dir string) (*Recorder, error) {
	if path.Dir(dir) != stagingDir || path.Clean(dir) != dir || checkFileName(path.Base(dir)) != nil {
		return nil, fmt.Errorf("krum: attach: %q is not the Path of a Writer", dir)
	}
	if _, err := s.files.stat(path.Join(dir, journalFile)); err != nil {
		return nil, fmt.Errorf("krum: attach: no job is staged at %s: %w", dir, err)
	}
	r := s.newRecorder(dir, s.newWatcher())
	r.attached = true
	return r, nil
}

// Path returns the staging directory, relative to the store's root.
func (r *Recorder) Path() string { return r.dir }

// Metrics describes the metrics registered so far. Close adds their sizes.
func (r *Recorder) Metrics() Metrics {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.metrics)
}

type jobKey struct{}

// WithJob returns a context in which r is the current job, for NewMetric and
// Input. The context is cancelled when r fails to write, and when it is closed.
func WithJob(ctx context.Context, r *Recorder) context.Context {
	ctx, cancel := context.WithCancelCause(context.WithValue(ctx, jobKey{}, r))
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || r.err != nil {
		cancel(r.err)
	}
	r.cancels = append(r.cancels, cancel)
	return ctx
}

// CurrentJob returns the job that ctx belongs to, or nil.
func CurrentJob(ctx context.Context) *Recorder {
	r, _ := ctx.Value(jobKey{}).(*Recorder)
	return r
}

// fail records that the job cannot end well, and tells it to stop.
func (r *Recorder) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil {
		r.err = explainWrite(err)
	}
	for _, cancel := range r.cancels {
		cancel(r.err)
	}
}

func (r *Recorder) onLate(late func(error)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.late = late
}

// tooLate reports something that a job did after its end.
func (r *Recorder) tooLate(what string) {
	r.mu.Lock()
	late := r.late
	r.mu.Unlock()
	late(fmt.Errorf("krum: %s after job %s had ended; a job must wait for its goroutines", what, stagedKey(r.dir)))
}

// Close ends the recording. It returns the metrics, and the first error that
// any of them met. Closing again gives the same.
func (r *Recorder) Close() (Metrics, error) {
	r.closing.Do(func() {
		r.mu.Lock()
		r.closed = true // from here on, sinks does not change
		r.mu.Unlock()
		for name, sink := range r.sinks {
			info := sink.close()
			r.mu.Lock()
			r.metrics[name] = info
			r.mu.Unlock()
		}
		if seen, written := r.inputs.close(), r.outputs.close(); r.attached {
			if err := r.store.writeJournal(r.dir, appendTo, journalLine{Child: &seen, Outputs: written}); err != nil {
				r.fail(err)
			}
		}
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, cancel := range r.cancels {
		cancel(nil)
	}
	return maps.Clone(r.metrics), r.err
}

// A Writer builds one job in a staging directory, then promotes it to its key
// in one step. Run makes one for each job; use one yourself to store a job
// under a key of your own. Its own methods are for one goroutine.
type Writer struct {
	*Recorder
	stage    stage
	stopBeat func()
	started  time.Time
	manifest Manifest
	deps     Deps
	failure  string
	ended    bool
}

// NewWriter starts a job under a key, which names its folder. The parameters
// may be any value that Run accepts, or nil. End it with Finish, and defer Discard.
func (s *Store) NewWriter(key string, params any) (*Writer, error) {
	if err := checkKey(key); err != nil {
		return nil, fmt.Errorf("krum: %w", err)
	}
	pc, _, _, _ := runtime.Caller(1)
	w, err := s.newOwnWriter(key, params, program.FuncAt(pc))
	if err != nil {
		return nil, fmt.Errorf("krum: job %s: %w", key, explainWrite(err))
	}
	return w, nil
}

func (s *Store) newOwnWriter(key string, params any, caller program.Func) (*Writer, error) {
	m := Manifest{Key: key, Callable: Callable{caller.Package, caller.Name}}
	if params != nil {
		var h value.Hasher
		_, _, err := h.Sum("params", reflect.ValueOf(params))
		if err == nil {
			m.Params, err = encodeParams(&h, reflect.ValueOf(params), nil)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := s.checkStore(); err != nil {
		return nil, err
	}
	origin := s.checkoutOf(caller, false)
	m.Git, m.Environment = origin.git, environment(origin.goSum, foreignModules())
	if err := s.create(); err != nil {
		return nil, err
	}
	return s.startWriter(m, s.newWatcher())
}

// startWriter stages a job, in a store that exists.
func (s *Store) startWriter(m Manifest, watcher *watcher) (*Writer, error) {
	st := newStage(m.Key)
	w := &Writer{Recorder: s.newRecorder(st.path, watcher), stage: st, started: time.Now()}
	m.Format, m.Attempt, m.Status, m.Timings.Started = format, owner.Random(), StatusStaged, w.started.UTC()
	m.Owned = append([]string{}, m.Owned...)
	w.manifest, w.stopBeat = m, s.keepAlive(st.path)
	w.deps = Deps{Witnesses: m.Environment.witnesses(), Environment: m.Environment}

	err := s.files.mkdir(st.path)
	if err == nil {
		err = s.files.mkdir(st.path + "/" + metricsDir)
	}
	if err == nil {
		err = s.writeJournal(st.path, createNew, journalLine{Start: &m})
	}
	if err != nil {
		_ = w.Discard() // or else Prune will
		return nil, err
	}
	return w, nil
}

// Key returns the job's key.
func (w *Writer) Key() string { return w.manifest.Key }

// Adopt takes on the metrics that an attached Recorder wrote, as its Close
// returned them, and the inputs that it declared. If it fails, so does the job.
func (w *Writer) Adopt(metrics Metrics) error {
	if err := w.adopt(metrics); err != nil {
		err = fmt.Errorf("krum: job %s: adopt: %w", w.Key(), err)
		w.fail(err)
		return err
	}
	return nil
}

func (w *Writer) adopt(metrics Metrics) error {
	lines, err := w.store.readJournal(w.dir)
	if err != nil {
		return err
	}
	for _, line := range lines {
		if line.Child != nil {
			w.deps.merge(*line.Child)
		}
		if err := w.outputs.adopt(w.Recorder, line.Outputs); err != nil {
			return err
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for name, info := range metrics {
		if _, ok := w.metrics[name]; ok {
			return fmt.Errorf("metric %q is recorded twice", name)
		}
		if err := checkFileName(info.Name); err != nil {
			return err
		}
		if info.BLAKE3 == "" {
			return fmt.Errorf("metric %q is still open; adopt what Close returns", name)
		}
		if err := w.store.scanRows(w.dir, info, func(*rows.Columns) error { return nil }); err != nil {
			return err
		}
		w.metrics[name], w.taken[strings.ToLower(info.Name)] = info, true
	}
	return nil
}

// Finish ends the job, as done if cause is nil and otherwise as failed, and
// promotes it durably. An earlier attempt under the key is set aside.
//
// A job that could not write its metrics fails whatever the cause, and Finish
// returns that error, with the failed folder if there was room for one.
func (w *Writer) Finish(cause error) (*Folder, error) {
	if w.ended {
		return nil, fmt.Errorf("krum: job %s has already ended", w.Key())
	}
	_, writeErr := w.Close()
	_ = w.seal(cause) // which is cause, or writeErr
	folder, err := w.folder(), w.store.promote([]*Writer{w})[0]
	if err != nil {
		folder = nil
	} else if err = writeErr; err == nil {
		return folder, nil
	}
	return folder, fmt.Errorf("krum: job %s: %w", w.Key(), err)
}

// Discard removes the staging directory. After Finish it does nothing.
func (w *Writer) Discard() error {
	if w.ended {
		return nil
	}
	w.abandon()
	if err := w.store.files.removeAll(w.dir); err != nil {
		return fmt.Errorf("krum: discard job %s: %w", w.Key(), err)
	}
	return nil
}

// abandon ends the job, and leaves what it wrote in staging until it is pruned.
func (w *Writer) abandon() {
	w.onLate(func(error) {})
	_, _ = w.Close()
	w.release()
}

func (w *Writer) release() {
	w.ended = true
	w.stopBeat()
	w.stage.release()
}

// seal closes the job and completes its manifest. It returns why the job
// failed, if it did: for the cause given, or because it could not write.
func (w *Writer) seal(cause error) error {
	metrics, writeErr := w.Close()
	cause = withWriteError(cause, writeErr)
	m := &w.manifest
	m.Metrics, m.Status = metrics, StatusDone
	m.Timings.Finished, m.Timings.Seconds = time.Now().UTC(), time.Since(w.started).Seconds()
	w.deps.merge(w.inputs.close())
	if cause != nil {
		m.Status, w.failure = StatusFailed, traceback(cause)
		w.onLate(func(error) {})
	}
	return cause
}

// withWriteError puts first the error that cancelled a job's context, if one did.
func withWriteError(cause, writeErr error) error {
	switch {
	case writeErr == nil || errors.Is(cause, writeErr):
		return cause
	case cause == nil || errors.Is(cause, context.Canceled):
		return writeErr
	}
	return errors.Join(writeErr, cause)
}

// folder describes a sealed job as it will be once promoted.
func (w *Writer) folder() *Folder {
	m := &w.manifest
	return &Folder{
		store: w.store, key: m.Key, dir: m.Key, status: m.Status,
		attempt: m.Attempt, question: m.Question, finished: m.Timings.Finished,
	}
}
