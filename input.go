package krum

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"unicode/utf8"

	"krum/internal/filehash"
)

// Input declares that the current job reads a file or directory, and returns
// the path. The job runs again when the content there changes, appears or goes.
// Call it before reading: data, err := os.ReadFile(krum.Input(ctx, "train.csv")).
// Outside a job it only returns the path.
func Input(ctx context.Context, path string) string {
	if r := CurrentJob(ctx); r != nil && !r.inputs.add(r.inputs.watcher.inputNames(path)...) {
		r.tooLate(fmt.Sprintf("input %q was declared", path))
	}
	return path
}

// A watcher looks at the witnesses that lie outside the executable. It lasts
// one Run, and so does its cache of file hashes.
type watcher struct {
	dir    string // the working directory at the start, which relative inputs are named from
	hashes filehash.Cache
	seen   sync.Map // name → func() (string, error): one look at each witness for all decisions
}

func (s *Store) newWatcher() *watcher {
	dir, _ := os.Getwd()
	return &watcher{dir: dir, hashes: filehash.Cache{Skip: s.holder()}}
}

// inputNames names the witnesses for a path. An absolute path below the working
// directory gets two: krum cannot tell whether a copy of the project would read
// the same file, or its own.
func (w *watcher) inputNames(path string) []string {
	name := func(path string) string { return inputWitness + filepath.ToSlash(path) }
	if filepath.IsAbs(path) {
		if rel, err := filepath.Rel(w.dir, path); err == nil && filepath.IsLocal(rel) {
			return []string{name(path), name(rel)}
		}
		return []string{name(path)}
	}
	if dir, err := os.Getwd(); err == nil && dir != w.dir {
		return w.inputNames(dir + string(filepath.Separator) + path)
	}
	return []string{name(path)}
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
	path := filepath.FromSlash(strings.TrimPrefix(name, inputWitness))
	if path == "" {
		return filehash.Snapshot{Digest: filehash.Absent}, nil
	}
	if !filepath.IsAbs(path) {
		path = w.dir + string(filepath.Separator) + path // not cleaned: "link/.." is not "."
	}
	return w.hashes.Snapshot(path)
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
		} else if strings.HasPrefix(name, inputWitness) || strings.HasPrefix(name, envWitness) {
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

	mu     sync.Mutex
	before map[string]filehash.Snapshot
	deps   Deps
	closed bool
}

// add takes a snapshot of each witness that is new, unless the job has ended.
func (in *inputs) add(names ...string) (ok bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, name := range names {
		if _, known := in.before[name]; known || in.closed {
			continue
		}
		if in.before == nil {
			in.before = map[string]filehash.Snapshot{}
		}
		s, err := in.watcher.look(name)
		if in.before[name] = s; err != nil {
			in.deps.Doubts = append(in.deps.Doubts, err.Error())
		}
	}
	return !in.closed
}

// inherit makes the job depend on all that another fingerprint does, such as
// that of a memoised step whose result it uses.
func (in *inputs) inherit(other Deps) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.closed {
		in.deps.merge(other)
	}
}

// close looks at everything again, the first time, and returns the witnesses.
// What changed meanwhile spoils them: nobody knows which content the job read.
func (in *inputs) close() Deps {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.closed && len(in.before) > 0 {
		for name, before := range in.before {
			if before.Digest == "" {
				continue
			}
			in.deps.merge(Deps{Witnesses: Witnesses{name: before.Digest}})
			if after, err := in.watcher.look(name); err != nil || after != before {
				in.deps.Doubts = append(in.deps.Doubts, changedDuringJob(name))
			}
		}
	}
	in.closed = true
	return in.deps
}

func changedDuringJob(name string) string { return printable(name) + " changed while the job ran" }
