package source

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"iter"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
	"golang.org/x/tools/go/types/typeutil"

	"krum/internal/gocmd"
)

// code is the program as instructions, which show how values move. It has a
// body for each function of the owned and the consulted packages.
type code struct {
	*graph
	prog  *ssa.Program
	funcs []*ssa.Function
	inits []*ssa.Function // one for each package, which runs its initialisers

	globals  []*ssa.Global
	uses     map[ssa.Value][]ssa.Instruction // of each global and function
	callers  map[*ssa.Function][]ssa.CallInstruction
	dynamic  []ssa.CallInstruction
	fields   map[*types.Var][]ssa.Value // the selections of each field
	holders  typeutil.Map               // type → []ssa.Value: the containers that are read
	unboxed  map[box][]ssa.Value        // what is taken out of each kind of box
	typeArgs []types.Type               // generic code can call their methods
	made     typeutil.Map               // the signatures of the funcs that foreign code returns → who does

	phases
	wanted   map[*gocmd.Package]bool // the dependencies to consult next
	relevant map[*node]bool          // what some job might reach
	cached   map[ssa.Instruction]bool
	onceOnly map[*ssa.Function]*guard
	sources  map[*ssa.Function]token.Pos
}

func newCode(g *graph, checked []*pkg, imports []*types.Package) *code {
	c := &code{
		graph: g, prog: ssa.NewProgram(g.fset, 0),
		uses: map[ssa.Value][]ssa.Instruction{}, callers: map[*ssa.Function][]ssa.CallInstruction{}, fields: map[*types.Var][]ssa.Value{},
		unboxed: map[box][]ssa.Value{}, wanted: map[*gocmd.Package]bool{}, cached: map[ssa.Instruction]bool{}, onceOnly: map[*ssa.Function]*guard{}, sources: map[*ssa.Function]token.Pos{},
	}
	for _, k := range checked {
		c.prog.CreatePackage(k.types, k.syntax, k.info, true)
	}
	for _, imported := range imports {
		c.prog.CreatePackage(imported, nil, nil, true)
	}
	return c
}

func instructions(fn *ssa.Function) iter.Seq[ssa.Instruction] {
	return func(yield func(ssa.Instruction) bool) {
		for _, block := range fn.Blocks {
			for _, in := range block.Instrs {
				if !yield(in) {
					return
				}
			}
		}
	}
}

// generic returns the function whose body an instance runs.
func generic(fn *ssa.Function) *ssa.Function { return cmp.Or(fn.Origin(), fn) }

// callee returns the function that a call names, or nil.
func callee(call ssa.CallInstruction) *ssa.Function {
	if fn := call.Common().StaticCallee(); fn != nil {
		return generic(fn)
	}
	return nil
}

// declared returns the declaration of the function or interface method that a call names, or nil.
func declared(call ssa.CallInstruction) *types.Func {
	if fn := callee(call); fn != nil {
		object, _ := fn.Object().(*types.Func)
		return object
	}
	return call.Common().Method
}

// nameOfFunc spells a function as "os.ReadFile" or "sync.Once.Do".
func nameOfFunc(fn *types.Func) string {
	switch {
	case fn == nil:
		return ""
	case fn.Signature().Recv() != nil:
		return nameOf(fn.Signature().Recv().Type()) + "." + fn.Name()
	}
	return fn.Pkg().Path() + "." + fn.Name()
}

func nameOfCall(call ssa.CallInstruction) string { return nameOfFunc(declared(call)) }

// hasBody reports whether the analysis can see what a function does.
func hasBody(fn *ssa.Function) bool { return fn != nil && fn.Blocks != nil && !isC(fn.Name()) }

func isC(name string) bool {
	return strings.HasPrefix(name, "_Cfunc_") || strings.HasPrefix(name, "_C2func_")
}

func (c *code) isStandard(p *types.Package) bool {
	return p == nil || c.byPath[p.Path()] != nil && c.byPath[p.Path()].Standard
}

func referrers(v ssa.Value) []ssa.Instruction {
	if list := v.Referrers(); list != nil {
		return *list
	}
	return nil
}

func (c *code) usesOf(v ssa.Value) []ssa.Instruction {
	if v.Referrers() == nil {
		return c.uses[v]
	}
	if fn, ok := v.(*ssa.Function); ok {
		return c.uses[fn]
	}
	return referrers(v)
}

// owner returns the node that an instruction is part of, or nil in a dependency.
func (c *code) owner(in ssa.Instruction) *node {
	fn := in.Parent()
	if fn.Synthetic != "package initializer" {
		return c.nodeOf(fn)
	}
	if store, ok := in.(*ssa.Store); ok {
		if g, ok := store.Addr.(*ssa.Global); ok {
			return c.byObject[g.Object()]
		}
	}
	if n := c.nodeAt(in.Pos()); n != nil && in.Pos().IsValid() {
		for n.parent != nil {
			n = n.parent
		}
		return n
	}
	if call, ok := in.(*ssa.Call); ok && callee(call) != nil && strings.HasPrefix(callee(call).Name(), "init#") {
		return c.nodeOf(callee(call))
	}
	if v, ok := in.(ssa.Value); ok {
		for _, user := range referrers(v) {
			if _, loops := user.(*ssa.Phi); !loops {
				return c.owner(user)
			}
		}
	}
	return nil
}

