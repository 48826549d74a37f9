package source

import (
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
	"golang.org/x/tools/go/types/typeutil"

	"krum/internal/index"
)

// phases says when each function can run.
type phases struct {
	all, early *world                    // what the whole program makes, and what its initialisers may
	late       *world                    // what can run once main has begun
	runBy      map[*ssa.Function][]*node // the initialisers that can run each function
}

// A world is a set of functions, with the values that they make and that a
// dynamic call can therefore meet.
type world struct {
	funcs   map[*ssa.Function]bool
	valued  []*ssa.Function // those that are used as values
	boxed   []types.Type    // the types that are put in interfaces
	isBoxed typeutil.Map
	targets map[*ssa.CallCommon][]*types.Func
}

func newWorld() *world {
	return &world{funcs: map[*ssa.Function]bool{}, targets: map[*ssa.CallCommon][]*types.Func{}}
}

// mentions yields each function that an instruction names, and whether it may
// be kept to be called after the instruction's own function has returned.
func (c *code) mentions(in ssa.Instruction, yield func(fn *ssa.Function, kept bool)) {
	var buffer [8]*ssa.Value
	for _, op := range in.Operands(buffer[:0]) {
		if fn, ok := (*op).(*ssa.Function); ok {
			yield(generic(fn), c.keeps(in, fn))
		}
	}
}

// keeps reports whether an instruction may keep the func value v for later.
func (c *code) keeps(in ssa.Instruction, v ssa.Value) bool {
	switch in := in.(type) {
	case *ssa.MakeClosure:
		return in.Fn != v || slices.ContainsFunc(referrers(in), func(user ssa.Instruction) bool { return c.keeps(user, in) })
	case *ssa.ChangeType:
		return slices.ContainsFunc(referrers(in), func(user ssa.Instruction) bool { return c.keeps(user, in) })
	case *ssa.Go:
		return true
	case ssa.CallInstruction:
		if !slices.Contains(in.Common().Args, v) {
			return false
		}
		if closure, ok := v.(*ssa.MakeClosure); ok && closure.Fn.(*ssa.Function).Synthetic == "range-over-func yield" {
			return false
		}
		return !callsAtOnce.MatchString(nameOfCall(in))
	}
	return true
}

func (c *code) box(w *world, t types.Type, enter func(*ssa.Function)) {
	if w.isBoxed.At(t) != nil {
		return
	}
	w.isBoxed.Set(t, true)
	w.boxed = append(w.boxed, t)
	eachNamed(t, func(named *types.Named) {
		for method := range types.NewMethodSet(types.NewPointer(named)).Methods() {
			if fn := c.prog.FuncValue(method.Obj().(*types.Func).Origin()); fn != nil && (fn.Object().Exported() || c.abstract[fn.Object().Id()]) {
				enter(fn)
			}
		}
	})
}

// explore adds to w all that the roots mention. It returns the functions that
// those may leave behind, as values or as the methods of values.
func (c *code) explore(w *world, roots []*ssa.Function) (left []*ssa.Function) {
	for queue := slices.Clone(roots); len(queue) > 0; queue = queue[1:] {
		if !hasBody(queue[0]) || w.funcs[queue[0]] {
			continue
		}
		w.funcs[queue[0]] = true
		for in := range instructions(queue[0]) {
			c.mentions(in, func(fn *ssa.Function, kept bool) {
				if queue = append(queue, fn); kept && !slices.Contains(w.valued, fn) {
					w.valued, left = append(w.valued, fn), append(left, fn)
				}
			})
			if made, ok := in.(*ssa.MakeInterface); ok {
				c.box(w, made.X.Type(), func(fn *ssa.Function) { queue, left = append(queue, fn), append(left, fn) })
			}
		}
	}
	return left
}

func (c *code) findPhases() {
	c.all, c.early, c.late, c.runBy = newWorld(), newWorld(), newWorld(), map[*ssa.Function][]*node{}
	c.explore(c.all, c.funcs)
	roots := c.explore(c.early, c.inits)
	for _, t := range c.typeArgs {
		c.box(c.late, t, func(fn *ssa.Function) { roots = append(roots, fn) })
	}
	for _, fn := range c.funcs {
		n := c.nodeOf(fn)
		if n == nil || fn.Parent() != nil {
			continue
		}
		isEntry := n.Name == c.main.path+".main" || strings.HasSuffix(n.File, "_test.go") && n.Kind == index.Func
		if native := c.natives[n.pkg]; isEntry || native != nil && native.edges[n] {
			roots = append(roots, fn)
		}
	}
	c.explore(c.late, roots)
	for _, init := range c.inits {
		for in := range instructions(init) {
			if n := c.owner(in); n != nil {
				c.runs(n, in)
			}
		}
	}
	c.findRelevant()
}

