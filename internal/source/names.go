package source

import (
	"go/constant"
	"go/token"
	"path"
	"slices"
	"strings"

	"krum/internal/lazy"

	"golang.org/x/tools/go/ssa"
)

// A name is one of the values that a string can have.
type name struct {
	text     string          // how it starts
	exact    bool            // and it is no more than that
	declared bool            // it is, or lies below, a path that needs no watching: one given to Input, or one that the job made
	holder   ssa.Instruction // the call that chose it, if it came through a parameter
}

var (
	// These return a directory or a file that only this job has written to.
	makesPath = lazy.OneOf(`os\.(MkdirTemp|CreateTemp|Create)`, `io/ioutil\.Temp(Dir|File)`, `krum\.(Input|Checkpoint\.Dir)`, `testing\.\w+\.TempDir`)
	// These return their first argument, another spelling of it, or paths below it.
	keepsPath = lazy.OneOf(`path(/filepath)?\.(Clean|Abs|FromSlash|ToSlash|EvalSymlinks)`, `os\.File\.Name`)
)

// namesOf returns what a string, or the strings in a slice, can be where use needs them.
func (c *code) namesOf(v ssa.Value, use ssa.Instruction) []name {
	r := resolver{c, map[ssa.Value]bool{}}
	return r.resolve(v, use)
}

type resolver struct {
	*code
	open map[ssa.Value]bool
}

func (r resolver) resolve(v ssa.Value, use ssa.Instruction) []name {
	const deepest, mostNames = 24, 256
	if r.open[v] || len(r.open) > deepest {
		return []name{{}}
	}
	if isDeclaredBefore(v, use) {
		return []name{{declared: true}}
	}
	r.open[v] = true
	defer delete(r.open, v)
	names := r.sources(v, use)
	if len(names) > mostNames {
		return []name{{}}
	}
	return names
}

func (r resolver) each(use ssa.Instruction, values ...ssa.Value) (names []name) {
	for _, v := range values {
		names = append(names, r.resolve(v, use)...)
	}
	return names
}

func (r resolver) sources(v ssa.Value, use ssa.Instruction) []name {
	switch v := v.(type) {
	case *ssa.Const:
		if v.Value == nil {
			return nil
		} else if v.Value.Kind() == constant.String {
			return []name{{text: constant.StringVal(v.Value), exact: true}}
		}
	case *ssa.Phi:
		return r.each(use, v.Edges...)
	case *ssa.Extract:
		if _, call := v.Tuple.(*ssa.Call); call && v.Index == 0 {
			return r.resolve(v.Tuple, use)
		}
	case *ssa.ChangeType:
		return r.resolve(v.X, use)
	case *ssa.MakeInterface:
		return r.resolve(v.X, use)
	case *ssa.Slice:
		if elements := elementsOf(v); elements != nil {
			return r.each(use, elements...)
		}
	case *ssa.BinOp:
		return joined("", r.resolve(v.X, use), r.resolve(v.Y, use))
	case *ssa.UnOp:
		return r.loaded(v.X, use)
	case *ssa.Parameter:
		return r.handed(v)
	case *ssa.Call:
		return r.returned(v, use)
	}
	return []name{{}}
}

// loaded resolves what is read from an address.
func (r resolver) loaded(address ssa.Value, use ssa.Instruction) (names []name) {
	switch v := address.(type) {
	case *ssa.IndexAddr:
		return r.resolve(v.X, use)
	case *ssa.FreeVar:
		if outer := r.bindings(v); len(outer) == 1 && onlyAssigned(v) {
			return r.loaded(outer[0], use)
		}
	case *ssa.Alloc:
		if !onlyAssigned(v) {
			break
		}
		for _, in := range referrers(v) {
			if store, ok := in.(*ssa.Store); ok {
				names = append(names, r.resolve(store.Val, store)...)
			}
		}
		return names
	case *ssa.Global:
		n := r.byObject[v.Object()]
		if n == nil || n.SetAt != "" || len(n.writers)+len(n.setters) > 0 || r.isLinked(n) {
			break
		}
		for _, in := range r.uses[v] {
			if store, ok := in.(*ssa.Store); ok && store.Addr == v {
				return r.resolve(store.Val, store)
			}
		}
	}
	return []name{{}}
}

// onlyAssigned reports whether a local variable changes only by its own function's assignments.
func onlyAssigned(v ssa.Value) bool {
	_, inner := v.(*ssa.FreeVar)
	return !slices.ContainsFunc(referrers(v), func(in ssa.Instruction) bool {
		switch in := in.(type) {
		case *ssa.Store:
			return inner || in.Addr != v
		case *ssa.MakeClosure:
			return !onlyAssigned(in.Fn.(*ssa.Function).FreeVars[slices.Index(in.Bindings, v)])
		}
		_, load := in.(*ssa.UnOp)
		return !load
	})
}

