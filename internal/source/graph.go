package source

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"path"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"krum/internal/filehash"
	"krum/internal/gocmd"
	"krum/internal/index"
)

// A graph is an index in the making.
type graph struct {
	*Program
	pkgs   map[*types.Package]*pkg
	byPath map[string]*gocmd.Package

	start    *node
	nodes    []*node
	byName   map[string]*node
	byObject map[types.Object]*node
	literals map[*ast.FuncLit]*node
	methods  map[*types.TypeName]*node
	natives  map[*pkg]*node
	packages map[string]*node            // those that are not owned, by import path
	spans    []*node                     // the top-level declarations, by position
	bound    map[*types.Var]*ast.FuncLit // the local variables that only ever hold one literal
	abstract map[string]bool             // the unexported methods that some interface has, by Id
	writes   map[string]bool
	fills    map[string]bool
}

// A node is an index.Node in the making.
type node struct {
	index.Node
	pkg      *pkg
	file     *ast.File
	syntax   []ast.Node // what its hash covers
	pos, end token.Pos
	object   types.Object
	parent   *node
	children []*node // the literals inside it that are nodes
	apart    bool    // it is a literal whose text is no part of its parent's hash
	text     []byte  // its meaning, which is hashed last
	edges    map[*node]bool
	feeders  map[*node]bool
	writers  []lateWrite
	setters  map[*node]bool // the initialisers that write it
	id       index.ID
}

func (n *node) link(to *node) {
	if to != nil && to != n {
		n.edges[to] = true
	}
}

func (n *node) say(format string, args ...any) { n.text = fmt.Appendf(n.text, format+"\n", args...) }

// Index analyses the program. It also returns its main package, and if asked,
// the others in which a traced build puts probes.
func (p *Program) Index(withProbes bool) (x *index.Index, probes []Probes, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("the analysis failed: %v\n%s", r, debug.Stack())
		}
	}()
	if err := p.compileImports(); err != nil {
		return nil, nil, err
	}
	// Each round reads the dependencies that the last one found a variable going into.
	const mostRounds = 5
	for round := 1; ; round++ {
		c, err := p.analyse()
		if err != nil {
			return nil, nil, err
		}
		if len(c.wanted) > 0 && round < mostRounds {
			maps.Copy(p.consulted, c.wanted)
			continue
		}
		c.findReads()
		c.linkerValues()
		sites := c.placeProbes(withProbes)
		x = c.finish()
		return x, sites(), nil
	}
}

func (p *Program) analyse() (*code, error) {
	g := &graph{
		Program: p, pkgs: map[*types.Package]*pkg{}, byPath: map[string]*gocmd.Package{},
		byName: map[string]*node{}, byObject: map[types.Object]*node{}, literals: map[*ast.FuncLit]*node{},
		methods: map[*types.TypeName]*node{}, natives: map[*pkg]*node{}, packages: map[string]*node{},
		bound: map[*types.Var]*ast.FuncLit{}, abstract: map[string]bool{}, writes: map[string]bool{}, fills: map[string]bool{},
	}
	checked, imports, err := p.check()
	if err != nil {
		return nil, err
	}
	for _, l := range p.Listed {
		g.byPath[l.Path()] = l
	}
	g.start = g.add("the program's initialisation", index.Init)
	g.start.say("start")
	for _, k := range p.owned {
		g.pkgs[k.types] = k
		g.declare(k)
	}
	slices.SortFunc(g.spans, func(a, b *node) int { return cmp.Compare(a.pos, b.pos) })
	c := newCode(g, checked, imports)
	var building sync.WaitGroup
	building.Go(c.prog.Build)
	for _, n := range slices.Clone(g.nodes) {
		g.hash(n)
	}
	for _, k := range p.owned {
		g.directives(k)
		g.describeNative(k)
	}
	building.Wait()
	c.survey(checked)
	c.findPhases()
	c.judgeVariables()
	c.findEffects()
	c.orderInitialisers()
	return c, nil
}

// add makes a node. A name that is taken gets an ordinal.
func (g *graph) add(name string, kind index.Kind) *node {
	n := &node{Node: index.Node{Name: name, Kind: kind}, edges: map[*node]bool{}, feeders: map[*node]bool{}, setters: map[*node]bool{}}
	for twin := 2; g.byName[n.Name] != nil; twin++ {
		n.Name = fmt.Sprint(name, "#", twin)
	}
	g.byName[n.Name], g.nodes = n, append(g.nodes, n)
	return n
}

// where returns the file and line of a position, for a message.
func (g *graph) where(pos token.Pos) string {
	file, line := g.position(pos)
	return fmt.Sprint(file, ":", line)
}

func (g *graph) position(pos token.Pos) (file string, line int) {
	at := g.fset.Position(pos)
	if rel, err := filepath.Rel(g.root, at.Filename); err == nil && filepath.IsLocal(rel) {
		return filepath.ToSlash(rel), at.Line
	}
	return path.Join(filepath.Base(filepath.Dir(at.Filename)), filepath.Base(at.Filename)), at.Line
}

