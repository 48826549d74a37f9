package source

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"krum/internal/lazy"
)

// This file has the ways to a variable's memory that start from no use of the
// variable, or that lead through a type which is otherwise harmless.

// labelShared follows what an initialiser puts in g and in some other place too.
func (t *tracer) labelShared(f *flow, g *ssa.Global) {
	met := map[ssa.Value]bool{}
	var back func(v ssa.Value)
	back = func(v ssa.Value) {
		if _, local := v.(ssa.Instruction); !local || met[v] || !shares(v.Type()) {
			return
		}
		if met[v] = true; handedOn(v) > 1 {
			t.label(f, v, 0)
		}
		for _, part := range madeOf(v) {
			back(part)
		}
	}
	for _, in := range t.uses[g] {
		if store, ok := in.(*ssa.Store); ok && store.Addr == g && !t.late.funcs[in.Parent()] {
			back(store.Val)
			if err, ok := store.Val.(*ssa.MakeInterface); ok && types.Identical(err.Type(), errorType) && shares(err.X.Type()) {
				t.emit(f, event{kind: stored, cell: boxedBy(err, err.X)})
			}
		}
	}
}

// handedOn counts the uses of v that may keep it, or a part of it.
func handedOn(v ssa.Value) (n int) {
	for _, in := range referrers(v) {
		switch in := in.(type) {
		case *ssa.FieldAddr, *ssa.IndexAddr:
			n += handedOn(in.(ssa.Value))
		case *ssa.Store:
			if in.Val == v {
				n++
			}
		case *ssa.MapUpdate:
			if in.Map != v {
				n++
			}
		case ssa.Value:
			if shares(in.Type()) {
				n++
			}
		}
	}
	return n
}

// madeOf returns the values that v was computed from, and those put into it.
func madeOf(v ssa.Value) (values []ssa.Value) {
	for _, op := range v.(ssa.Instruction).Operands(nil) {
		values = append(values, *op)
	}
	for _, in := range referrers(v) {
		switch in := in.(type) {
		case *ssa.FieldAddr, *ssa.IndexAddr:
			values = append(values, in.(ssa.Value))
		case *ssa.Store:
			values = append(values, in.Val)
		case *ssa.MapUpdate:
			values = append(values, in.Key, in.Value)
		}
	}
	return values
}

var printers = lazy.OneOf(`(Go)?String`, `Error`, `Format`, `LogValue`, `(Marshal|Append)(JSON|Text|Binary|XML)`, `GobEncode`)

// mayBePrinted follows the memory into the methods that fmt and the encoders look for.
func (t *tracer) mayBePrinted(f *flow, r ref) {
	for method := range t.prog.MethodSets.MethodSet(r.v.Type()).Methods() {
		if !printers.MatchString(method.Obj().Name()) {
			continue
		}
		if fn := t.prog.FuncValue(method.Obj().(*types.Func).Origin()); hasBody(fn) {
			t.label(f, fn.Params[0], r.depth)
		}
	}
}

var (
	writerTypes = lazy.OneOf(`io\.(Writer|WriteCloser)`)
	// What is written to these does not come back.
	sinkTypes = lazy.OneOf(`os\.File`, `bufio\.Writer`)
)

// convert follows the memory into or out of an interface. Its flow ends at an
// io.Writer, so each use of that counts as a write.
func (t *tracer) convert(f *flow, r ref, to ssa.Value) {
	t.label(f, to, r.depth)
	if r.depth > 0 || !writerTypes.MatchString(nameOf(to.Type())) || sinkTypes.MatchString(nameOf(r.v.Type())) {
		return
	}
	for _, in := range referrers(to) {
		if t.write(f, in, 0); !t.late.funcs[in.Parent()] && keepsWriter(in) {
			t.emit(f, event{kind: bound, site: in}) // Anyone may write through it later.
		}
	}
}

func keepsWriter(in ssa.Instruction) bool {
	call, ok := in.(*ssa.Call)
	return !ok || declared(call) == nil || setterName.MatchString(declared(call).Name()) ||
		slices.ContainsFunc(parts(call.Call.Signature().Results()), func(t types.Type) bool {
			_, basic := t.Underlying().(*types.Basic)
			return !basic && nameOf(t) != "error"
		})
}
