package source

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/types"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/tools/go/gcexportdata"

	"krum/internal/gocmd"
)

func (p *Program) isOwned(l *gocmd.Package) bool {
	return slices.ContainsFunc(p.owned, func(k *pkg) bool { return k.Package == l })
}

func usesCgo(l *gocmd.Package) bool { return len(l.CgoFiles)+len(l.SwigFiles)+len(l.SwigCXXFiles) > 0 }

// compileImports gets the types of the packages that are not owned. Where it
// can, it spares the owned ones a compilation that the build cache may lack.
func (p *Program) compileImports() error {
	imports, whole := map[string]bool{}, p.cfg.Test
	for _, k := range p.owned {
		whole = whole || usesCgo(k.Package)
		for _, id := range k.Imports {
			if l := p.byID[id]; l != nil && !p.isOwned(l) {
				imports[id], whole = true, whole || strings.Contains(id, " ")
			}
		}
	}
	var listed []*gocmd.Package
	var err error
	if whole {
		listed, err = p.cfg.list("-export", "-compiled")
	} else if len(imports) > 0 {
		listed, err = p.cfg.Go.List(append([]string{"-deps", "-export"}, slices.Sorted(maps.Keys(imports))...)...)
	}
	for _, compiled := range listed {
		if l := p.byID[compiled.ImportPath]; l != nil {
			l.Export, l.CompiledGoFiles = compiled.Export, compiled.CompiledGoFiles
		}
	}
	return err
}

// parse returns the owned and the consulted packages, each after its imports.
func (p *Program) parse() ([]*pkg, error) {
	var all []*pkg
	var g errgroup.Group
	g.SetLimit(runtime.GOMAXPROCS(0))
	for _, l := range p.Listed {
		k := &pkg{Package: l, path: l.Path()}
		if i := slices.IndexFunc(p.owned, func(o *pkg) bool { return o.Package == l }); i >= 0 {
			k = p.owned[i]
		} else if !p.consulted[l] {
			continue
		}
		if all = append(all, k); k.syntax != nil {
			continue
		}
		names := k.GoFiles
		if usesCgo(l) {
			names = k.CompiledGoFiles
		}
		k.syntax = make([]*ast.File, len(names))
		for i, name := range names {
			g.Go(func() (err error) {
				var src any // nil for a dependency, and for what cgo generated
				if f := p.Files[k.file(name)]; f != nil {
					src = f.Data
				}
				k.syntax[i], err = parser.ParseFile(p.fset, k.file(name), src, parser.ParseComments|parser.SkipObjectResolution)
				return err
			})
		}
	}
	return all, g.Wait()
}

type importerFunc func(path string) (*types.Package, error)

func (f importerFunc) Import(path string) (*types.Package, error) { return f(path) }

// check resolves the names and types of the owned and consulted packages. It
// returns them, and the other packages that they import.
func (p *Program) check() (checked []*pkg, imports []*types.Package, err error) {
	if checked, err = p.parse(); err != nil {
		return nil, nil, err
	}
	loaded := map[string]*types.Package{}
	byID := map[string]*types.Package{"unsafe": types.Unsafe}
	imports = []*types.Package{types.Unsafe}
	for _, k := range checked {
		conf := types.Config{GoVersion: k.lang, Sizes: types.SizesFor("gc", p.arch())}
		if k.Module == nil {
			conf.GoVersion = "" // A list of files is compiled as the toolchain's own version.
		}
		conf.Importer = importerFunc(func(id string) (_ *types.Package, err error) {
			if mapped, ok := k.ImportMap[id]; ok {
				id = mapped
			}
			if byID[id] == nil {
				byID[id], err = p.readExport(p.byID[id], loaded)
				imports = append(imports, byID[id])
			}
			return byID[id], err
		})
		k.info = &types.Info{
			Types: map[ast.Expr]types.TypeAndValue{}, Instances: map[*ast.Ident]types.Instance{},
			Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{}, Implicits: map[ast.Node]types.Object{},
			Selections: map[*ast.SelectorExpr]*types.Selection{}, Scopes: map[ast.Node]*types.Scope{}, FileVersions: map[*ast.File]string{},
		}
		if k.types, err = conf.Check(k.path, p.fset, k.syntax, k.info); err != nil {
			return nil, nil, err
		}
		loaded[k.path], byID[k.ImportPath] = k.types, k.types
	}
	return checked, imports, nil
}

func (p *Program) arch() string {
	for _, setting := range slices.Backward(append(os.Environ(), p.cfg.Go.Env...)) {
		if arch, ok := strings.CutPrefix(setting, "GOARCH="); ok && arch != "" {
			return arch
		}
	}
	return runtime.GOARCH
}

func (p *Program) readExport(l *gocmd.Package, loaded map[string]*types.Package) (*types.Package, error) {
	if l == nil {
		return nil, errors.New("the go command did not list it")
	}
	f, err := os.Open(l.Export)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	r, err := gcexportdata.NewReader(f) //nolint:staticcheck // Before Go 1.28, the file is an archive.
	if err != nil {
		return nil, err
	}
	return gcexportdata.Read(r, p.fset, loaded, l.Path())
}