// runs notes the functions that an initialiser can run through one instruction.
func (c *code) runs(initialiser *node, in ssa.Instruction) {
	enter := func(fn *ssa.Function) {
		if !hasBody(fn) || slices.Contains(c.runBy[fn], initialiser) || slices.Contains(c.inits, fn) {
			return
		}
		c.runBy[fn] = append(c.runBy[fn], initialiser)
		for inner := range instructions(fn) {
			c.runs(initialiser, inner)
		}
	}
	c.mentions(in, func(fn *ssa.Function, kept bool) {
		if !kept {
			enter(fn)
		}
	})
	if call, ok := in.(ssa.CallInstruction); ok {
		bodies, _ := c.targets(call, c.early)
		for _, fn := range bodies {
			enter(fn)
		}
	}
}

// initialisers returns those that can run an instruction.
func (c *code) initialisers(in ssa.Instruction) []*node {
	if in.Parent().Synthetic != "package initializer" {
		return c.runBy[in.Parent()]
	}
	if n := c.owner(in); n != nil {
		return []*node{n}
	}
	return nil
}

// targets returns what a call may run, out of the values in w: the functions
// that have bodies, and the others.
func (c *code) targets(call ssa.CallInstruction, w *world) (bodies []*ssa.Function, foreign []*types.Func) {
	common := call.Common()
	add := func(fn *ssa.Function, object *types.Func) {
		if hasBody(fn) {
			bodies = append(bodies, fn)
		} else if object != nil {
			foreign = append(foreign, object)
		}
	}
	if _, builtin := common.Value.(*ssa.Builtin); builtin {
		return nil, nil
	}
	switch fn := callee(call); {
	case fn != nil:
		add(fn, declared(call))
	case common.IsInvoke():
		for _, method := range c.implementations(common, w) {
			add(c.prog.FuncValue(method), method)
		}
	default:
		for _, fn := range w.valued {
			if alike(fn.Signature, common.Signature()) {
				object, _ := fn.Object().(*types.Func)
				add(fn, object)
			}
		}
	}
	return bodies, foreign
}

func (c *code) implementations(call *ssa.CallCommon, w *world) []*types.Func {
	if found, ok := w.targets[call]; ok {
		return found
	}
	var found []*types.Func
	iface, _ := call.Value.Type().Underlying().(*types.Interface)
	candidates := w.boxed
	_, isParam := types.Unalias(call.Value.Type()).(*types.TypeParam)
	if isParam {
		candidates = slices.Concat(candidates, c.typeArgs)
	}
	for _, t := range candidates {
		object, _, _ := types.LookupFieldOrMethod(t, true, call.Method.Pkg(), call.Method.Name())
		method, ok := object.(*types.Func)
		if ok && !slices.Contains(found, method.Origin()) && (isParam || isOpen(t) || isOpen(call.Value.Type()) || types.Implements(t, iface)) {
			found = append(found, method.Origin())
		}
	}
	// Code that is out of sight can make values of the interfaces that it declares.
	if from := call.Method.Pkg(); from != nil && c.pkgs[from] == nil && !c.consulted[c.byPath[from.Path()]] && !IsLibrary(from.Path()) {
		found = append(found, call.Method)
	}
	w.targets[call] = found
	return found
}

// isOpen reports whether a type is spelled with type parameters.
func isOpen(t types.Type) bool {
	switch t := types.Unalias(t).(type) {
	case *types.TypeParam:
		return true
	case *types.Named:
		return slices.ContainsFunc(slices.Collect(t.TypeArgs().Types()), isOpen)
	case *types.Signature:
		return isOpen(t.Params()) || isOpen(t.Results())
	default:
		return slices.ContainsFunc(parts(t), isOpen)
	}
}

// alike reports whether a function with one signature can be called as the other.
func alike(a, b *types.Signature) bool {
	if a.Params().Len() != b.Params().Len() || a.Results().Len() != b.Results().Len() {
		return false
	}
	return types.Identical(a.Params(), b.Params()) && types.Identical(a.Results(), b.Results()) || isOpen(a) || isOpen(b)
}

// findRelevant marks what a job might reach, before anyone knows the jobs.
func (c *code) findRelevant() {
	c.relevant = map[*node]bool{}
	var visit func(*node)
	visit = func(n *node) {
		if n != nil && !c.relevant[n] {
			c.relevant[n] = true
			for next := range n.edges {
				visit(next)
			}
		}
	}
	for _, fn := range c.all.valued {
		if isJob(fn.Signature) || fn.Parent() == nil {
			visit(c.nodeOf(fn))
		}
	}
	for _, t := range c.all.boxed {
		eachNamed(t, func(named *types.Named) { visit(c.methods[named.Origin().Obj()]) })
	}
}
