package source

import (
	"go/ast"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"krum/internal/index"
	"krum/internal/program"
)

func (g *graph) mainModule() string {
	_, module := program.Module(g.main.Dir)
	return module
}

// declare makes a node for each declaration of a package.
func (g *graph) declare(k *pkg) {
	for _, file := range k.syntax {
		if g.isGlue(k, file) {
			for id, obj := range k.info.Defs {
				if obj != nil && file.FileStart <= id.Pos() && id.Pos() < file.FileEnd && obj.Parent() == k.types.Scope() {
					g.byObject[obj] = g.native(k)
				}
			}
			continue
		}
		for _, spec := range file.Imports {
			// A blank import is there for what it does to other packages.
			path, _ := strconv.Unquote(spec.Path.Value)
			if l := g.byPath[path]; spec.Name != nil && spec.Name.Name == "_" && l != nil && !g.isOwned(l) && !IsLibrary(path) && path != "embed" && path != "unsafe" {
				g.start.link(g.foreign(path))
				g.start.setters[g.foreign(path)] = true
			}
		}
		for _, decl := range file.Decls {
			switch decl := decl.(type) {
			case *ast.FuncDecl:
				g.declareFunc(k, file, decl)
			case *ast.GenDecl:
				g.declareGroup(k, file, decl)
			}
		}
	}
}

// isGlue reports whether cgo made up a whole file, rather than translating one of the user's.
func (g *graph) isGlue(k *pkg, file *ast.File) bool {
	return g.Files[g.fset.File(file.Pos()).Name()] == nil &&
		!slices.Contains(k.CgoFiles, filepath.Base(g.fset.Position(file.Package).Filename))
}

func (g *graph) addDecl(k *pkg, file *ast.File, name string, kind index.Kind, whole ast.Node, syntax ...ast.Node) *node {
	n := g.add(name, kind)
	n.pkg, n.file, n.syntax, n.pos, n.end, n.Package = k, file, syntax, whole.Pos(), whole.End(), k.path
	n.File, n.Line = g.position(n.pos)
	_, n.End = g.position(n.end)
	return n
}

func (g *graph) declareFunc(k *pkg, file *ast.File, decl *ast.FuncDecl) {
	fn := k.info.Defs[decl.Name].(*types.Func)
	name, kind := fn.Name(), index.Func
	recv := fn.Signature().Recv()
	if recv != nil {
		name = namedOf(recv.Type()).Obj().Name() + "." + name
	} else if name == "init" {
		name, kind = "init("+firstMention(k, decl.Body)+")", index.Init
	}
	n := g.addDecl(k, file, k.path+"."+name, kind, decl, decl)
	n.object, g.byObject[fn], g.spans = fn, n, append(g.spans, n)
	n.sayDirectives(decl.Doc)
	if decl.Body == nil {
		n.link(g.native(k))
	}
	if recv != nil && isJob(fn.Signature()) && !harmless(recv.Type()) {
		n.Captures = []index.Capture{{Name: recv.Name(), Line: n.Line}}
		if recv.Name() == "" || recv.Name() == "_" {
			n.Captures = nil // it cannot look at its receiver
		}
	}
	g.declareInner(n, decl, kind == index.Init)
}

// firstMention tells a package's init functions apart by something steadier than their order.
func firstMention(k *pkg, body ast.Node) string {
	for n := range ast.Preorder(body) {
		if id, ok := n.(*ast.Ident); ok {
			if obj := k.info.Uses[id]; obj != nil && isPackageLevel(obj) {
				return id.Name
			}
		}
	}
	return ""
}

func isPackageLevel(obj types.Object) bool {
	return obj.Pkg() != nil && obj.Parent() == obj.Pkg().Scope()
}

// namedOf returns the named type that t is or points to, or nil.
func namedOf(t types.Type) *types.Named {
	if p, ok := types.Unalias(t).(*types.Pointer); ok {
		t = p.Elem()
	}
	named, _ := types.Unalias(t).(*types.Named)
	return named
}

