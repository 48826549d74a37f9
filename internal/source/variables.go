package source

import (
	"cmp"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"krum/internal/index"
)

// A lateWrite is an index.Write in the making.
type lateWrite struct {
	by   *node
	at   string
	fill bool
}

// judgeVariables finds who writes each package variable, and when.
func (c *code) judgeVariables() {
	fromInit := &tracer{code: c, world: c.early, params: map[ref]*flow{}}
	fromAnywhere := &tracer{code: c, world: c.all, params: map[ref]*flow{}}
	for _, g := range c.globals {
		var users []*node
		for _, in := range c.uses[g] {
			if n := c.owner(in); n != nil && !slices.Contains(users, n) {
				users = append(users, n)
			}
		}
		n := c.byObject[g.Object()]
		if len(users) == 0 || IsLibrary(g.Pkg.Pkg.Path()) || n != nil && n.Kind != index.Var {
			continue
		}
		relevant := slices.ContainsFunc(users, func(n *node) bool { return c.relevant[n] })
		if n == nil && c.isStandard(g.Pkg.Pkg) {
			c.judgeStandard(g, users)
			continue
		}
		f := fromInit.follow(g)
		if slices.ContainsFunc(f.events, func(e event) bool { return e.kind == filled }) {
			f = fromAnywhere.follow(g)
		}
		if n == nil {
			n = c.foreignVariable(g.Pkg.Pkg, g.Name(), users)
			if n.Pointer = pointsToBasic(g.Object().Type()); relevant && !isInert(g.Object().Type()) {
				c.consult(g.Pkg.Pkg)
			}
		}
		c.judge(n, f, relevant)
	}
}

// foreignVariable makes a node for a dependency's variable, which any of its code may read.
func (c *code) foreignVariable(p *types.Package, name string, users []*node) *node {
	n := c.byName[p.Path()+"."+name]
	if n == nil {
		n = c.add(p.Path()+"."+name, index.Var)
		n.Package = p.Path()
		c.foreign(p.Path())
		users = append(users, c.dependents(p.Path())...)
	}
	for _, user := range users {
		user.link(n)
	}
	return n
}

// judgeStandard counts only assignments, since the standard library's own
// variables hold nothing else that a result depends on.
func (c *code) judgeStandard(g *ssa.Global, users []*node) {
	if g.Pkg.Pkg.Path() == "os" || isFlagPackage(g.Pkg.Pkg) {
		return // the streams and the command line, which are reads
	}
	for _, in := range c.uses[g] {
		if store, ok := in.(*ssa.Store); ok && store.Addr == g {
			c.noteWrite(c.foreignVariable(g.Pkg.Pkg, g.Name(), users), in, nil)
		}
	}
}

func (c *code) judge(n *node, f *flow, relevant bool) {
	for _, e := range f.events {
		switch e.kind {
		case wrote:
			c.noteWrite(n, e.site, nil)
		case filled:
			g := e.cell.(*guard)
			if g.keyed != nil && slices.ContainsFunc(f.events, func(count event) bool { return c.counts(count, g.keyed) }) {
				g = nil
			}
			c.noteWrite(n, e.site, g)
		case bound:
			n.SetAt = cmp.Or(n.SetAt, c.at(e.site))
		case unclear:
			if relevant {
				c.consult(e.cell.(*types.Package))
			}
		}
	}
	// sync.OnceValue and sync.Pool keep what a func computes in whichever job comes first.
	for _, in := range c.uses[f.global] {
		if store, ok := in.(*ssa.Store); ok {
			c.noteLazy(n, store.Val)
		}
	}
	if strings.Contains(types.TypeString(f.global.Type(), nil), "sync.Pool") {
		for fed := range n.edges {
			n.feeders[fed] = true
		}
	}
}

// counts reports whether an event lets a job see how full a cache is.
func (c *code) counts(e event, cache types.Type) bool {
	if e.kind != counted || !c.relevant[c.owner(e.site)] {
		return false
	}
	m, ok := e.cell.(*types.Map)
	return !ok || types.Identical(m, cache)
}

