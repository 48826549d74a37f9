package source

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"krum/internal/index"
)

// Probes says where a traced build notes the entry of one package's functions.
type Probes struct {
	Path, Name, Dir string
	Suffix          string // that a new file needs, to be compiled with these
	Main            bool   // the package is the program's main one, or the one under test
	Sites           []Site // in the order of their files and offsets
}

// A Site is the opening of a function's body.
type Site struct {
	File   string
	Clause int // the offset at which the file's package clause ends
	Offset int // just after the brace
	Node   index.ID
}

// A probe takes 16 of the inliner's budget of 80, and a function's cost is about
// the number of its syntax nodes. Above this many, none is inlined anyway.
const mostInlined = 130

// A usage sums up how a function is mentioned.
type usage struct {
	hot         bool // some loop calls it in each turn
	conditional bool // some mention may not lead to a call
}

// placeProbes decides which functions get a probe. It returns a function that
// lists them, once the nodes have their numbers.
//
// A small function goes without if a probe would tell little and cost much. It
// then counts as entered with any caller.
func (c *code) placeProbes(wanted bool) func() []Probes {
	usages := map[*node]*usage{}
	for _, k := range c.owned {
		for _, file := range k.syntax {
			if wanted {
				c.noteUsages(k, file, usages)
			}
		}
	}
	var probed []*node
	for _, n := range c.nodes {
		body := bodyOf(n)
		if !wanted || body == nil || n.pkg.frozen || c.Files[c.fset.File(body.Lbrace).Name()] == nil {
			continue // The syntax of a file that cgo has translated is not the file's own.
		}
		u := usages[n]
		if u != nil && (u.hot || !u.conditional && !isMethod(n)) && size(body) <= mostInlined {
			continue
		}
		n.Probed, probed = true, append(probed, n)
	}
	return func() (all []Probes) {
		for _, k := range c.owned {
			p := Probes{Path: k.path, Name: k.Name, Dir: k.Dir, Suffix: ".go", Main: k == c.main}
			if c.cfg.Test && strings.HasSuffix(k.path, "_test") {
				p.Suffix = "_x_test.go"
			} else if c.cfg.Test && p.Main {
				p.Suffix = "_test.go"
			}
			for _, n := range probed {
				if n.pkg == k {
					p.Sites = append(p.Sites, c.siteOf(n))
				}
			}
			if len(p.Sites) > 0 || p.Main {
				all = append(all, p)
			}
		}
		return all
	}
}

func isMethod(n *node) bool {
	decl, ok := n.syntax[0].(*ast.FuncDecl)
	return ok && decl.Recv != nil
}

func bodyOf(n *node) *ast.BlockStmt {
	if n.Kind != index.Func && n.Kind != index.Literal {
		return nil
	}
	if decl, ok := n.syntax[0].(*ast.FuncDecl); ok {
		return decl.Body
	}
	return n.syntax[0].(*ast.FuncLit).Body
}

func size(body ast.Node) (n int) {
	for range ast.Preorder(body) {
		n++
	}
	return n
}

func (c *code) siteOf(n *node) Site {
	file := c.fset.File(n.pos)
	return Site{file.Name(), file.Offset(n.file.Name.End()), file.Offset(bodyOf(n).Lbrace) + 1, n.id}
}

func (c *code) noteUsages(k *pkg, file *ast.File, usages map[*node]*usage) {
	ast.PreorderStack(file, nil, func(syntax ast.Node, stack []ast.Node) bool {
		id, ok := syntax.(*ast.Ident)
		if !ok {
			return true
		}
		fn, ok := k.info.Uses[id].(*types.Func)
		if !ok || c.byObject[fn.Origin()] == nil {
			return true
		}
		n := c.byObject[fn.Origin()]
		if usages[n] == nil {
			usages[n] = new(usage)
		}
		inLoop, conditional := surroundings(append(stack, id))
		usages[n].hot = usages[n].hot || inLoop
		usages[n].conditional = usages[n].conditional || conditional
		return true
	})
}

// surroundings says of the name at the end of a path whether a loop calls it in
// every turn, and whether its function can be entered without calling it.
func surroundings(path []ast.Node) (inLoop, conditional bool) {
	called := false
	for i, syntax := range slices.Backward(path[:len(path)-1]) {
		inner := path[i+1]
		switch s := syntax.(type) {
		case *ast.SelectorExpr, *ast.IndexExpr, *ast.IndexListExpr, *ast.ParenExpr:
			continue
		case *ast.CallExpr:
			called = called || s.Fun == inner
		case *ast.ForStmt, *ast.RangeStmt:
			inLoop = inLoop || !conditional
		case *ast.IfStmt:
			conditional = conditional || inner == s.Body || inner == s.Else
		case *ast.BinaryExpr:
			conditional = conditional || (s.Op == token.LAND || s.Op == token.LOR) && inner == s.Y
		case *ast.CaseClause, *ast.CommClause, *ast.GenDecl:
			conditional = true
		case *ast.BlockStmt:
			conditional = conditional || slices.ContainsFunc(s.List, func(before ast.Stmt) bool { return before.End() <= inner.Pos() && leaves(before) })
		}
		if !called {
			return false, true
		}
	}
	return inLoop, conditional
}

func leaves(stmt ast.Stmt) bool {
	for n := range ast.Preorder(stmt) {
		switch n.(type) {
		case *ast.ReturnStmt, *ast.BranchStmt:
			return true
		}
	}
	return false
}
