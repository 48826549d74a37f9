package krum

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"krum/internal/index"
	"krum/internal/probe"
)

// ErrTracingUnavailable is returned by NewTracker in a build without probes.
var ErrTracingUnavailable = errors.New("krum: this build is not traced; use `go tool krum run`, `build` or `test`")

// A Tracker records the owned functions that any goroutine enters while it is
// active. Run keeps one for each job; use your own beside a Writer. It is safe
// for concurrent use, and any number may be active.
type Tracker struct {
	index   *index.Index
	entered index.Set // guarded by tracing
}

// tracing shares out the probes' flags, which are the process's.
var tracing struct {
	sync.Mutex
	active        []*Tracker
	outside, ever index.Set // the functions entered while no tracker was active, and at any time
}

// NewTracker returns a tracker that is not yet active, or ErrTracingUnavailable.
func NewTracker() (*Tracker, error) {
	if !probe.Carried.Traced {
		return nil, ErrTracingUnavailable
	}
	x, err := runningIndex()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrTracingUnavailable, err)
	}
	return &Tracker{index: x, entered: x.NewSet()}, nil
}

// update locks tracing, and credits the functions entered so far to those that were watching.
func (t *Tracker) update() (unlock func()) {
	tracing.Lock()
	if tracing.ever == nil {
		tracing.outside, tracing.ever = t.index.NewSet(), t.index.NewSet()
	}
	probe.Drain(func(node int32) {
		tracing.ever[node] = true
		tracing.outside[node] = tracing.outside[node] || len(tracing.active) == 0
		for _, watching := range tracing.active {
			watching.entered[node] = true
		}
	})
	return tracing.Unlock
}

// Start makes the tracker active. What it recorded before is kept.
func (t *Tracker) Start() {
	defer t.update()()
	if !slices.Contains(tracing.active, t) {
		tracing.active = append(tracing.active, t)
	}
}

// Stop ends the recording.
func (t *Tracker) Stop() {
	defer t.update()()
	tracing.active = slices.DeleteFunc(tracing.active, func(other *Tracker) bool { return other == t })
}

// Active reports whether the tracker is between Start and Stop.
func (t *Tracker) Active() bool {
	defer t.update()()
	return slices.Contains(tracing.active, t)
}

// Called returns the hash of each function entered so far, by name, and of all
// else that those depend on: the constants, types and variables that they
// mention, and the code that initialised or filled the variables. It may hold
// too much, never too little.
func (t *Tracker) Called() map[string]string {
	return t.index.Hashes(t.called(nil, slices.Repeat(index.Set{true}, len(t.index.Nodes))))
}

func (t *Tracker) called(roots []index.ID, reach index.Set) index.Set {
	defer t.update()()
	return t.index.Called(roots, reach, index.Trace{During: t.entered, Outside: tracing.outside, Ever: tracing.ever})
}

// VerifyCalled gives one reason for each entry of a Tracker's Called that has
// changed in this program, or is gone from it.
func VerifyCalled(called map[string]string) []string {
	if len(called) == 0 {
		return nil
	}
	x, err := runningIndex()
	if err != nil {
		return []string{cannotVerify(fmt.Errorf("this executable's code is opaque: %w", err))}
	}
	return x.Verify(called)
}

// RecordCalled records the declarations that the job entered, with their
// hashes. Nil means that it was not traced, which is not the same as empty.
func (w *Writer) RecordCalled(called map[string]string) { w.deps.Called = maps.Clone(called) }

// Called returns the declarations that the job entered, with their hashes, and
// whether it was traced at all.
func (f *Folder) Called() (called map[string]string, traced bool, err error) {
	deps, err := f.Deps()
	if err != nil {
		return nil, false, err
	}
	return deps.Called, deps.Called != nil, nil
}