// nodeAt returns the innermost node around a position, or nil.
func (g *graph) nodeAt(pos token.Pos) *node {
	i, _ := slices.BinarySearchFunc(g.spans, pos+1, func(n *node, pos token.Pos) int { return cmp.Compare(n.pos, pos) })
	if i == 0 || pos >= g.spans[i-1].end {
		return nil
	}
	n := g.spans[i-1]
	for {
		j := slices.IndexFunc(n.children, func(c *node) bool { return c.pos <= pos && pos < c.end })
		if j < 0 {
			return n
		}
		n = n.children[j]
	}
}

// foreign returns the node of a package that is not owned. It is nil for krum's own.
func (g *graph) foreign(importPath string) *node {
	if IsLibrary(importPath) {
		return nil
	}
	if g.packages[importPath] == nil {
		n := g.add(index.PackageNode(importPath), index.Data)
		n.say("package")
		g.packages[importPath] = n
	}
	return g.packages[importPath]
}

// methodsOf returns the node for what can be called on a value of an owned type
// that is held in an interface. Reflection and foreign code can call any
// exported method, of the value or of its parts.
func (g *graph) methodsOf(name *types.TypeName) *node {
	decl := g.byObject[name]
	if decl == nil || g.methods[name] != nil {
		return g.methods[name]
	}
	n := g.add("the method set of "+decl.Name, index.Methods)
	g.methods[name] = n
	n.link(decl)
	n.say("methods")
	g.expose(n, name.Type().Underlying())
	named, ok := name.Type().(*types.Named)
	if !ok {
		return n
	}
	for _, m := range slices.SortedFunc(named.Methods(), func(a, b *types.Func) int { return strings.Compare(a.Name(), b.Name()) }) {
		if m.Exported() || g.abstract[m.Id()] {
			_, pointer := m.Signature().Recv().Type().(*types.Pointer)
			n.say("%s %t %s", m.Name(), pointer, g.typeText(n, m.Signature()))
			n.link(g.byObject[m])
			g.expose(n, m.Signature().Results())
		}
	}
	return n
}

// expose notes that n puts a value of type t where its methods can be found at run time.
func (g *graph) expose(n *node, t types.Type) {
	eachNamed(t, func(named *types.Named) {
		if name := named.Origin().Obj(); g.pkgs[name.Pkg()] != nil {
			n.link(g.methodsOf(name))
		}
	})
}

// eachNamed visits the named types that t is spelled with.
func eachNamed(t types.Type, visit func(*types.Named)) {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		visit(t)
		for arg := range t.TypeArgs().Types() {
			eachNamed(arg, visit)
		}
	case *types.Signature:
		eachNamed(t.Results(), visit)
	default:
		for _, part := range parts(t) {
			eachNamed(part, visit)
		}
	}
}

// parts returns the types of what a value of an unnamed type holds or points to.
func parts(t types.Type) []types.Type {
	var list []types.Type
	switch t := t.(type) {
	case *types.Map:
		return []types.Type{t.Key(), t.Elem()}
	case interface{ Elem() types.Type }:
		return []types.Type{t.Elem()}
	case *types.Struct:
		for f := range t.Fields() {
			list = append(list, f.Type())
		}
	case *types.Tuple:
		for v := range t.Variables() {
			list = append(list, v.Type())
		}
	}
	return list
}

// finish hashes the nodes, and numbers them in the order of their names.
func (g *graph) finish() *index.Index {
	x := &index.Index{Owned: map[string]bool{}, Types: map[string][]index.ID{}, Dependencies: map[string][]string{}, Writes: g.writes, Fills: g.fills}
	slices.SortFunc(g.nodes[1:], func(a, b *node) int { return strings.Compare(a.Name, b.Name) })
	for i, n := range g.nodes {
		n.id = index.ID(i)
	}
	ids := func(set map[*node]bool) (list []index.ID) {
		for n := range set {
			list = append(list, n.id)
		}
		slices.Sort(list)
		return list
	}
	for _, n := range g.nodes {
		if n.Edges, n.Feeders = ids(n.edges), ids(n.feeders); n.text != nil {
			n.Hash = filehash.Bytes(n.text)[:32]
		}
		slices.SortFunc(n.Reads, func(a, b index.Read) int {
			return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.When, b.When), cmp.Compare(a.In, b.In))
		})
		n.Reads = slices.Compact(n.Reads)
		for _, w := range n.writers {
			n.Writers = append(n.Writers, index.Write{By: w.by.id, At: w.at, Fill: w.fill})
		}
		x.Nodes = append(x.Nodes, n.Node)
	}
	if main := g.byName[g.main.path+".main"]; main != nil && !g.cfg.Test {
		x.Main = main.id
	}
	for name, n := range g.methods {
		key := name.Pkg().Path() + "." + name.Name()
		x.Types[key] = append(x.Types[key], n.id)
		slices.Sort(x.Types[key])
	}
	modules := map[string]bool{}
	for _, k := range g.owned {
		if x.Owned[k.path] = true; k.Module != nil {
			modules[k.Module.Path] = true
		}
	}
	if module := g.mainModule(); module != "" {
		modules[module] = true
	}
	x.Modules = slices.Sorted(maps.Keys(modules))
	for path := range g.packages {
		for l := range g.closure(g.byPath[path], isUsers) {
			if l.Module != nil && !slices.Contains(x.Dependencies[path], l.Module.Path) {
				x.Dependencies[path] = append(x.Dependencies[path], l.Module.Path)
			}
		}
		slices.Sort(x.Dependencies[path])
	}
	return x
}