func (c *code) nodeOf(fn *ssa.Function) *node {
	if fn.Syntax() != nil {
		return c.nodeAt(fn.Syntax().Pos())
	}
	if object, ok := fn.Object().(*types.Func); ok {
		return c.byObject[object.Origin()]
	}
	return nil
}

// at says where an instruction is, for a message.
func (c *code) at(in ssa.Instruction) string {
	return c.where(cmp.Or(in.Pos(), in.Parent().Pos()))
}

// survey finds every function, and indexes their instructions.
func (c *code) survey(checked []*pkg) {
	known := map[*ssa.Function]bool{}
	add := func(fn *ssa.Function) {
		if hasBody(fn) && !known[fn] {
			known[fn], c.funcs = true, append(c.funcs, fn)
		}
	}
	for _, k := range checked {
		c.inits = append(c.inits, c.prog.Package(k.types).Func("init"))
		add(c.inits[len(c.inits)-1])
		for _, file := range k.syntax {
			for _, decl := range file.Decls {
				if decl, ok := decl.(*ast.FuncDecl); ok {
					add(c.prog.FuncValue(k.info.Defs[decl.Name].(*types.Func)))
				}
			}
		}
		for _, instance := range k.info.Instances {
			c.typeArgs = slices.AppendSeq(c.typeArgs, instance.TypeArgs.Types())
		}
	}
	var operands []*ssa.Value
	for done := 0; done != len(c.funcs); done++ { // which grows meanwhile
		for in := range instructions(c.funcs[done]) {
			operands = in.Operands(operands[:0])
			for _, op := range operands {
				switch v := (*op).(type) {
				case *ssa.Global:
					if c.uses[v] == nil && v.Object() != nil {
						c.globals = append(c.globals, v)
					}
					c.uses[v] = append(c.uses[v], in)
				case *ssa.Function:
					add(generic(v))
					c.uses[generic(v)] = append(c.uses[generic(v)], in)
				}
			}
			c.note(in)
		}
	}
}

func (c *code) note(in ssa.Instruction) {
	holds := func(v ssa.Value) {
		list, _ := c.holders.At(v.Type().Underlying()).([]ssa.Value)
		c.holders.Set(v.Type().Underlying(), append(list, v))
	}
	if b, values := unboxedBy(in); b != noBox {
		c.unboxed[b] = append(c.unboxed[b], values...)
	}
	switch in := in.(type) {
	case ssa.CallInstruction:
		fn := callee(in)
		if _, builtin := in.Common().Value.(*ssa.Builtin); fn == nil && !builtin {
			c.dynamic = append(c.dynamic, in)
		} else if fn != nil {
			c.callers[fn] = append(c.callers[fn], in)
		}
		if results := in.Common().Signature().Results(); fn != nil && !hasBody(fn) && results.Len() > 0 {
			if sig, ok := results.At(0).Type().Underlying().(*types.Signature); ok {
				makers, _ := c.made.At(sig).([]*types.Func)
				c.made.Set(sig, append(makers, declared(in)))
			}
		}
	case *ssa.MakeInterface:
		if n := c.owner(in); n != nil {
			c.expose(n, in.X.Type())
		}
	case *ssa.FieldAddr:
		c.fields[fieldOf(in.X, in.Field)] = append(c.fields[fieldOf(in.X, in.Field)], in)
	case *ssa.Field:
		c.fields[fieldOf(in.X, in.Field)] = append(c.fields[fieldOf(in.X, in.Field)], in)
	case *ssa.IndexAddr:
		holds(in.X)
	case *ssa.Lookup:
		holds(in.X)
	case *ssa.Range:
		holds(in.X)
	case *ssa.UnOp:
		switch in.X.(type) {
		case *ssa.FieldAddr, *ssa.IndexAddr, *ssa.Global:
		default:
			if (in.Op == token.MUL || in.Op == token.ARROW) && shares(in.Type()) {
				holds(in.X)
			}
		}
	}
}

// fieldOf returns field i of the struct that x is or points to. It is nil in
// generic code whose struct is a type parameter.
func fieldOf(x ssa.Value, i int) *types.Var {
	t := x.Type().Underlying()
	if p, ok := t.(*types.Pointer); ok {
		t = p.Elem().Underlying()
	}
	if s, ok := t.(*types.Struct); ok {
		return s.Field(i).Origin()
	}
	return nil
}

// consult asks for a dependency's source, and reports whether it can be had.
func (c *code) consult(p *types.Package) bool {
	if p == nil {
		return false
	}
	l := c.byPath[p.Path()]
	if l == nil || !isUsers(l) || usesCgo(l) || c.isOwned(l) || c.consulted[l] {
		return false
	}
	c.wanted[l] = true
	return true
}
