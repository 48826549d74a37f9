package source

import (
	"go/types"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// A box is a kind of container whose inside is out of sight. Memory that goes
// into one may come out of any other of its kind.
type box int

const (
	noBox box = iota
	inSyncMap
	inContext
	inPanic
	inError
)

// boxOf returns the box that a function puts its arguments in, or takes its results from.
func boxOf(function string) box {
	switch {
	case strings.HasPrefix(function, "sync.Map."):
		return inSyncMap
	case function == "context.WithValue", function == "context.Context.Value":
		return inContext
	case function == "errors.As", function == "errors.AsType":
		return inError
	}
	return noBox
}

var errorType = types.Universe.Lookup("error").Type()

// A boxed value has the given type, if that is known.
type boxed struct {
	in box
	as types.Type
}

// mayBe reports whether a value out of a box may be the one that went in.
func (b boxed) mayBe(v ssa.Value) bool {
	t := v.Type()
	if withOK, ok := t.(*types.Tuple); ok && withOK.Len() > 0 {
		t = withOK.At(0).Type()
	}
	return b.as == nil || types.IsInterface(t) || nameOf(t) == nameOf(b.as)
}

// boxedBy returns the box that an instruction puts v in.
func boxedBy(in ssa.Instruction, v ssa.Value) boxed {
	switch in := in.(type) {
	case *ssa.Panic:
		return boxed{in: inPanic}
	case *ssa.MakeInterface:
		if types.AssignableTo(v.Type(), errorType) {
			return boxed{inError, v.Type()}
		}
	case ssa.CallInstruction:
		if b := boxOf(nameOfCall(in)); b != noBox && b != inError && arguments(in)[0] != v {
			return boxed{in: b}
		}
	}
	return boxed{}
}

// unboxedBy returns the values that an instruction takes out of a box.
func unboxedBy(in ssa.Instruction) (box, []ssa.Value) {
	if assertion, ok := in.(*ssa.TypeAssert); ok && types.Identical(assertion.X.Type(), errorType) {
		return inError, []ssa.Value{assertion}
	}
	call, ok := in.(*ssa.Call)
	if !ok {
		return noBox, nil
	}
	if builtin, ok := call.Call.Value.(*ssa.Builtin); ok && builtin.Name() == "recover" {
		return inPanic, []ssa.Value{call}
	}
	name, args, values := nameOfCall(call), call.Call.Args, []ssa.Value{call}
	switch name {
	case "sync.Map.Range":
		if fn := funcOf(args[len(args)-1]); fn != nil {
			for _, param := range fn.Params {
				values = append(values, param)
			}
		}
	case "errors.As":
		if target, ok := args[1].(*ssa.MakeInterface); ok {
			for _, in := range referrers(target.X) {
				if load, ok := in.(*ssa.UnOp); ok {
					values = append(values, load)
				}
			}
		}
	}
	return boxOf(name), values
}