// nameOf returns the qualified name of the type that t is or points to, or "".
func nameOf(t types.Type) string {
	switch named := namedOf(t); {
	case named == nil:
		return ""
	case named.Obj().Pkg() == nil:
		return named.Obj().Name()
	default:
		return named.Obj().Pkg().Path() + "." + named.Obj().Name()
	}
}

// isJob reports whether a function can be given to krum.Run.
func isJob(sig *types.Signature) bool {
	results := sig.Results()
	return sig.Params().Len() == 2 && nameOf(sig.Params().At(0).Type()) == "context.Context" &&
		results.Len() > 0 && nameOf(results.At(results.Len()-1).Type()) == "error"
}

func (g *graph) declareGroup(k *pkg, file *ast.File, decl *ast.GenDecl) {
	var repeated *ast.ValueSpec // a constant with no value repeats the last one
	for iota, spec := range decl.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			n := g.addDecl(k, file, k.path+"."+spec.Name.Name, index.Data, spec, spec)
			n.object = k.info.Defs[spec.Name]
			g.byObject[n.object] = n
			n.sayDirectives(decl.Doc, spec.Doc)
			g.declareInner(n, spec, false)
		case *ast.ValueSpec:
			if decl.Tok == token.VAR {
				g.declareVars(k, file, decl, spec)
				continue
			}
			if len(spec.Values) > 0 {
				repeated = spec
			}
			for i, id := range spec.Names {
				n := g.addDecl(k, file, k.path+"."+id.Name, index.Data, spec, repeated.Type, repeated.Values[i])
				g.byObject[k.info.Defs[id]] = n
				n.say("const")
				for e := range ast.Preorder(repeated.Values[i]) {
					if id, ok := e.(*ast.Ident); ok && id.Name == "iota" {
						n.say("iota %d", iota)
					}
				}
			}
		}
	}
}

func (g *graph) declareVars(k *pkg, file *ast.File, decl *ast.GenDecl, spec *ast.ValueSpec) {
	var first *node
	for i, id := range spec.Names {
		var value ast.Expr
		if len(spec.Values) > 0 {
			value = spec.Values[min(i, len(spec.Values)-1)]
		}
		name := id.Name
		if name == "_" && value != nil {
			name = "_(" + firstMention(k, value) + ")"
		}
		n := g.addDecl(k, file, k.path+"."+name, index.Var, spec, spec.Type, value)
		n.object = k.info.Defs[id]
		g.byObject[n.object] = n
		n.Pointer = pointsToBasic(n.object.Type())
		n.say("var")
		if len(spec.Names) > 1 {
			n.say("%d", i)
		}
		n.sayDirectives(decl.Doc, spec.Doc)
		g.sayEmbedded(n, decl.Doc, spec.Doc)
		if first == nil || len(spec.Values) != 1 {
			// Where one call gives several values, the first name stands for its work.
			if first = n; value != nil {
				n.pos, n.end, g.spans = value.Pos(), value.End(), append(g.spans, n)
				g.declareInner(n, value, true)
			}
		}
		n.link(first)
	}
}

