// Package source indexes a program: it hashes each owned declaration by its
// meaning, and works out what it can reach, what it reads from outside, and
// which variables hold values that the source cannot show.
//
// Where it cannot tell, it includes more.
package source

import (
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	goversion "go/version"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krum/internal/filehash"
	"krum/internal/gocmd"
	"krum/internal/program"
)

// Config says which program to index.
type Config struct {
	Go      gocmd.Go
	Target  []string // a main package, or its files
	Test    bool     // the program is the test of Target
	Ldflags string   // for the variables that -X sets
}

// A Program is the source of an executable, as it was at one moment.
type Program struct {
	Listed []*gocmd.Package // all that is linked, each after its imports
	Files  map[string]*File // every owned file, by its path

	cfg   Config
	fset  *token.FileSet
	byID  map[string]*gocmd.Package
	owned []*pkg
	// consulted are the dependencies whose source is read to see what they do
	// with a variable. They are no part of any key.
	consulted map[*gocmd.Package]bool
	main      *pkg
	root      string // the main module's directory
	hashes    filehash.Cache
}

// A File is what was read from an owned file.
type File struct {
	Data     []byte
	Snapshot filehash.Snapshot
	Frozen   bool // it is in the module cache, which no overlay can change
}

// A pkg is an owned package.
type pkg struct {
	*gocmd.Package
	path   string // as keys name it
	lang   string
	frozen bool // it is in the module cache, where no probe can be added
	syntax []*ast.File
	types  *types.Package
	info   *types.Info
}

// IsLibrary reports whether a package is part of krum's library, which is
// never owned, probed or witnessed.
func IsLibrary(path string) bool {
	return path == "krum" || path == "krum/fs" || strings.HasPrefix(path, "krum/internal/")
}

// Load lists a program's packages, and reads its owned files.
func Load(cfg Config) (*Program, error) {
	p := &Program{cfg: cfg, fset: token.NewFileSet(), Files: map[string]*File{}, byID: map[string]*gocmd.Package{}, consulted: map[*gocmd.Package]bool{}}
	listed, err := cfg.list()
	if err != nil {
		return nil, err
	}
	var main *gocmd.Package
	for _, l := range listed {
		p.byID[l.ImportPath] = l
		if l.Name == "main" && !l.DepOnly && cfg.Test == strings.HasSuffix(l.ImportPath, ".test") {
			main = l
		}
	}
	if main == nil {
		return nil, fmt.Errorf("%s: %w", strings.Join(cfg.Target, " "), ErrNoProgram)
	}
	linked := p.closure(main, func(*gocmd.Package) bool { return true })
	p.Listed = listed
	if cfg.Test { // The package is listed both with its tests and without.
		p.Listed = slices.DeleteFunc(listed, func(l *gocmd.Package) bool { return !linked[l] })
	}
	p.root, _ = program.Module(main.Dir)
	p.chooseOwned(main)
	for _, k := range p.owned {
		for _, name := range slices.Concat(k.GoFiles, k.CgoFiles, k.nativeFiles(), k.embedded()) {
			if err := p.read(k.file(name), k.frozen); err != nil {
				return nil, err
			}
		}
	}
	return p, nil
}

func (cfg Config) list(flags ...string) ([]*gocmd.Package, error) {
	if cfg.Test {
		flags = append(flags, "-test")
	}
	return cfg.Go.List(slices.Concat(flags, []string{"-deps"}, cfg.Target)...)
}

// ErrNoProgram is wrapped by the error for a package that is not a main
// package, or that has no tests.
var ErrNoProgram = errors.New("not a program")

// closure returns from and what it imports, through the packages that admit accepts.
func (p *Program) closure(from *gocmd.Package, admit func(*gocmd.Package) bool) map[*gocmd.Package]bool {
	seen := map[*gocmd.Package]bool{}
	var visit func(*gocmd.Package)
	visit = func(l *gocmd.Package) {
		if l != nil && !seen[l] && admit(l) {
			seen[l] = true
			for _, id := range l.Imports {
				visit(p.byID[id])
			}
		}
	}
	visit(from)
	return seen
}

func isUsers(l *gocmd.Package) bool { return !l.Standard && !IsLibrary(l.Path()) }

// chooseOwned finds the packages whose source no version stands for. A
// dependency that imports one of them can call any of it, so it is read too.
func (p *Program) chooseOwned(main *gocmd.Package) {
	used := p.closure(main, func(l *gocmd.Package) bool { return l == main || isUsers(l) })
	owned := map[string]bool{}
	for _, l := range p.Listed {
		m := l.Module
		local := m == nil || m.Main || m.Dir == "" || m.Replace != nil && m.Replace.Version == ""
		if !used[l] || l == main && p.cfg.Test || !local && !slices.ContainsFunc(l.Imports, func(id string) bool { return owned[id] }) {
			continue
		}
		k := &pkg{Package: l, path: l.Path(), frozen: !local}
		switch {
		case m != nil && m.GoVersion != "":
			k.lang = goversion.Lang("go" + m.GoVersion)
		case m != nil:
			k.lang = "go1.16" // what the go command assumes
		default:
			k.lang = program.Language(l.Dir)
		}
		if k.path == program.FileList && !p.cfg.Test {
			k.path = program.ScriptPath(mainFile(l))
		}
		owned[l.ImportPath], p.owned = true, append(p.owned, k)
		if l == main || p.cfg.Test && k.path+".test" == main.ImportPath || p.main == nil && k.path == strings.TrimSuffix(main.ImportPath, ".test")+"_test" {
			p.main = k
		}
	}
}