func (c *code) noteLazy(n *node, value ssa.Value) {
	for _, step := range c.sliceOf(false, value).steps {
		if call, ok := step.(*ssa.Call); ok && strings.HasPrefix(nameOfCall(call), "sync.Once") {
			from := c.sliceOf(false, call.Call.Args...)
			c.feed(n, &guard{funcs: from.funcs, open: len(from.leaves) > 0})
		}
	}
}

// noteWrite records a write to n, which g makes a fill unless it is nil.
func (c *code) noteWrite(n *node, site ssa.Instruction, g *guard) {
	for _, initialiser := range c.initialisers(site) {
		if initialiser != n {
			n.setters[initialiser] = true
			n.link(initialiser)
		}
	}
	if !c.late.funcs[site.Parent()] {
		from := c.sliceOf(false)
		from.operands(site)
		if call, ok := site.(*ssa.Call); ok {
			from.walk(call, whole)
		}
		if pos := c.varies(from); pos.IsValid() {
			n.SetAt = cmp.Or(n.SetAt, c.where(pos))
		}
		return
	}
	w := lateWrite{cmp.Or(c.owner(site), c.start), c.at(site), g != nil}
	if g != nil {
		if c.feed(n, g); w.by == c.start {
			return // a dependency's own cache
		}
	}
	if !slices.ContainsFunc(n.writers, func(known lateWrite) bool { return known.by == w.by && known.fill == w.fill }) {
		n.writers = append(n.writers, w)
	}
}

// feed notes the code that computes what a cache holds.
func (c *code) feed(n *node, g *guard) {
	n.Open = n.Open || g.open
	depth := 0 // Below the first functions, the graph's own edges lead on.
	var mark func(in ssa.Instruction)
	enter := func(fn *ssa.Function) {
		if by := c.nodeOf(fn); by != nil && (fn.Parent() == nil || by.syntax[0] == fn.Syntax() || by.Kind == index.Var) {
			if by.Feeds = true; depth == 0 {
				n.feeders[by] = true
			}
			depth++
			defer func() { depth-- }()
		}
		if hasBody(fn) && !c.cached[fn.Blocks[0].Instrs[0]] || fn.Parent() != nil {
			for in := range instructions(fn) {
				mark(in)
			}
		}
	}
	mark = func(in ssa.Instruction) {
		c.cached[in] = true
		c.mentions(in, func(fn *ssa.Function, _ bool) { enter(fn) })
		if call, ok := in.(ssa.CallInstruction); ok && callee(call) == nil {
			_, builtin := call.Common().Value.(*ssa.Builtin)
			n.Open = n.Open || !builtin && !isInert(call.Common().Value.Type())
		}
	}
	for _, in := range g.work {
		if _, call := in.(*ssa.Call); call && in.Pos().IsValid() {
			c.fills[c.site(in.Pos())] = true
		}
		mark(in)
	}
	for _, fn := range g.funcs {
		enter(fn)
	}
}

// varies returns where the values of a slice come from the clock, a flag or
// anything else that differs from run to run, if they do.
func (c *code) varies(s *slice) token.Pos {
	for _, in := range s.steps {
		if call, ok := in.(*ssa.Call); ok {
			if pos := c.callVaries(call); pos.IsValid() {
				return pos
			}
		}
	}
	return token.NoPos
}

func (c *code) callVaries(call *ssa.Call) token.Pos {
	if fn := declared(call); fn != nil && isFlagPackage(fn.Pkg()) || variesByRun.MatchString(nameOfFunc(fn)) {
		return call.Pos()
	}
	fn := callee(call)
	if !hasBody(fn) {
		return token.NoPos
	}
	if pos, known := c.sources[fn]; known {
		return pos
	}
	c.sources[fn] = token.NoPos
	var results []ssa.Value
	for in := range instructions(fn) {
		if exit, ok := in.(*ssa.Return); ok {
			results = append(results, exit.Results...)
		}
	}
	c.sources[fn] = c.varies(c.sliceOf(false, results...))
	return c.sources[fn]
}
