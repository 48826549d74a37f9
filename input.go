package krum

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"krum/internal/filehash"
	"krum/internal/probe"
)

// Input declares that the current job reads a file or directory, and returns
// the path. The job runs again when the content there changes, appears or goes.
// Call it before reading: data, err := os.ReadFile(krum.Input(ctx, "train.csv")).
// Outside a job it only returns the path.
func Input(ctx context.Context, path string) string {
	r := CurrentJob(ctx)
	if r == nil {
		return path
	}
	names := r.inputs.watcher.names(inputWitness, path)
	if o := r.observer.Load(); o != nil {
		if from := originOfRead(probe.Callers(), o.index); from.shared {
			r.inputs.watcher.share(from, o.job, time.Time{}, names...)
		}
		o.declared(names)
	}
	if !r.inputs.add(names...) {
		r.tooLate(fmt.Sprintf("input %q was declared", path))
	}
	return path
}

// A watcher looks at the witnesses that lie outside the executable. It lasts
// one Run, and so does its cache of file hashes.
type watcher struct {
	dir    string // the working directory at the start, which relative inputs are named from
	ignore []string
	hashes filehash.Cache
	steps  sync.Map // stepKey → *step: the memoised calls of the sweep's jobs
	seen   sync.Map // name → func() (string, error): one look at each witness for all decisions
}

func (s *Store) newWatcher() *watcher {
	dir, _ := os.Getwd()
	return &watcher{dir: dir, hashes: filehash.Cache{Skip: s.holder()}}
}

// names names the witnesses of a kind for a path. An absolute path below the
// working directory gets two: krum cannot tell whether a copy of the project
// would read the same file, or its own.
func (w *watcher) names(kind, path string) []string {
	if kind == envWitness {
		return []string{kind + path}
	}
	name := func(path string) string { return kind + filepath.ToSlash(path) }
	if filepath.IsAbs(path) {
		if rel, err := filepath.Rel(w.dir, path); err == nil && filepath.IsLocal(rel) {
			return []string{name(path), name(rel)}
		}
		return []string{name(path)}
	}
	if dir, err := os.Getwd(); err == nil && dir != w.dir {
		return w.names(kind, dir+string(filepath.Separator)+path)
	}
	return []string{name(path)}
}

// ignores returns the entry of Options.Ignore that covers a witness, if any does.
func (w *watcher) ignores(name string) (entry string, ignored bool) {
	kind, what, _ := strings.Cut(name, " ")
	spellings := []string{what}
	if kind+" " != envWitness && !filepath.IsAbs(what) {
		spellings = append(spellings, filepath.Join(w.dir, what))
	} else if rel, err := filepath.Rel(w.dir, what); err == nil && filepath.IsLocal(rel) {
		spellings = []string{rel, what}
	}
	for _, entry := range w.ignore {
		// What the working directory happens to be called is no reason to ignore all in it.
		if matches(entry, spellings[0]) || filepath.IsAbs(entry) && matches(entry, spellings[len(spellings)-1]) {
			return entry, true
		}
	}
	return "", false
}

// isOutside reports whether a witness is one that look can take.
func isOutside(name string) bool {
	kind, _, _ := strings.Cut(name, " ")
	return slices.Contains([]string{inputWitness, listingWitness, statWitness, linkWitness, envWitness}, kind+" ")
}

// look takes a snapshot of an input or an environment variable.
func (w *watcher) look(name string) (filehash.Snapshot, error) {
	if !utf8.ValidString(name) {
		return filehash.Snapshot{}, fmt.Errorf("%q is not UTF-8, and cannot be recorded", name)
	}
	if variable, ok := strings.CutPrefix(name, envWitness); ok {
		if v, set := os.LookupEnv(variable); set {
			return filehash.Snapshot{Digest: filehash.Bytes([]byte(variable + "=" + v))}, nil // the value may be a secret
		}
		return filehash.Snapshot{Digest: filehash.Absent}, nil
	}
	kind, path, _ := strings.Cut(name, " ")
	if path = filepath.FromSlash(path); path == "" {
		return filehash.Snapshot{Digest: filehash.Absent}, nil
	}
	if !filepath.IsAbs(path) {
		path = w.dir + string(filepath.Separator) + path // not cleaned: "link/.." is not "."
	}
	switch kind += " "; kind {
	case inputWitness:
		return w.hashes.Snapshot(path)
	case linkWitness:
		return w.hashes.Link(path)
	}
	return w.hashes.Shallow(path, kind == listingWitness)
}

