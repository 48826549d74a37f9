package krum

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"krum/internal/filehash"
	"krum/internal/index"
	"krum/internal/owner"
	"krum/internal/probe"
	"krum/internal/program"
	"krum/internal/source"
	"krum/internal/value"
)

// The kinds of Code.
const (
	codeSource  = "source"
	codeVersion = "version"
	codeOpaque  = "opaque"
)

// A subject is a sweep's function, and what krum knows about its code.
type subject struct {
	fn       program.Func
	callable Callable // its location, which is part of every question
	opts     *Options
	notices  []string // said once, before the first job runs

	index  *index.Index // nil if the source is not analysed
	proven bool         // the source on disk is the running program's
	start  location     // of fn

	byRefs    map[string]*revision
	revisions []*revision
}

// A revision is the code that one job would run. Jobs whose parameters bring
// the same types and functions share one.
type revision struct {
	code    Code     // the first digits of its hash are the second half of the key
	modules []string // the dependencies to record as witnesses

	index *index.Index
	roots []index.ID
	reach index.Set
	reads readSet

	lastCalled atomic.Pointer[calledSet]
}

// thisProcess is the code of an opaque build: nothing else is known to match it.
var thisProcess = func() string {
	if t := ownTicket(); t != nil {
		return t.Process
	}
	return owner.Random()
}()

// runningIndex describes the code of this executable.
var runningIndex = sync.OnceValues(func() (*index.Index, error) {
	switch {
	case probe.Carried.Index != "":
		return index.Decode(strings.NewReader(probe.Carried.Index))
	case ownTicket() != nil && ownTicket().Index != "":
		data, err := os.ReadFile(ownTicket().Index)
		if err != nil {
			return nil, err
		}
		return index.Decode(bytes.NewReader(data))
	case testing.Testing():
		return nil, errors.New("it is a test")
	}
	return source.Running()
})

// identify examines a sweep's function.
func identify(fn any, opts *Options) (*subject, error) {
	f := program.FuncAt(reflect.ValueOf(fn).Pointer())
	switch f.Kind {
	case program.Generic:
		return nil, fmt.Errorf("the job is an instance of the generic %s, which cannot be told from other instances; wrap it in a named function", f.Location())
	case program.Synthetic:
		return nil, errors.New("the job was made by package reflect; wrap it in a named function")
	}
	s := &subject{fn: f, callable: Callable{f.Package, f.Name}, opts: opts, byRefs: map[string]*revision{}}
	if f.Kind == program.Literal {
		// The runtime renumbers closures. With its line, a number cannot come to mean another one.
		s.callable.Name = fmt.Sprintf("%s@%d", f.Name, f.Line)
	}
	if opts.Version != "" {
		code := Code{Kind: codeVersion, Version: opts.Version, Hash: filehash.Bytes([]byte("version " + opts.Version))}
		s.revisions = []*revision{{code: code, modules: foreignModules()}}
		return s, nil
	}
	x, err := runningIndex()
	if err != nil {
		s.beOpaque(err)
		return s, nil
	}
	s.index, s.proven = x, probe.Carried.Index == ""
	if s.start, err = locate(x, f); err != nil {
		return nil, fmt.Errorf("the job %w", err)
	}
	if f.Kind == program.Literal {
		n := &x.Nodes[s.start.roots[0]]
		s.callable = Callable{n.Package, strings.TrimPrefix(n.Name, n.Package+".")}
	}
	return s, nil
}

func (s *subject) beOpaque(why error) {
	r := &revision{code: Code{Kind: codeOpaque, Hash: filehash.Bytes([]byte("process " + thisProcess))}, modules: foreignModules()}
	if s.fn.Kind != program.Named && len(s.opts.Uses) == 0 && len(s.opts.Ignore) == 0 {
		r.reads.doubts = []doubt{{text: "the job is a closure; give what it captures in Uses or Ignore"}}
	}
	s.revisions = []*revision{r}
	if !testing.Testing() {
		s.notices = []string{fmt.Sprintf("this executable's code cannot be verified (%v), so no other process will reuse its results; "+
			"build with `go tool krum build`, or set Options.Version", why)}
	}
}

