package source

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	goversion "go/version"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"krum/internal/index"
)

// A hasher spells out a declaration's meaning, and links it to what it mentions.
// Comments, layout, positions and the names of local variables are left out.
//
// The text is part of every key. Changing it costs users their results.
type hasher struct {
	*graph
	n      *node
	info   *types.Info
	locals map[token.Pos]int
}

func (g *graph) hash(n *node) {
	if n.syntax == nil {
		return
	}
	h := hasher{g, n, n.pkg.info, map[token.Pos]int{}}
	n.say("%s", cmp.Or(goversion.Lang(h.info.FileVersions[n.file]), n.pkg.lang))
	for _, syntax := range n.syntax {
		if h.word("|"); syntax != nil {
			h.walk(syntax)
		}
	}
	if name, ok := n.object.(*types.TypeName); ok && !name.IsAlias() {
		g.methodsOf(name) // A parameter can bring any type.
	}
}

func (h *hasher) word(s string) { h.n.text = append(append(h.n.text, s...), ' ') }

// has says which of a node's optional parts are there.
func (h *hasher) has(parts ...bool) {
	for _, there := range parts {
		h.word(strconv.FormatBool(there)[:1])
	}
}

func (h *hasher) walk(root ast.Node) { ast.Inspect(root, h.visit) }

func (h *hasher) visit(syntax ast.Node) bool {
	switch s := syntax.(type) {
	case nil:
		h.word(")")
		return false
	case *ast.CommentGroup, *ast.EmptyStmt:
		return false
	case *ast.ParenExpr:
		h.walk(s.X)
		return false
	case *ast.FieldList:
		if len(s.List) == 0 {
			return false
		}
	case *ast.Ident:
		h.ident(s)
		return false
	case *ast.BasicLit:
		h.word(s.Kind.String() + ":" + literalText(s))
		return false
	case *ast.SelectorExpr:
		if id, ok := s.X.(*ast.Ident); ok {
			if _, qualified := h.info.Uses[id].(*types.PkgName); qualified {
				h.ident(s.Sel)
				return false
			}
		}
	case *ast.CallExpr:
		// What an init function hands to a flag is nothing to the other variables that it sets.
		if fn := typeutil.StaticCallee(h.info, s); h.n.Kind == index.Init && fn != nil && isFlagPackage(fn.Pkg()) {
			return false
		}
	case *ast.FuncLit:
		if inner := h.literals[s]; inner != nil && inner != h.n && inner.apart {
			h.word(inner.Name + " " + h.typeText(h.n, h.info.TypeOf(s)))
			h.n.link(inner)
			return false
		}
	}
	h.word(reflect.TypeOf(syntax).Elem().Name())
	h.details(syntax)
	return true
}

// details writes what a node holds beside its children, and what tells its children apart.
func (h *hasher) details(syntax ast.Node) {
	switch s := syntax.(type) {
	case *ast.BinaryExpr:
		h.word(s.Op.String())
	case *ast.UnaryExpr:
		h.word(s.Op.String())
	case *ast.AssignStmt:
		h.word(s.Tok.String() + strconv.Itoa(len(s.Lhs)))
	case *ast.IncDecStmt:
		h.word(s.Tok.String())
	case *ast.BranchStmt:
		h.word(s.Tok.String())
	case *ast.GenDecl:
		h.word(s.Tok.String())
	case *ast.RangeStmt:
		h.word(s.Tok.String())
		h.has(s.Key != nil, s.Value != nil)
	case *ast.CallExpr:
		h.has(s.Ellipsis.IsValid())
	case *ast.SliceExpr:
		h.has(s.Low != nil, s.High != nil, s.Max != nil)
	case *ast.CompositeLit:
		h.has(s.Type != nil)
	case *ast.ChanType:
		h.has(s.Dir&ast.SEND != 0, s.Dir&ast.RECV != 0)
	case *ast.ForStmt:
		h.has(s.Init != nil, s.Cond != nil, s.Post != nil)
	case *ast.CommClause:
		h.has(s.Comm != nil)
	case *ast.FuncType:
		h.has(s.TypeParams.NumFields() > 0, s.Params.NumFields() > 0, s.Results.NumFields() > 0)
	case *ast.Field:
		h.word(strconv.Itoa(len(s.Names)))
	case *ast.ValueSpec:
		h.word(strconv.Itoa(len(s.Names)))
		h.has(s.Type != nil)
	case *ast.TypeSpec:
		h.has(s.Assign.IsValid())
	}
}

