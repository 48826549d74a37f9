package source

import (
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// A write fills a cache if any job would have put the same value there: it is
// made once, or under a key, and its value depends on nothing but that key.

// A guard is what makes a write a fill.
type guard struct {
	keyed types.Type        // the type of the map, if the fill is by key
	work  []ssa.Instruction // what computes the value
	funcs []*ssa.Function   // and the functions that it hands on
	open  bool              // the value comes from code that a caller hands in
}

// classify tells a fill from any other write.
func (t *tracer) classify(f *flow, in ssa.Instruction) event {
	g := t.byKey(f, in)
	if g == nil {
		g = t.ifUnset(f, in)
	}
	if g == nil {
		g = t.underOnce(in.Parent())
	}
	if g == nil {
		return event{kind: wrote, site: in}
	}
	return event{kind: filled, site: in, cell: g}
}

func (t *tracer) byKey(f *flow, in ssa.Instruction) *guard {
	var container, key, value ssa.Value
	switch in := in.(type) {
	case *ssa.MapUpdate:
		container, key, value = in.Map, in.Key, in.Value
	case ssa.CallInstruction:
		if name := nameOfCall(in); name != "sync.Map.Store" && name != "sync.Map.LoadOrStore" {
			return nil
		}
		container, key, value = in.Common().Args[0], in.Common().Args[1], in.Common().Args[2]
	default:
		return nil
	}
	from := t.sliceOf(false, value)
	isOwn := func(v ssa.Value) bool { return types.Identical(v.Type(), container.Type()) && f.seen[ref{v, 0}] }
	for _, step := range from.steps {
		switch step := step.(type) {
		case *ssa.Lookup: // as in counts[k]++
			if isOwn(step.X) && !step.CommaOk {
				return nil
			}
		case *ssa.BinOp: // as in n, _ := counts[k]; counts[k] = n + 1
			if readsFrom(step.X, isOwn) || readsFrom(step.Y, isOwn) {
				return nil
			}
		case *ssa.Call:
			if _, builtin := step.Call.Value.(*ssa.Builtin); builtin && len(step.Call.Args) > 0 && readsFrom(step.Call.Args[0], isOwn) {
				return nil
			}
		}
	}
	if len(from.leaves) == 0 && !slices.ContainsFunc(from.steps, isWork) {
		return nil // as in seen[k] = true
	}
	g := t.covered(in.Parent(), []ssa.Value{key, baseOf(container)}, []ssa.Value{value}, 0)
	if g != nil {
		g.keyed = container.Type().Underlying()
	}
	return g
}

func isWork(in ssa.Instruction) bool {
	switch in.(type) {
	case *ssa.Call, *ssa.Alloc, *ssa.MakeSlice, *ssa.MakeMap:
		return true
	}
	return false
}

// readsFrom reports whether v is an entry of a map that own accepts.
func readsFrom(v ssa.Value, own func(ssa.Value) bool) bool {
	switch v := v.(type) {
	case *ssa.Lookup:
		return own(v.X)
	case *ssa.Extract:
		return v.Index == 0 && readsFrom(v.Tuple, own)
	case *ssa.TypeAssert:
		return readsFrom(v.X, own)
	case *ssa.Call:
		return strings.HasPrefix(nameOfCall(v), "sync.Map.Load") && own(v.Call.Args[0])
	}
	return false
}

// baseOf returns the struct or variable that a value is a part of.
func baseOf(v ssa.Value) ssa.Value {
	for {
		switch part := v.(type) {
		case *ssa.FieldAddr:
			v = part.X
		case *ssa.UnOp:
			if _, field := part.X.(*ssa.FieldAddr); !field {
				return v
			}
			v = part.X
		default:
			return v
		}
	}
}

// ifUnset recognises a write in the branch that is taken while the variable is nil or empty.
func (t *tracer) ifUnset(f *flow, in ssa.Instruction) *guard {
	for block := in.Block(); block != nil; block = block.Idom() {
		if len(block.Preds) != 1 {
			continue
		}
		before := block.Preds[0]
		branch, ok := before.Instrs[len(before.Instrs)-1].(*ssa.If)
		if !ok {
			continue
		}
		tested := t.testsUnset(f, branch.Cond, before.Succs[0] == block, block)
		if tested == nil {
			continue
		}
		var values []ssa.Value
		for _, op := range in.Operands(nil) {
			if *op != nil && !f.seen[ref{*op, 0}] {
				values = append(values, *op)
			}
		}
		return t.covered(in.Parent(), []ssa.Value{baseOf(tested)}, values, 0)
	}
	return nil
}

// testsUnset returns what a condition with that outcome finds to be unset, or nil.
func (t *tracer) testsUnset(f *flow, cond ssa.Value, outcome bool, branch *ssa.BasicBlock) ssa.Value {
	if load, ok := cond.(*ssa.UnOp); ok && load.Op == token.MUL && !outcome && t.isDoneFlag(load, branch) {
		return load
	}
	test, ok := cond.(*ssa.BinOp)
	if !ok || test.Op != token.EQL && test.Op != token.NEQ || (test.Op == token.EQL) != outcome {
		return nil
	}
	zero, ok := test.Y.(*ssa.Const)
	if !ok {
		return nil
	}
	tested := test.X
	if call, ok := tested.(*ssa.Call); ok && call.Call.Value.Name() == "len" && zero.Value != nil && zero.Value.String() == "0" {
		tested = call.Call.Args[0]
	} else if !zero.IsNil() {
		return nil
	}
	if load, ok := tested.(*ssa.UnOp); f.seen[ref{tested, 0}] || ok && f.seen[ref{load.X, 0}] {
		return tested
	}
	return nil
}

// isDoneFlag recognises "if !loaded { data = ...; loaded = true }", where nothing else asks about loaded.
func (t *tracer) isDoneFlag(load *ssa.UnOp, branch *ssa.BasicBlock) bool {
	flag, ok := load.X.(*ssa.Global)
	if !ok || slices.ContainsFunc(t.uses[flag], func(in ssa.Instruction) bool {
		return in != load && (in.Parent() != load.Parent() || !branch.Dominates(in.Block()))
	}) {
		return false
	}
	for in := range instructions(load.Parent()) {
		if store, ok := in.(*ssa.Store); ok && branch.Dominates(in.Block()) {
			if g, ok := baseOf(store.Addr).(*ssa.Global); ok && g != flag {
				return len(t.uses[flag]) > 1
			}
		}
	}
	return false
}

// underOnce returns the guard of a function that only a sync.Once runs, or nil.
func (c *code) underOnce(fn *ssa.Function) *guard {
	if g, known := c.onceOnly[fn]; known {
		return g
	}
	c.onceOnly[fn] = nil
	var found *guard
	for _, in := range c.uses[fn] {
		users, handed := []ssa.Instruction{in}, ssa.Value(fn)
		if closure, ok := in.(*ssa.MakeClosure); ok {
			users, handed = referrers(closure), closure
		}
		for _, user := range users {
			g := c.runsOnce(user, handed)
			if g == nil {
				return nil
			}
			found = g
		}
	}
	if found != nil {
		found.funcs = append(found.funcs, fn)
	}
	c.onceOnly[fn] = found
	return found
}

func (c *code) runsOnce(in ssa.Instruction, fn ssa.Value) *guard {
	call, ok := in.(ssa.CallInstruction)
	if !ok {
		return nil
	}
	switch name := nameOfCall(call); {
	case name == "sync.Once.Do":
		once := baseOf(call.Common().Args[0])
		if _, local := once.(*ssa.Alloc); !local {
			return c.covered(in.Parent(), []ssa.Value{once}, []ssa.Value{fn}, 0)
		}
	case strings.HasPrefix(name, "sync.Once") && !c.late.funcs[in.Parent()]:
		return new(guard)
	case !c.keeps(in, fn):
		return c.underOnce(in.Parent())
	}
	return nil
}

// covered returns a guard if the values depend on no more than the keys do. If
// they depend on other parameters of fn, its callers are asked the same.
func (c *code) covered(fn *ssa.Function, keys, values []ssa.Value, level int) *guard {
	from, known := c.sliceOf(false, values...), c.sliceOf(true, keys...)
	g := &guard{work: from.steps, funcs: from.funcs}
	var loose []*ssa.Parameter
	for l := range from.leaves {
		_, isFunc := l.param.Type().Underlying().(*types.Signature)
		g.open = g.open || isFunc || l.dispatches
		if !isFunc && !harmless(l.param.Type()) && !known.has(l) {
			loose = append(loose, l.param)
		}
	}
	if len(loose) == 0 {
		return g
	}
	const mostLevels = 3
	for fn.Parent() != nil && loose[0].Parent() != fn {
		fn = fn.Parent()
	}
	callers := c.callers[fn]
	if level == mostLevels || len(callers) == 0 || slices.Contains(c.all.valued, fn) || len(known.leaves) == 0 && len(callers) > 1 {
		return nil
	}
	for _, call := range callers {
		var outerKeys, outerValues []ssa.Value
		for i, param := range fn.Params {
			if known.has(leaf{param: param, field: whole}) {
				outerKeys = append(outerKeys, call.Common().Args[i])
			} else if slices.Contains(loose, param) {
				outerValues = append(outerValues, call.Common().Args[i])
			}
		}
		outer := c.covered(call.Parent(), outerKeys, outerValues, level+1)
		if outer == nil || len(outerValues) == 0 {
			return nil
		}
		g.work, g.funcs, g.open = append(g.work, outer.work...), append(g.funcs, outer.funcs...), g.open || outer.open
	}
	return g
}