// owned returns the modules whose source the keys cover.
func (s *subject) owned() []string {
	if s.index == nil {
		return nil
	}
	return s.index.Modules
}

// revision returns the code of a job whose parameters and Uses bring refs. It
// returns the same pointer for the same types and functions.
func (s *subject) revision(refs value.Refs) (*revision, error) {
	if s.index == nil {
		return s.revisions[0], nil
	}
	var key []byte
	for _, t := range refs.Types {
		key = fmt.Appendf(key, "%p ", t)
	}
	for _, f := range refs.Funcs {
		key = append(append(key, f.Location()...), ' ')
	}
	if r := s.byRefs[string(key)]; r != nil {
		return r, nil
	}
	at := location{slices.Clone(s.start.roots), slices.Clone(s.start.packages)}
	for _, t := range refs.Types {
		at.addType(s.index, t)
	}
	for _, f := range refs.Funcs {
		more, err := locate(s.index, f)
		if err != nil {
			return nil, fmt.Errorf("a parameter %w", err)
		}
		at.roots, at.packages = append(at.roots, more.roots...), append(at.packages, more.packages...)
	}
	r := &revision{index: s.index, roots: at.roots, reach: s.index.Reach(at.roots, nil)}
	r.code = Code{Kind: codeSource, Hash: s.index.Sum(r.reach)}
	r.modules = slices.Concat(s.index.ModulesOf(r.reach), at.modules(s.index))
	r.reads = readsIn(s.index, r.reach, s.opts)
	s.byRefs[string(key)], s.revisions = r, append(s.revisions, r)
	return r, nil
}

// declarations is the content of a file in codeDir.
type declarations struct {
	Format int          `json:"format"`
	Hashes index.Hashes `json:"declarations"`
}

func codeFile(c Code) string { return path.Join(codeDir, c.Hash[:min(len(c.Hash), halfKey)]+".json") }

// save stores what a later sweep will need to explain a change from this revision.
func (r *revision) save(s *Store) error {
	if r.index == nil {
		return nil
	}
	if _, err := s.declarations(r.code); err == nil {
		return nil
	}
	data, err := formatJSON(declarations{format, r.index.Hashes(r.reach)})
	if err != nil {
		return err
	}
	return s.writeAtomic(codeFile(r.code), data)
}

func (s *Store) declarations(c Code) (index.Hashes, error) {
	if !isRunKey(c.Hash[:min(len(c.Hash), 2*halfKey)]) {
		return nil, errors.New("the manifest has no hash of the code")
	}
	var d declarations
	data, err := s.files.read(codeFile(c))
	if err == nil {
		err = parseJSON(codeFile(c), data, &d)
	}
	return d.Hashes, err
}

// Declarations returns the hash of each declaration that the job's key covers,
// by name. It is nil if the key stands for a Version or an opaque build.
func (f *Folder) Declarations() (map[string]string, error) {
	m, err := f.Manifest()
	if err != nil || m.Code.Kind != codeSource {
		return nil, err
	}
	hashes, err := f.store.declarations(m.Code)
	return hashes, f.wrap(err)
}

// since says why this is not the revision that an earlier version of a job ran.
func (r *revision) since(s *Store, earlier Code) []string {
	switch {
	case r.code.Kind == codeOpaque:
		return []string{cannotVerify("this executable's code is opaque")}
	case earlier.Kind == codeOpaque:
		return []string{cannotVerify("the earlier result came from an opaque build")}
	case r.code.Kind == codeVersion || earlier.Kind == codeVersion:
		return []string{fmt.Sprintf("version changed (%s -> %s)", printable(cmp.Or(earlier.Version, "none")), printable(cmp.Or(r.code.Version, "none")))}
	}
	before, err := s.declarations(earlier)
	if reasons := r.index.Diff(before, r.reach); err == nil && len(reasons) > 0 {
		return fewOf(reasons)
	}
	return []string{"the code changed"}
}

// fewOf keeps a report readable after a sweeping edit.
func fewOf(reasons []string) []string {
	const most = 12
	if len(reasons) <= most {
		return reasons
	}
	return append(reasons[:most-1:most-1], fmt.Sprintf("%d more declarations differ", len(reasons)-most+1))
}