// literalText gives one spelling to the literals that gofmt may rewrite.
func literalText(lit *ast.BasicLit) string {
	switch lit.Kind {
	case token.STRING:
		return strconv.QuoteToASCII(constant.StringVal(constant.MakeFromLiteral(lit.Value, lit.Kind, 0)))
	case token.CHAR:
		return lit.Value
	case token.IMAG:
		return constant.MakeFromLiteral(lit.Value, lit.Kind, 0).ExactString()
	}
	return strings.ToLower(strings.ReplaceAll(lit.Value, "_", ""))
}

func (h *hasher) ident(id *ast.Ident) {
	obj := h.info.Uses[id]
	if obj == nil {
		obj = h.info.Defs[id]
	}
	if instance, ok := h.info.Instances[id]; ok && !callsNoMethods(obj) {
		for arg := range instance.TypeArgs.Types() {
			h.expose(h.n, arg)
		}
	}
	switch o := obj.(type) {
	case nil: // the variable of a type switch, or a blank
		if id.Name == "_" {
			h.word("_")
		} else {
			h.local(id.Pos())
		}
		return
	case *types.Func:
		obj = o.Origin()
		if h.byObject[obj] != nil && h.byObject[obj] != h.n {
			h.word(h.typeText(h.n, obj.Type())) // It matters even to a job that never enters the function.
		}
	case *types.Var:
		if o.IsField() {
			h.word("." + o.Name())
			return
		}
	}
	_, isFunc := obj.(*types.Func)
	switch decl := h.byObject[obj]; {
	case decl != nil:
		h.word(decl.Name + "/" + obj.Name())
		h.n.link(decl)
	case obj.Pkg() == nil:
		h.word(obj.Name())
	case h.pkgs[obj.Pkg()] == nil:
		if isFunc && obj.Parent() == nil {
			h.word("." + obj.Name()) // Which of its types declares a method is the package's own affair.
		} else {
			h.word(obj.Pkg().Path() + "." + obj.Name())
			h.n.link(h.foreign(obj.Pkg().Path()))
		}
	case isFunc: // a method of an interface
		h.word("." + obj.Name())
	case h.n.pos <= obj.Pos() && obj.Pos() < h.n.end:
		h.local(obj.Pos())
	default:
		h.outer(obj)
	}
}

// callsNoMethods reports whether a generic function or type is known to do nothing
// with its type arguments' methods.
func callsNoMethods(obj types.Object) bool {
	return obj.Pkg() != nil && slices.Contains([]string{"slices", "maps", "cmp", "iter", "sync", "sync/atomic"}, obj.Pkg().Path())
}

func (h *hasher) local(declared token.Pos) {
	if _, ok := h.locals[declared]; !ok {
		h.locals[declared] = len(h.locals)
	}
	h.word("$" + strconv.Itoa(h.locals[declared]))
}

// outer writes something that the function around a literal or a local type declares.
func (h *hasher) outer(obj types.Object) {
	h.word("^" + obj.Name() + " " + h.typeText(h.n, obj.Type()))
	switch obj := obj.(type) {
	case *types.Const:
		h.word(obj.Val().ExactString())
	case *types.Var:
		if helper := h.literals[h.bound[obj]]; helper != nil && h.n.Kind == index.Literal {
			h.word(helper.Name)
			h.n.link(helper)
		}
	}
}

// typeText spells a type, and links n to the declarations that it names.
func (g *graph) typeText(n *node, t types.Type) string {
	list := func(ts []types.Type) string {
		texts := make([]string, len(ts))
		for i, t := range ts {
			texts[i] = g.typeText(n, t)
		}
		return "(" + strings.Join(texts, ",") + ")"
	}
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		name := nameOf(t)
		if decl := g.byObject[t.Origin().Obj()]; decl != nil {
			n.link(decl)
		} else if from := t.Obj().Pkg(); from != nil && g.pkgs[from] == nil {
			n.link(g.foreign(from.Path()))
		}
		return name + list(slices.Collect(t.TypeArgs().Types()))
	case *types.Basic:
		return types.Typ[t.Kind()].Name()
	case *types.TypeParam:
		return "$" + strconv.Itoa(t.Index())
	case *types.Signature:
		return fmt.Sprint("func", list(parts(t.Params())), t.Variadic(), list(parts(t.Results())))
	case *types.Array:
		return fmt.Sprint("array", t.Len(), list(parts(t)))
	case *types.Chan:
		return fmt.Sprint("chan", int(t.Dir()), list(parts(t)))
	case *types.Struct:
		text := "struct"
		for i := range t.NumFields() {
			text += fmt.Sprintf(" %s %t %+q", t.Field(i).Name(), t.Field(i).Embedded(), t.Tag(i))
		}
		return text + list(parts(t))
	case *types.Interface:
		text := "interface"
		for m := range t.Methods() {
			text += " " + m.Name() + g.typeText(n, m.Type())
		}
		return text + ";"
	default:
		return reflect.TypeOf(t).Elem().Name() + list(parts(t))
	}
}
