package krum

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"testing"

	"krum/internal/filehash"
	"krum/internal/owner"
	"krum/internal/program"
	"krum/internal/value"
)

// The kinds of Code.
const (
	codeVersion = "version"
	codeOpaque  = "opaque"
)

// A subject is a sweep's function, and what krum knows about its code.
type subject struct {
	fn       program.Func
	callable Callable // its location, which is part of every question
	proven   bool     // the source on disk is the running program's
	owned    []string // the modules whose source the key covers
	notices  []string // said once, before the first job runs

	same *revision // the revision of every job, if the source is not analysed
}

// A revision is the code that one job would run. Jobs whose parameters bring
// the same types and functions share one.
type revision struct {
	code     Code     // the first digits of its hash are the second half of the key
	modules  []string // the dependencies to record as witnesses
	complete bool     // a stored result must have witnessed each of modules
	files    []string // the paths to watch, as if given to Input
	env      []string // the environment variables to watch
	doubts   []string // why the job can be run but never reused
	notices  []string // said once for each distinct text, before the first job runs
}

// thisProcess is the code of an opaque build: nothing else is known to match it.
var thisProcess = owner.Random()

// identify examines a sweep's function.
func identify(fn any, opts *Options) (*subject, error) {
	f := program.FuncAt(reflect.ValueOf(fn).Pointer())
	switch f.Kind {
	case program.Generic:
		return nil, fmt.Errorf("the job is an instance of the generic %s, which cannot be told from other instances; wrap it in a named function", f.Location())
	case program.Synthetic:
		return nil, errors.New("the job was made by package reflect; wrap it in a named function")
	}
	s := &subject{fn: f, callable: Callable{f.Package, f.Name}, same: &revision{modules: foreignModules()}}
	if f.Kind == program.Literal {
		// The runtime renumbers closures. With its line, a number cannot come to mean another one.
		s.callable.Name = fmt.Sprintf("%s@%d", f.Name, f.Line)
	}
	if opts.Version != "" {
		s.same.code = Code{Kind: codeVersion, Version: opts.Version, Hash: filehash.Bytes([]byte("version " + opts.Version))}
		return s, nil
	}
	s.same.code = Code{Kind: codeOpaque, Hash: filehash.Bytes([]byte("process " + thisProcess))}
	if f.Kind != program.Named && len(opts.Uses) == 0 && len(opts.Ignore) == 0 {
		s.same.doubts = []string{"the job is a closure; give what it captures in Uses or Ignore"}
	}
	if !testing.Testing() {
		s.notices = []string{"this executable's code cannot be verified, so no other process will reuse its results; " +
			"build with `go tool krum build`, or set Options.Version"}
	}
	return s, nil
}

// revision returns the code of a job whose parameters and Uses bring refs. It
// is called for each grid entry in turn, before any job runs, and returns the
// same pointer for the same code.
func (s *subject) revision(refs value.Refs) (*revision, error) { return s.same, nil }

// refusal is called after the last revision. An error stops the sweep before
// any job starts.
func (s *subject) refusal() error { return nil }

// save stores whatever a later sweep will need to explain a change from this
// revision. It is called once, before the revision's first job runs.
func (r *revision) save(s *Store) error { return nil }

// since says why this is not the revision that an earlier version of a job ran.
// It is called once for each pair of revisions, from any goroutine.
func (r *revision) since(s *Store, earlier Code) []string {
	switch {
	case r.code.Kind == codeOpaque:
		return []string{cannotVerify("this executable's code is opaque")}
	case earlier.Kind == codeOpaque:
		return []string{cannotVerify("the earlier result came from an opaque build")}
	}
	return []string{fmt.Sprintf("version changed (%s -> %s)", printable(cmp.Or(earlier.Version, "none")), printable(cmp.Or(r.code.Version, "none")))}
}