// handed resolves a parameter at each of its function's calls.
func (r resolver) handed(param *ssa.Parameter) (names []name) {
	fn := param.Parent()
	for _, in := range r.uses[fn] {
		uses := []ssa.Instruction{in}
		for len(uses) == 1 {
			v, ok := uses[0].(ssa.Value)
			if !ok || funcOf(v) != fn {
				break
			}
			uses = referrers(v)
		}
		for _, use := range uses {
			call, ok := use.(ssa.CallInstruction)
			var found []name
			switch {
			case ok && callee(call) == fn:
				found = r.resolve(call.Common().Args[slices.Index(fn.Params, param)], call)
			case ok && nameOfCall(call) == "krum.Checkpoint.Save":
				found = []name{{declared: true}}
			case ok && strings.HasPrefix(nameOfCall(call), "path/filepath.Walk"):
				found = r.resolve(call.Common().Args[0], call) // the walk's own read covers all below it
			default:
				names = append(names, name{}) // whoever has the func chooses
			}
			for _, n := range found {
				if n.holder == nil {
					n.holder = call
				}
				names = append(names, n)
			}
		}
	}
	if recv := fn.Signature.Recv(); recv != nil && r.all.isBoxed.At(recv.Type()) != nil || len(r.uses[fn]) == 0 {
		names = append(names, name{})
	}
	return names
}

func (r resolver) returned(call *ssa.Call, use ssa.Instruction) (names []name) {
	args := call.Call.Args
	switch function := nameOfCall(call); {
	case makesPath.MatchString(function):
		return []name{{declared: true}}
	case keepsPath.MatchString(function):
		return r.resolve(args[0], use)
	case function == "path/filepath.Glob":
		for _, n := range r.resolve(args[0], use) {
			if dir := path.Dir(n.text); n.exact { // All that it can match is in that directory.
				n.text, n.exact = dir, !strings.ContainsAny(dir, "*?[") && dir != "."
			}
			names = append(names, n)
		}
		return names
	case function == "path.Join" || function == "path/filepath.Join":
		if elements := elementsOf(args[0]); len(elements) > 0 {
			names = r.resolve(elements[0], use)
			for _, next := range elements[1:] {
				names = joined("/", names, r.resolve(next, use))
			}
			return names
		}
	case function == "fmt.Sprintf":
		format, elements := r.resolve(args[0], use), elementsOf(args[1])
		if len(format) != 1 || !format[0].exact {
			break
		}
		if start, rest, _ := strings.Cut(format[0].text, "%"); start != "" || len(elements) == 0 {
			return []name{{text: start}}
		} else if len(rest) > 1 && rest[1] == '/' {
			return joined("/", r.resolve(elements[0], use), []name{{}})
		}
	case hasBody(callee(call)):
		for in := range instructions(callee(call)) {
			if exit, ok := in.(*ssa.Return); ok && len(exit.Results) > 0 {
				names = append(names, r.resolve(exit.Results[0], exit)...)
			}
		}
		return names
	}
	return []name{{}}
}

// joined returns each way to follow one of the first names with one of the second.
func joined(separator string, first, second []name) (names []name) {
	for _, a := range first {
		for _, b := range second {
			n := a
			if n.holder == nil {
				n.holder = b.holder
			}
			if a.exact {
				n.text, n.exact = a.text+separator+b.text, b.exact
			}
			n.declared = a.declared && strings.HasPrefix(separator+b.text, "/") && !strings.Contains(b.text, "..")
			if !slices.Contains(names, n) {
				names = append(names, n)
			}
		}
	}
	return names
}

// elementsOf returns the elements of a slice that is written out, as variadic arguments are.
func elementsOf(v ssa.Value) (elements []ssa.Value) {
	slice, ok := v.(*ssa.Slice)
	if !ok {
		return nil
	}
	for _, in := range referrers(slice.X) {
		element, ok := in.(*ssa.IndexAddr)
		if !ok {
			continue
		}
		for _, user := range referrers(element) {
			if store, ok := user.(*ssa.Store); ok {
				elements = append(elements, store.Val)
			}
		}
	}
	if _, literal := slice.X.(*ssa.Alloc); !literal || slices.ContainsFunc(referrers(slice), assignsElement) {
		return nil
	}
	return elements
}

func assignsElement(in ssa.Instruction) bool {
	element, ok := in.(*ssa.IndexAddr)
	return ok && slices.ContainsFunc(referrers(element), func(user ssa.Instruction) bool {
		_, load := user.(*ssa.UnOp)
		return !load
	})
}

// isDeclaredBefore reports whether the same expression has been given to Input by the time of use.
func isDeclaredBefore(v ssa.Value, use ssa.Instruction) bool {
	for block := use.Block(); block != nil; block = block.Idom() {
		for _, in := range block.Instrs {
			if in == use {
				break
			}
			if call, ok := in.(*ssa.Call); ok && nameOfCall(call) == "krum.Input" && sameValue(call.Call.Args[1], v) {
				return true
			}
		}
	}
	return false
}

// sameValue recognises two spellings of one constant, or two reads of one field that is assigned at most once.
func sameValue(a, b ssa.Value) bool {
	switch a := a.(type) {
	case *ssa.Const:
		b, ok := b.(*ssa.Const)
		return ok && a.Value != nil && b.Value != nil && a.Value.ExactString() == b.Value.ExactString()
	case *ssa.UnOp:
		b, ok := b.(*ssa.UnOp)
		return ok && a.Op == token.MUL && b.Op == token.MUL && sameValue(a.X, b.X) && assignments(baseOf(a.X)) <= 1
	case *ssa.FieldAddr:
		b, ok := b.(*ssa.FieldAddr)
		return ok && a.Field == b.Field && sameValue(a.X, b.X)
	case *ssa.Field:
		b, ok := b.(*ssa.Field)
		return ok && a.Field == b.Field && sameValue(a.X, b.X)
	}
	return a == b
}

func assignments(address ssa.Value) (n int) {
	for _, in := range referrers(address) {
		switch in := in.(type) {
		case *ssa.Store:
			n++
		case *ssa.FieldAddr:
			n += 2 * assignments(in)
		}
	}
	return n
}
