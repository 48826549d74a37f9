package source

import (
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// A flow is everywhere that the memory of one package variable can be referred
// to, or the memory that one parameter is handed. A parameter's flow is worked
// out once and replayed at each call, so a helper that fills whatever it is
// given counts against a variable only where it is given that variable.
type flow struct {
	global *ssa.Global   // nil for a parameter
	fn     *ssa.Function // the parameter's

	seen     map[ref]bool
	happened map[event]bool
	events   []event
	watchers []watcher
}

// A ref is a value that leads to the memory: directly at depth 0, and otherwise
// through that many loads from memory that is not the variable's.
type ref struct {
	v     ssa.Value
	depth int
}

// deepest stands for that depth or any more.
const deepest = 3

type eventKind int

const (
	wrote    eventKind = iota
	filled             // as a cache
	bound              // to a flag, or to a writer that is kept
	counted            // a map's entries were counted or listed
	returned           // as result number n
	stored             // in cell
	unclear            // it went into the dependency cell, whose source would say more
)

// An event is something that a flow's memory goes through. Those of a global
// say where; those of a parameter happen at each call.
type event struct {
	kind     eventKind
	site     ssa.Instruction
	n, depth int
	cell     any // a field, a global, a closure's variable, a box or a type of container; for a fill, its *guard
}

type watcher struct {
	flow *flow
	site ssa.CallInstruction
}

type step struct {
	flow *flow
	ref
}

// A tracer works out flows. A dynamic call on a variable's own value can only
// meet what is in its world.
type tracer struct {
	*code
	world  *world
	params map[ref]*flow
	queue  []step
	again  []func() // writes to classify once their flows are complete
}

func newFlow() *flow { return &flow{seen: map[ref]bool{}, happened: map[event]bool{}} }

func (t *tracer) follow(g *ssa.Global) *flow {
	f := newFlow()
	f.global = g
	t.label(f, g, 0)
	t.labelShared(f, g)
	for len(t.queue)+len(t.again) > 0 {
		for ; len(t.queue) > 0; t.queue = t.queue[1:] {
			s := t.queue[0]
			for _, in := range t.usesOf(s.v) {
				t.visit(s.flow, s.ref, in)
			}
		}
		pending := t.again
		t.again = nil
		for _, classify := range pending {
			classify()
		}
	}
	return f
}

func (t *tracer) label(f *flow, v ssa.Value, depth int) {
	r := ref{v, min(depth, deepest)}
	if _, constant := v.(*ssa.Const); !constant && !f.seen[r] && shares(v.Type()) {
		f.seen[r], t.queue = true, append(t.queue, step{f, r})
	}
}

// load labels what is read from memory that lies at the given depth.
func (t *tracer) load(f *flow, v ssa.Value, depth int) {
	if t.label(f, v, max(depth-1, 0)); depth == deepest {
		t.label(f, v, deepest)
	}
}

func (t *tracer) visit(f *flow, r ref, in ssa.Instruction) {
	v, depth := r.v, r.depth
	if b := boxedBy(in, v); b.in != noBox {
		t.emit(f, event{kind: stored, cell: b, depth: depth})
	}
	switch in := in.(type) {
	case *ssa.FieldAddr:
		// A plain field of a copy leads nowhere.
		if field := fieldOf(in.X, in.Field); depth == 0 || field == nil || shares(field.Type()) {
			t.label(f, in, depth)
		}
	case *ssa.IndexAddr, *ssa.Field, *ssa.Index, *ssa.Slice, *ssa.Phi, *ssa.Extract,
		*ssa.ChangeType, *ssa.Convert, *ssa.MultiConvert, *ssa.SliceToArrayPointer:
		t.label(f, in.(ssa.Value), depth)
	case *ssa.MakeInterface:
		t.convert(f, r, in)
		t.mayBePrinted(f, r)
	case *ssa.ChangeInterface, *ssa.TypeAssert:
		t.convert(f, r, in.(ssa.Value))
	case *ssa.UnOp:
		if t.load(f, in, depth); in.Op == token.ARROW {
			t.write(f, in, depth)
		}
	case *ssa.Lookup:
		if in.X == v {
			t.load(f, in, depth)
		}
	case *ssa.Range:
		t.count(f, in, r)
		for _, next := range referrers(in) {
			t.load(f, next.(ssa.Value), depth)
		}
	case *ssa.Select:
		t.write(f, in, depth)
		t.load(f, in, depth)
	case *ssa.Store:
		t.put(f, r, in, in.Addr, in.Val)
	case *ssa.MapUpdate:
		t.put(f, r, in, in.Map, in.Key, in.Value)
	case *ssa.Send:
		t.put(f, r, in, in.Chan, in.X)
	case *ssa.MakeClosure:
		for i, binding := range in.Bindings {
			if free := in.Fn.(*ssa.Function).FreeVars[i]; binding == v && t.keeps(in, in.Fn) {
				t.emit(f, event{kind: stored, cell: free, depth: depth})
			} else if binding == v {
				t.label(f, free, depth)
			}
		}
	case *ssa.Return:
		for n, result := range in.Results {
			if result == v {
				t.give(f, in.Parent(), n, depth)
			}
		}
	case ssa.CallInstruction:
		t.call(f, r, in)
	}
}

// put handles an instruction that puts values into a container.
func (t *tracer) put(f *flow, r ref, in ssa.Instruction, container ssa.Value, values ...ssa.Value) {
	if container == r.v {
		t.write(f, in, r.depth)
	}
	if slices.Contains(values, r.v) {
		t.keep(f, container, r.depth+1, map[ssa.Value]bool{})
	}
}

// keep notes that the container now leads to the memory, and so does whatever it came from.
func (t *tracer) keep(f *flow, container ssa.Value, depth int, met map[ssa.Value]bool) {
	if depth = min(depth, deepest); met[container] || f.seen[ref{container, 0}] {
		return
	}
	met[container] = true
	cell := any(container.Type().Underlying())
	switch v := container.(type) {
	case *ssa.Const:
		return
	case *ssa.Alloc, *ssa.MakeSlice, *ssa.MakeMap, *ssa.MakeChan:
		t.label(f, v, depth)
		return
	case *ssa.IndexAddr:
		t.keep(f, v.X, depth, met)
		return
	case *ssa.Slice:
		t.keep(f, v.X, depth, met)
		return
	case *ssa.UnOp:
		t.label(f, v, depth)
		t.keep(f, v.X, depth+1, met)
		return
	case *ssa.FreeVar:
		t.label(f, v, depth)
		for _, outer := range t.bindings(v) {
			t.keep(f, outer, depth, met)
		}
		return
	case *ssa.FieldAddr:
		field := fieldOf(v.X, v.Field)
		if field == nil || t.pkgs[field.Pkg()] == nil && !t.consulted[t.byPath[field.Pkg().Path()]] {
			t.keep(f, v.X, depth, met) // The code that reads the field is out of sight.
			return
		}
		cell = field
	case *ssa.Global:
		cell = v
	}
	t.label(f, container, depth)
	t.emit(f, event{kind: stored, cell: cell, depth: depth})
}

// bindings returns what a closure's variable stands for where the closure is made.
func (c *code) bindings(v *ssa.FreeVar) (outer []ssa.Value) {
	for _, in := range c.uses[v.Parent()] {
		if closure, ok := in.(*ssa.MakeClosure); ok {
			outer = append(outer, closure.Bindings[slices.Index(v.Parent().FreeVars, v)])
		}
	}
	return outer
}

// give handles a function that returns the memory.
func (t *tracer) give(f *flow, fn *ssa.Function, n, depth int) {
	if fn == f.fn {
		t.emit(f, event{kind: returned, n: n, depth: depth})
		return
	}
	for _, call := range t.callers[fn] {
		t.result(f, call, n, depth)
	}
	if fn.Signature.Recv() == nil && !slices.Contains(t.all.valued, fn) {
		return
	}
	for _, call := range t.dynamic {
		if method := call.Common().Method; method != nil && method.Name() != fn.Name() || !alike(fn.Signature, call.Common().Signature()) {
			continue
		}
		if bodies, _ := t.targets(call, t.all); slices.Contains(bodies, fn) {
			t.result(f, call, n, depth)
		}
	}
}

// result labels result n of a call, or all of them if n is negative.
func (t *tracer) result(f *flow, call ssa.CallInstruction, n, depth int) {
	v := call.Value()
	if v == nil {
		return
	}
	if _, many := v.Type().(*types.Tuple); !many || n < 0 {
		t.label(f, v, depth)
		return
	}
	for _, in := range referrers(v) {
		if part, ok := in.(*ssa.Extract); ok && part.Index == n {
			t.label(f, part, depth)
		}
	}
}

func (t *tracer) write(f *flow, in ssa.Instruction, depth int) {
	if depth == 0 {
		t.again = append(t.again, func() { t.emit(f, t.classify(f, in)) })
	}
}

func (t *tracer) count(f *flow, in ssa.Instruction, r ref) {
	if m, ok := r.v.Type().Underlying().(*types.Map); ok && r.depth == 0 {
		t.emit(f, event{kind: counted, site: in, cell: m})
	}
}

func (t *tracer) emit(f *flow, e event) {
	if f.global == nil {
		e.site = nil
	}
	if f.happened[e] {
		return
	}
	f.happened[e], f.events = true, append(f.events, e)
	for _, w := range f.watchers {
		t.replay(w, e)
	}
	if f.global == nil || e.kind != stored {
		return
	}
	switch cell := e.cell.(type) {
	case *types.Var:
		for _, selection := range t.fields[cell] {
			if _, address := selection.(*ssa.FieldAddr); address {
				t.label(f, selection, e.depth)
			} else {
				t.load(f, selection, e.depth)
			}
		}
	case ssa.Value:
		t.label(f, cell, e.depth)
	case boxed:
		for _, v := range t.unboxed[cell.in] {
			if cell.mayBe(v) {
				t.label(f, v, e.depth)
			}
		}
	case types.Type:
		containers, _ := t.holders.At(cell).([]ssa.Value)
		for _, v := range containers {
			t.label(f, v, e.depth)
		}
	}
}

// replay makes what happens to a parameter happen at one of its calls.
func (t *tracer) replay(w watcher, e event) {
	switch e.kind {
	case returned:
		t.result(w.flow, w.site, e.n, e.depth)
	case wrote:
		t.write(w.flow, w.site, 0)
	case stored:
		t.emit(w.flow, e)
	default:
		e.site = w.site
		t.emit(w.flow, e)
	}
}

// enter follows the memory into a parameter or a closure's variable.
func (t *tracer) enter(f *flow, site ssa.CallInstruction, param ssa.Value, depth int) {
	inner := t.params[ref{param, depth}]
	if inner == nil {
		inner = newFlow()
		inner.fn, t.params[ref{param, depth}] = param.Parent(), inner
		t.label(inner, param, depth)
	}
	w := watcher{f, site}
	inner.watchers = append(inner.watchers, w)
	for _, e := range inner.events {
		t.replay(w, e)
	}
}