// mainFile returns the file that declares func main.
func mainFile(l *gocmd.Package) string {
	files := slices.Concat(l.GoFiles, l.CgoFiles)
	i := slices.IndexFunc(files, func(name string) bool { return program.DeclaresMain(filepath.Join(l.Dir, name)) })
	return filepath.Join(l.Dir, files[max(i, 0)])
}

func (k *pkg) file(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(k.Dir, name)
}

func (k *pkg) nativeFiles() []string {
	return slices.Concat(k.CFiles, k.CXXFiles, k.MFiles, k.HFiles, k.FFiles, k.SFiles, k.SwigFiles, k.SwigCXXFiles, k.SysoFiles)
}

func (k *pkg) embedded() []string {
	return slices.Concat(k.EmbedFiles, k.TestEmbedFiles, k.XTestEmbedFiles)
}

func (p *Program) read(file string, frozen bool) error {
	if p.Files[file] != nil {
		return nil
	}
	snapshot, err := p.hashes.Snapshot(file)
	if err != nil {
		return err
	}
	data, err := os.ReadFile(file)
	if err == nil && filehash.Bytes(data) != snapshot.Digest {
		err = changedError(file)
	}
	p.Files[file] = &File{data, snapshot, frozen}
	return err
}

func changedError(file string) error { return fmt.Errorf("%s changed while it was read", file) }

// Unchanged checks that the files have not been written since Load, and that
// none has joined them. A build that ran in between has compiled what was read.
func (p *Program) Unchanged() error {
	for file, f := range p.Files {
		if now, err := p.hashes.Snapshot(file); err != nil || now != f.Snapshot {
			return changedError(file)
		}
	}
	for _, k := range p.owned {
		if k.Path() == program.FileList || p.cfg.Test {
			continue
		}
		known := slices.Concat(k.GoFiles, k.CgoFiles, k.IgnoredGoFiles, k.TestGoFiles, k.XTestGoFiles)
		entries, err := os.ReadDir(k.Dir)
		if err != nil {
			return err
		}
		for _, e := range entries {
			if name := e.Name(); !e.IsDir() && filepath.Ext(name) == ".go" && name[0] != '_' && name[0] != '.' && !slices.Contains(known, name) {
				return changedError(k.Dir)
			}
		}
	}
	return nil
}

// Stamp changes whenever anything that the program is built from does: an owned
// file, a dependency's version, or a file of another package on this disk.
func (p *Program) Stamp() string {
	var text []byte
	for _, l := range p.Listed {
		text = fmt.Appendln(text, l.ImportPath, l.Dir, l.GoFiles, l.DefaultGODEBUG)
		if m := l.Module; m != nil {
			text = fmt.Appendln(text, m.Version, m.GoVersion)
		}
		if m := l.Module; l.Standard || m != nil && m.Dir != "" && !m.Main && (m.Replace == nil || m.Replace.Version != "") {
			continue
		}
		k := pkg{Package: l}
		for _, name := range slices.Concat(l.GoFiles, l.CgoFiles, k.nativeFiles(), l.EmbedFiles, []string{"default.pgo"}) {
			snapshot, err := p.hashes.Snapshot(k.file(name))
			text = fmt.Appendln(text, name, snapshot.Digest, err)
		}
	}
	return filehash.Bytes(text)
}

// LinksLibrary reports whether the program imports krum.
func (p *Program) LinksLibrary() bool {
	return slices.ContainsFunc(p.Listed, func(l *gocmd.Package) bool { return l.Path() == "krum" })
}

// initOrder returns the owned packages in the order of their initialisation:
// each time the first, by import path, whose imports are all done.
func (p *Program) initOrder() []*pkg {
	waiting := slices.SortedFunc(slices.Values(p.Listed), func(a, b *gocmd.Package) int { return strings.Compare(a.Path(), b.Path()) })
	done := map[string]bool{}
	var order []*pkg
	for len(waiting) > 0 {
		i := max(0, slices.IndexFunc(waiting, func(l *gocmd.Package) bool {
			return !slices.ContainsFunc(l.Imports, func(id string) bool { return !done[id] && p.byID[id] != nil })
		}))
		if j := slices.IndexFunc(p.owned, func(k *pkg) bool { return k.Package == waiting[i] }); j >= 0 {
			order = append(order, p.owned[j])
		}
		done[waiting[i].ImportPath] = true
		waiting = slices.Delete(waiting, i, i+1)
	}
	return order
}
