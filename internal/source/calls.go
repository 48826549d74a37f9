package source

import (
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// arguments returns a call's operands, with the receiver first.
func arguments(call ssa.CallInstruction) []ssa.Value {
	if common := call.Common(); common.IsInvoke() {
		return append([]ssa.Value{common.Value}, common.Args...)
	}
	return call.Common().Args
}

// call follows a flow's memory into a call that is handed it.
func (t *tracer) call(f *flow, r ref, call ssa.CallInstruction) {
	common := call.Common()
	if builtin, ok := common.Value.(*ssa.Builtin); ok {
		t.builtin(f, r, call, builtin.Name())
		return
	}
	if common.Value == r.v && !common.IsInvoke() {
		t.callValue(f, r, call)
	}
	for i, arg := range arguments(call) {
		if arg != r.v {
			continue
		}
		w := t.all
		if i == 0 && common.IsInvoke() {
			w = t.world
		}
		bodies, foreign := t.targets(call, w)
		if len(bodies)+len(foreign) == 0 {
			bodies, foreign = t.targets(call, t.all)
		}
		for _, fn := range bodies {
			if i < len(fn.Params) {
				t.enter(f, call, fn.Params[i], r.depth)
			}
		}
		for _, fn := range foreign {
			t.foreignCall(f, r, call, fn, i)
		}
		if len(bodies)+len(foreign) == 0 && t.madeOutside(common.Signature()) != nil {
			t.write(f, call, 0)
		}
	}
}

func (c *code) madeOutside(sig *types.Signature) []*types.Func {
	makers, _ := c.made.At(sig).([]*types.Func)
	return makers
}

// callValue follows a call of a func that the variable holds into what it has captured.
func (t *tracer) callValue(f *flow, r ref, call ssa.CallInstruction) {
	bodies, _ := t.targets(call, t.world)
	for _, fn := range bodies {
		for _, free := range fn.FreeVars {
			t.enter(f, call, free, r.depth)
		}
	}
	for _, maker := range t.madeOutside(call.Common().Signature()) {
		t.result(f, call, -1, r.depth)
		t.callbacks(f, r, call)
		switch name := nameOfFunc(maker); {
		case !t.isStandard(maker.Pkg()):
			t.emit(f, event{kind: unclear, site: call, cell: maker.Pkg()})
			fallthrough
		case strings.HasPrefix(name, "iter.Pull"):
			t.write(f, call, r.depth)
		}
	}
}

// callbacks labels the parameters of the funcs that a call hands on.
func (t *tracer) callbacks(f *flow, r ref, call ssa.CallInstruction) {
	for _, arg := range call.Common().Args {
		if fn := funcOf(arg); fn != nil {
			for _, param := range fn.Params {
				t.load(f, param, r.depth)
			}
		}
	}
}

// funcOf returns the function that a value is known to be, or nil.
func funcOf(v ssa.Value) *ssa.Function {
	switch v := v.(type) {
	case *ssa.Function:
		return generic(v)
	case *ssa.MakeClosure:
		return funcOf(v.Fn)
	case *ssa.ChangeType:
		return funcOf(v.X)
	}
	return nil
}

// elementsShare reports whether the elements of a container refer to memory of their own.
func elementsShare(t types.Type) bool {
	list := parts(t.Underlying())
	return len(list) == 0 && shares(t) || slices.ContainsFunc(list, shares)
}

func (t *tracer) builtin(f *flow, r ref, call ssa.CallInstruction, name string) {
	args := call.Common().Args
	first := args[0] == r.v
	switch name {
	case "len":
		t.count(f, call, r)
	case "delete", "clear", "close", "copy":
		if first {
			t.write(f, call, r.depth)
		} else if name == "copy" && elementsShare(r.v.Type()) {
			t.keep(f, args[0], max(r.depth, 1), map[ssa.Value]bool{})
		}
	case "append":
		if cut, ok := args[0].(*ssa.Slice); first && ok && cut.High != nil && cut.Max == nil {
			t.write(f, call, r.depth)
		}
		if first {
			t.result(f, call, 0, r.depth)
		} else if elementsShare(r.v.Type()) {
			t.result(f, call, 0, max(r.depth, 1))
		}
	default: // such as unsafe.Slice
		t.result(f, call, 0, r.depth)
	}
}

// foreignCall says what a function with no body in sight does with argument i.
func (t *tracer) foreignCall(f *flow, r ref, call ssa.CallInstruction, fn *types.Func, i int) {
	name, sig := nameOfFunc(fn), fn.Signature()
	isReceiver := sig.Recv() != nil && i == 0
	if sig.Recv() != nil {
		i--
	}
	switch {
	case fn.Pkg() == nil || IsLibrary(fn.Pkg().Path()) || isLogPackage(fn.Pkg()):
		return
	case isFlagPackage(fn.Pkg()):
		t.emit(f, event{kind: bound, site: call})
		return
	case !t.isStandard(fn.Pkg()):
		// Assembly is taken to write to what it calls dst, or else if it returns nothing.
		assembly := t.prog.FuncValue(fn) != nil && t.prog.FuncValue(fn).Syntax() != nil && !isC(fn.Name())
		if assembly && sig.Results().Len() > 0 && i >= 0 && i < sig.Params().Len() && sig.Params().At(i).Name() != "dst" {
			return
		}
		t.emit(f, event{kind: unclear, site: call, cell: fn.Pkg()})
		t.write(f, call, 0)
		t.result(f, call, -1, r.depth)
		return
	}
	t.callbacks(f, r, call)
	if name == "sync.Map.Range" {
		t.emit(f, event{kind: counted, site: call})
	}
	switch {
	case isReceiver && keepsRegexp(name):
		return
	case i >= 0 && i < sig.Params().Len() && writesParameter.MatchString(name+" "+sig.Params().At(i).Name()):
		t.write(f, call, r.depth)
	case copies.MatchString(name):
		if v := call.Value(); v != nil && elementsShare(v.Type()) {
			t.result(f, call, -1, max(r.depth, 1))
		}
		return
	case isReceiver || returnsArgument.MatchString(name):
		t.result(f, call, -1, r.depth)
	}
	_, isSlice := r.v.Type().Underlying().(*types.Slice)
	_, isMap := r.v.Type().Underlying().(*types.Map)
	_, isFunc := r.v.Type().Underlying().(*types.Signature)
	switch {
	case isReceiver && readsReceiver.MatchString(name), isFunc:
	case writesFirst.MatchString(name):
		if i == 0 {
			t.write(f, call, r.depth)
		}
	case isReceiver:
		t.write(f, call, 0)
	case (isSlice || isMap) && !elementsShare(r.v.Type()):
		if i == 0 && writesSlice.MatchString(name) || strings.HasPrefix(name, "io.Read") {
			t.write(f, call, r.depth)
		}
	case nameOf(r.v.Type()) == "math/rand.Rand", !readsArguments.MatchString(name):
		t.write(f, call, 0)
	}
}