// now returns the value of an input or a variable, as first seen by this watcher.
func (w *watcher) now(name string) (string, error) {
	once, _ := w.seen.LoadOrStore(name, sync.OnceValues(func() (string, error) {
		s, err := w.look(name)
		return s.Digest, err
	}))
	return once.(func() (string, error))()
}

// stale says why a fingerprint no longer holds. Whatever it recorded must be
// unchanged, and it must have recorded all that is required now.
func (w *watcher) stale(deps *Deps, required Witnesses) []string {
	var reasons []string
	for _, doubt := range deps.Doubts {
		reasons = append(reasons, cannotVerify(doubt))
	}
	current := maps.Clone(required)
	for name, recorded := range deps.Witnesses {
		if module, ok := strings.CutPrefix(name, moduleWitness); ok {
			current[name] = moduleVersions()[module]
		} else if entry, ok := strings.CutPrefix(name, ignoreWitness); ok {
			if current[name] = recorded; !slices.Contains(w.ignore, entry) {
				reasons = append(reasons, printable(entry)+" is no longer ignored")
			}
		} else if isOutside(name) {
			var err error
			if current[name], err = w.now(name); err != nil {
				current[name], reasons = recorded, append(reasons, cannotVerify(err))
			}
		}
	}
	return append(reasons, drift(deps.Witnesses, current)...)
}

// inputs are the files and variables that one job reads.
type inputs struct {
	watcher *watcher

	mu       sync.Mutex
	before   map[string]filehash.Snapshot
	deps     Deps
	untraced bool // it used a result that was not traced
	closed   bool
}

// add takes a snapshot of each witness that is new, unless the job has ended.
func (in *inputs) add(names ...string) (ok bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, name := range names {
		if _, known := in.before[name]; !known && !in.closed {
			s, err := in.watcher.look(name)
			in.set(name, pin{s, err})
		}
	}
	return !in.closed
}

func (in *inputs) set(name string, first pin) {
	if in.before == nil {
		in.before = map[string]filehash.Snapshot{}
	}
	if in.before[name] = first.snapshot; first.err != nil {
		in.deps.Doubts = append(in.deps.Doubts, first.err.Error())
	}
}

// pin makes the job depend on a witness as it was when something read it for the job.
func (in *inputs) pin(name string, first pin) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.closed {
		in.set(name, first)
	}
}

// snapshot returns a witness as the job first saw it. Its digest is empty if the job has not.
func (in *inputs) snapshot(name string) filehash.Snapshot {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.before[name]
}

func (in *inputs) forget(name string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	delete(in.before, name)
}

// ignore notes that the result holds only while an entry stays in Options.Ignore.
func (in *inputs) ignore(entry string) {
	in.inherit(Deps{Witnesses: Witnesses{ignoreWitness + entry: "yes"}})
}

// inherit makes the job depend on all that another fingerprint does.
func (in *inputs) inherit(other Deps) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.closed {
		in.deps.merge(other)
	}
}

// use makes the job depend on a stored result that it did not compute itself.
func (in *inputs) use(result Deps) {
	result.Witnesses = maps.Clone(result.Witnesses)
	maps.DeleteFunc(result.Witnesses, func(name, _ string) bool { return strings.HasPrefix(name, ignoreWitness) })
	in.inherit(result)
	in.mu.Lock()
	defer in.mu.Unlock()
	in.untraced = in.untraced || result.Called == nil
}

// soFar looks at everything again, and returns the fingerprint. What changed
// meanwhile spoils it: nobody knows which content the job read.
func (in *inputs) soFar() Deps {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.fingerprint()
}

func (in *inputs) fingerprint() Deps {
	if in.closed {
		return in.deps
	}
	seen := Deps{Witnesses: make(Witnesses, len(in.before))}
	for name, before := range in.before {
		if before.Digest == "" {
			continue
		}
		seen.Witnesses[name] = before.Digest
		if after, err := in.watcher.look(name); err != nil || !after.Same(before) {
			seen.Doubts = append(seen.Doubts, changedDuringJob(name))
		}
	}
	if seen.merge(in.deps); in.untraced {
		seen.Called = nil
	}
	return seen
}

// close returns the final fingerprint.
func (in *inputs) close() Deps {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.deps, in.closed = in.fingerprint(), true
	return in.deps
}

func changedDuringJob(name string) string { return printable(name) + " changed while the job ran" }
