package source

import (
	"go/token"
	"go/types"

	"golang.org/x/tools/go/ssa"
)

// A slice is what some values are computed from, within their function.
type slice struct {
	*code
	lossless bool // follow only the steps from which their operands could be recovered
	leaves   map[leaf]bool
	steps    []ssa.Instruction
	funcs    []*ssa.Function
	met      map[part]bool
}

// A leaf is a parameter, or one field of it.
type leaf struct {
	param      *ssa.Parameter
	field      int
	dispatches bool // it is an interface or a func, and so brings code
}

type part struct {
	v     ssa.Value
	field int
}

const whole = -1

func (c *code) sliceOf(lossless bool, values ...ssa.Value) *slice {
	s := &slice{code: c, lossless: lossless, leaves: map[leaf]bool{}, met: map[part]bool{}}
	for _, v := range values {
		s.walk(v, whole)
	}
	return s
}

func (s *slice) has(l leaf) bool {
	for known := range s.leaves {
		if known.param == l.param && (known.field == whole || known.field == l.field) {
			return true
		}
	}
	return false
}

func (s *slice) walk(v ssa.Value, field int) {
	if v == nil || s.met[part{v, field}] {
		return
	}
	s.met[part{v, field}] = true
	if in, ok := v.(ssa.Instruction); ok {
		s.steps = append(s.steps, in)
	}
	switch v := v.(type) {
	case *ssa.Parameter:
		t := v.Type()
		if field != whole && fieldOf(v, field) != nil {
			t = fieldOf(v, field).Type()
		}
		s.leaves[leaf{v, field, bringsCode(t, 0)}] = true
	case *ssa.Function:
		s.funcs = append(s.funcs, generic(v))
	case *ssa.FreeVar:
		for _, outer := range s.bindings(v) {
			s.walk(outer, field)
		}
	case *ssa.FieldAddr:
		s.walk(v.X, v.Field)
	case *ssa.Field:
		s.walk(v.X, v.Field)
	case *ssa.UnOp:
		s.walk(v.X, field)
	case *ssa.MakeClosure:
		s.walk(v.Fn, whole)
		for i, free := range v.Fn.(*ssa.Function).FreeVars {
			s.captured(v.Bindings[i], free)
		}
	case *ssa.BinOp:
		if text, ok := v.Type().Underlying().(*types.Basic); !s.lossless || ok && text.Info()&types.IsString != 0 {
			s.operands(v)
		}
	case *ssa.Phi:
		s.operands(v)
		if above := v.Block().Idom(); !s.lossless && above != nil {
			s.operands(above.Instrs[len(above.Instrs)-1]) // the condition that chose
		}
	case *ssa.Alloc:
		s.changes(v, field)
	case *ssa.MakeSlice, *ssa.MakeMap, *ssa.Call:
		s.operands(v.(ssa.Instruction))
		if !s.lossless {
			s.changes(v, field)
		}
	case ssa.Instruction:
		s.operands(v)
	}
}

func (s *slice) operands(in ssa.Instruction) {
	for _, op := range in.Operands(nil) {
		s.walk(*op, whole)
	}
}

// captured walks as much of a variable as a closure looks at.
func (s *slice) captured(binding, inner ssa.Value) {
	for _, in := range referrers(inner) {
		switch in := in.(type) {
		case *ssa.FieldAddr:
			s.walk(binding, in.Field)
		case *ssa.Store:
			if in.Addr != inner {
				s.walk(binding, whole)
			}
		case *ssa.UnOp:
			if _, pointer := in.Type().Underlying().(*types.Pointer); pointer && in.Op == token.MUL {
				s.captured(binding, in)
			} else {
				s.walk(binding, whole)
			}
		default:
			s.walk(binding, whole)
		}
	}
}

// changes walks whatever is put into the memory that v refers to.
func (s *slice) changes(v ssa.Value, field int) {
	if !shares(v.Type()) {
		return
	}
	for _, in := range referrers(v) {
		switch in := in.(type) {
		case *ssa.Store:
			if in.Addr == v {
				s.walk(in.Val, field)
			}
		case *ssa.MapUpdate:
			if in.Map == v {
				s.operands(in)
			}
		case *ssa.FieldAddr:
			if field == whole || field == in.Field {
				s.changes(in, whole)
			}
		case *ssa.IndexAddr, *ssa.Slice, *ssa.MakeInterface:
			s.changes(in.(ssa.Value), whole)
		case *ssa.Call:
			// A call for its effect, such as model.Fit(data), unless it is the one that stores the value.
			if !s.lossless && len(referrers(in)) == 0 && in.Call.Value.Name() != "Store" && !s.isPrinting(in) {
				s.walk(in, whole)
			}
		}
	}
}

func (c *code) isPrinting(call *ssa.Call) bool { return readsArguments.MatchString(nameOfCall(call)) }

// bringsCode reports whether a value of the type can hold an interface or a func.
func bringsCode(t types.Type, level int) bool {
	switch u := t.Underlying().(type) {
	case *types.Interface, *types.Signature:
		return !isInert(t)
	default:
		for _, inner := range parts(u) {
			if level < deepest && bringsCode(inner, level+1) {
				return true
			}
		}
		return false
	}
}