// declareInner makes nodes for the types inside a declaration, and for those of
// its literals that matter by themselves: one that can be a job, one that such a
// literal calls through a local name, and one that an initialiser stores.
func (g *graph) declareInner(outer *node, decl ast.Node, initialiser bool) {
	k := outer.pkg
	var literals []*ast.FuncLit
	names := map[ast.Expr]string{}
	assigned := map[*types.Var]int{}
	bind := func(lhs, rhs ast.Expr) {
		id, ok := ast.Unparen(lhs).(*ast.Ident)
		if !ok {
			return
		}
		names[rhs] = id.Name
		if v, ok := k.info.ObjectOf(id).(*types.Var); ok {
			assigned[v]++
			if lit, ok := rhs.(*ast.FuncLit); ok && k.info.Defs[id] != nil && !isPackageLevel(v) {
				g.bound[v] = lit
			}
		}
	}
	for n := range ast.Preorder(decl) {
		switch n := n.(type) {
		case *ast.FuncLit:
			literals = append(literals, n)
		case *ast.AssignStmt:
			for i, lhs := range n.Lhs {
				bind(lhs, n.Rhs[min(i, len(n.Rhs)-1)])
			}
		case *ast.RangeStmt:
			bind(n.Key, nil)
			bind(n.Value, nil)
		case *ast.UnaryExpr:
			if n.Op == token.AND {
				bind(n.X, nil)
			}
		case *ast.ValueSpec:
			for i, v := range n.Values {
				bind(n.Names[i], v)
			}
		case *ast.KeyValueExpr:
			names[n.Value] = keyName(n.Key)
		case *ast.CallExpr:
			if len(n.Args) == 2 && initialiser { // as in Register("name", func...)
				if key, ok := n.Args[0].(*ast.BasicLit); ok {
					names[n.Args[1]] = keyName(key)
				}
			}
		case *ast.InterfaceType:
			for m := range k.info.TypeOf(n).(*types.Interface).ExplicitMethods() {
				g.abstract[m.Id()] = true
			}
		case *ast.TypeSpec:
			if n != decl {
				local := g.addDecl(k, outer.file, outer.Name+"."+n.Name.Name, index.Data, n, n)
				local.object = k.info.Defs[n.Name]
				g.byObject[local.object] = local
			}
		}
	}
	for v, count := range assigned {
		if count > 1 {
			delete(g.bound, v)
		}
	}

	chosen := map[*ast.FuncLit]bool{}
	var choose func(*ast.FuncLit)
	choose = func(lit *ast.FuncLit) {
		if lit != nil && !chosen[lit] {
			chosen[lit] = true
			for _, v := range freeVariables(k, lit) {
				choose(g.bound[v])
			}
		}
	}
	for _, lit := range literals {
		if isJob(k.info.TypeOf(lit).(*types.Signature)) || initialiser && len(freeVariables(k, lit)) == 0 {
			choose(lit)
		}
	}
	parents := []*node{outer}
	for _, lit := range literals {
		if !chosen[lit] {
			continue
		}
		for parents[len(parents)-1].end <= lit.Pos() {
			parents = parents[:len(parents)-1]
		}
		name := names[lit]
		if name == "" {
			name = "func"
		}
		parent, n := parents[len(parents)-1], g.addDecl(k, outer.file, outer.Name+"."+name, index.Literal, lit, lit)
		free := freeVariables(k, lit)
		g.literals[lit], n.apart, parents = n, len(free) == 0, append(parents, n)
		n.parent, parent.children = parent, append(parent.children, n)
		parent.link(n)
		for _, v := range free {
			if g.bound[v] == nil && !harmless(v.Type()) {
				_, line := g.position(v.Pos())
				n.Captures = append(n.Captures, index.Capture{Name: v.Name(), Line: line, Pointer: pointsToBasic(v.Type())})
			}
		}
	}
}

func keyName(key ast.Expr) string {
	switch key := key.(type) {
	case *ast.Ident:
		return key.Name
	case *ast.BasicLit:
		if s, err := strconv.Unquote(key.Value); err == nil && !strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsGraphic(r) || r == '\uFFFD' }) {
			return s
		}
	}
	return ""
}

func pointsToBasic(t types.Type) bool {
	p, ok := t.Underlying().(*types.Pointer)
	if ok {
		_, ok = p.Elem().Underlying().(*types.Basic)
	}
	return ok
}

// freeVariables returns the local variables that a literal uses and does not declare.
func freeVariables(k *pkg, lit *ast.FuncLit) []*types.Var {
	var free []*types.Var
	for n := range ast.Preorder(lit) {
		if id, ok := n.(*ast.Ident); ok {
			v, ok := k.info.Uses[id].(*types.Var)
			if ok && !v.IsField() && !isPackageLevel(v) && (v.Pos() < lit.Pos() || v.Pos() >= lit.End()) && !slices.Contains(free, v) {
				free = append(free, v)
			}
		}
	}
	return free
}
