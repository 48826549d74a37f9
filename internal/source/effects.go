package source

import (
	"cmp"
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"krum/internal/index"
)

// findEffects finds the calls that change state which is not an owned
// variable: the standard library's, a dependency's, or that of C code.
func (c *code) findEffects() {
	for _, fn := range c.funcs {
		for in := range instructions(fn) {
			call, ok := in.(ssa.CallInstruction)
			if !ok || c.owner(in) == nil {
				continue
			}
			if target := declared(call); target != nil && target.Pkg() != nil && (!hasBody(callee(call)) || c.consulted[c.byPath[target.Pkg().Path()]]) {
				c.effect(call, target)
			}
		}
	}
}

func (c *code) effect(call ssa.CallInstruction, fn *types.Func) {
	from, sig := fn.Pkg(), fn.Signature()
	if sig.Recv() != nil || IsLibrary(from.Path()) || isFlagPackage(from) || isLogPackage(from) {
		return
	}
	name := strings.TrimPrefix(fn.Name(), "_Cfunc_")
	isSetter := setterName.MatchString(name)
	// With nothing to return and nothing to write to, a function has only its package to change.
	onlyEffect := (sig.Results().Len() == 0 || isC(fn.Name()) && strings.HasSuffix(sig.Results().String(), "_Ctype_void)")) &&
		!slices.ContainsFunc(parts(sig.Params()), shares)
	var changed []*node
	switch {
	case c.pkgs[from] != nil:
		changed = []*node{c.native(c.pkgs[from])}
	case c.isStandard(from):
		changed = []*node{c.start}
	default:
		c.foreign(from.Path())
		changed = c.dependents(from.Path())
	}
	for _, initialiser := range c.initialisers(call) {
		forEffect := initialiser.Kind == index.Init || strings.Contains(initialiser.Name, "._(")
		if isSetter || !c.isStandard(from) && (onlyEffect || forEffect) {
			for _, n := range changed {
				n.setters[initialiser] = true
				n.link(initialiser)
			}
		}
	}
	by := c.owner(call)
	if c.isStandard(from) || !c.late.funcs[call.Parent()] || !isSetter && (!onlyEffect || c.relevant[by]) {
		return
	}
	if isSetter && (slices.ContainsFunc(parts(sig.Results()), func(t types.Type) bool { return nameOf(t) != "error" }) && !onlyEffect) {
		return // such as a set's constructor
	}
	state := c.foreignVariable(from, name, changed)
	state.writers = append(state.writers, lateWrite{by: by, at: c.at(call)})
}

// orderInitialisers pins which initialisers write each node, and in what order
// they and their readers run.
func (c *code) orderInitialisers() {
	var order []*node
	for _, k := range c.initOrder() {
		for in := range instructions(c.prog.Package(k.types).Func("init")) {
			if n := c.owner(in); n != nil && (len(order) == 0 || order[len(order)-1] != n) {
				order = append(order, n)
			}
		}
	}
	rank := map[*node]int{}
	for i, n := range order {
		rank[n] = i + 1
	}
	var written []*node
	setters := map[*node][]*node{}
	for _, n := range c.nodes {
		if len(n.setters) > 0 {
			written = append(written, n)
			setters[n] = slices.SortedFunc(maps.Keys(n.setters), func(a, b *node) int {
				return cmp.Or(cmp.Compare(rank[a], rank[b]), strings.Compare(a.Name, b.Name))
			})
			for _, by := range setters[n] {
				n.say("set by %s", by.Name)
			}
		}
	}
	if len(written) == 0 {
		return
	}
	slices.SortFunc(written, func(a, b *node) int { return strings.Compare(a.Name, b.Name) })
	for _, initialiser := range order {
		reads := map[*node]bool{}
		var visit func(n *node)
		visit = func(n *node) {
			for next := range n.edges {
				if !reads[next] {
					if reads[next] = true; next.Kind != index.Var && next.Kind != index.Init {
						visit(next)
					}
				}
			}
		}
		visit(initialiser)
		for _, n := range written {
			if reads[n] && n != initialiser {
				before := slices.DeleteFunc(slices.Clone(setters[n]), func(by *node) bool { return rank[by] >= rank[initialiser] })
				initialiser.say("finds %s set %d times", n.Name, len(before))
			}
		}
	}
}
