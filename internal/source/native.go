package source

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"krum/internal/filehash"
	"krum/internal/gocmd"
	"krum/internal/index"
	"krum/internal/lazy"
)

// This file covers what is not Go: directives, embedded files, C and assembly,
// and the values that the linker sets.

func directivesIn(docs ...*ast.CommentGroup) (found []ast.Directive) {
	for _, doc := range docs {
		if doc == nil {
			continue
		}
		for _, c := range doc.List {
			if d, ok := ast.ParseDirective(c.Slash, c.Text); ok && d.Tool == "go" && d.Name != "generate" && d.Name != "fix" {
				found = append(found, d)
			}
		}
	}
	return found
}

func (n *node) sayDirectives(docs ...*ast.CommentGroup) {
	for _, d := range directivesIn(docs...) {
		n.say("go:%s %s", d.Name, d.Args)
	}
}

func (g *graph) sayEmbedded(n *node, docs ...*ast.CommentGroup) {
	for _, d := range directivesIn(docs...) {
		if d.Name != "embed" {
			continue
		}
		patterns, _ := d.ParseArgs() // The compiler has accepted them.
		for _, file := range n.pkg.embedded() {
			if slices.ContainsFunc(patterns, func(p ast.DirectiveArg) bool { return embeds(p.Arg, file) }) {
				n.say("%+q %s", file, g.Files[n.pkg.file(file)].Snapshot.Digest)
			}
		}
	}
}

func embeds(pattern, file string) bool {
	for ; file != "."; file = path.Dir(file) {
		if ok, _ := path.Match(strings.TrimPrefix(pattern, "all:"), file); ok {
			return true
		}
	}
	return false
}

// directives follows those that can stand anywhere in a file.
func (g *graph) directives(k *pkg) {
	for _, file := range k.syntax {
		if g.isGlue(k, file) {
			continue
		}
		for _, d := range directivesIn(file.Comments...) {
			names := strings.Fields(d.Args)
			if d.Name != "linkname" || len(names) != 2 || g.byName[k.path+"."+names[0]] == nil {
				continue
			}
			n := g.byName[k.path+"."+names[0]]
			n.say("linkname %s", names[1])
			if target := g.symbol(names[1]); target != nil {
				n.link(target)
				target.link(n)
			} else if dot := strings.LastIndexByte(names[1], '.'); dot > 0 && g.byPath[names[1][:dot]] != nil {
				n.link(g.foreign(names[1][:dot]))
			}
		}
	}
}

// symbol returns the owned declaration that the linker knows by a name, or nil.
func (g *graph) symbol(name string) *node {
	if rest, ok := strings.CutPrefix(name, "main."); ok {
		name = g.main.path + "." + rest
	}
	return g.byName[strings.NewReplacer("(*", "", ")", "", "%2e", ".").Replace(name)]
}

// linkerValues adds what -X sets to the hashes of the variables.
func (g *graph) linkerValues() {
	values := g.cfg.linkerValues()
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if n := g.symbol(name); n != nil {
			n.say("-X %+q", values[name])
			continue
		}
		for _, user := range g.dependents(name[:max(0, strings.LastIndexByte(name, '.'))]) {
			user.say("-X %s %+q", name, values[name])
		}
	}
}

func (cfg Config) linkerValues() map[string]string {
	flags := cfg.Ldflags
	if !strings.HasPrefix(strings.TrimSpace(flags), "-") {
		_, flags, _ = strings.Cut(flags, "=") // after a pattern of packages
	}
	values := map[string]string{}
	fields := gocmd.Split(flags)
	for i, field := range fields {
		flag, setting, joined := strings.Cut(field, "=")
		if flag != "-X" && flag != "--X" {
			continue
		}
		if !joined && i+1 < len(fields) {
			setting = fields[i+1]
		}
		name, value, _ := strings.Cut(setting, "=")
		values[name] = value
	}
	return values
}

// dependents returns the nodes of the foreign packages that are, or import, the given one.
func (g *graph) dependents(importPath string) []*node {
	var found []*node
	for path, n := range g.packages {
		if path == importPath || g.closure(g.byPath[path], isUsers)[g.byPath[importPath]] {
			found = append(found, n)
		}
	}
	return found
}

// native returns the node for all of a package's C and assembly.
func (g *graph) native(k *pkg) *node {
	if g.natives[k] == nil {
		g.natives[k] = g.add("the C or assembly of "+k.path, index.Data)
		g.natives[k].say("native")
	}
	return g.natives[k]
}

var (
	include        = lazy.New(`(?m)^\s*#\s*(?:include|import|embed)\s*(["<])([^">\n]+)`)
	readsInC       = lazy.New(`\b(fopen|open|openat|ifstream|getenv|popen|system|connect|dlopen)\s*\(`)
	assemblySymbol = lazy.New(`([\pL\pN_∕.]*)·([\pL\pN_]+)`)
)

func (g *graph) describeNative(k *pkg) {
	if len(k.nativeFiles())+len(k.CgoFiles) == 0 {
		return
	}
	n := g.native(k)
	texts := map[string]string{}
	for _, name := range k.nativeFiles() {
		texts[name] = string(g.Files[k.file(name)].Data)
		n.say("%+q %s", name, g.Files[k.file(name)].Snapshot.Digest)
	}
	var preambles []string
	for _, name := range k.CgoFiles {
		texts[name] = g.preamble(n, k, name)
		preambles = append(preambles, filehash.Bytes([]byte(texts[name])))
	}
	slices.Sort(preambles)
	n.say("%s", preambles)

	for _, name := range k.SFiles {
		for _, m := range assemblySymbol().FindAllStringSubmatch(texts[name], -1) {
			if target := g.symbol(cmp.Or(strings.ReplaceAll(m[1], "∕", "/"), k.path) + "." + m[2]); target != nil {
				n.link(target)
			}
		}
	}
	// C has one namespace, so any package's can call any other's.
	for _, other := range g.owned {
		if len(k.CgoFiles) > 0 && len(other.CgoFiles) > 0 || len(other.SysoFiles) > 0 {
			n.link(g.native(other))
		}
	}
	unseen := func(what, file string) {
		at := path.Join(path.Base(k.path), file)
		n.Reads = append(n.Reads, index.Read{Kind: index.Unseen, Name: what + ", whose changes the go command does not notice", At: at, In: k.path + ".C"})
	}
	for name, text := range texts {
		if call := readsInC().FindStringSubmatch(text); call != nil {
			at := path.Join(path.Base(k.path), name)
			n.Reads = append(n.Reads, index.Read{Kind: index.Unseen, Name: "what C's " + call[1] + " reads", At: at, In: k.path + ".C"})
		}
		for _, m := range include().FindAllStringSubmatch(text, -1) {
			if k.isOutside(m[2]) {
				unseen("the header "+m[2], name)
			}
		}
	}
	for _, flag := range k.CgoLDFLAGS {
		if file := strings.TrimPrefix(flag, "-L"); !strings.HasPrefix(file, "-") && !isSystem(file) && exists(k.file(file)) {
			unseen("a library in "+filepath.Base(file), k.CgoFiles[0])
		}
	}
}

// preamble returns the C in a Go file, and links n to the functions that the file exports.
func (g *graph) preamble(n *node, k *pkg, name string) (text string) {
	file, err := parser.ParseFile(token.NewFileSet(), name, g.Files[k.file(name)].Data, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		panic(err) // Its translation has been parsed.
	}
	for _, decl := range file.Decls {
		if group, ok := decl.(*ast.GenDecl); ok && group.Tok == token.IMPORT {
			for _, spec := range group.Specs {
				if spec := spec.(*ast.ImportSpec); spec.Path.Value == strconv.Quote("C") {
					for _, c := range cmp.Or(spec.Doc, group.Doc, new(ast.CommentGroup)).List {
						text += c.Text[2:] + "\n"
					}
				}
			}
		}
	}
	for _, group := range file.Comments {
		for _, c := range group.List {
			if exported, ok := strings.CutPrefix(c.Text, "//export "); ok {
				n.link(g.byName[k.path+"."+strings.TrimSpace(exported)])
			}
		}
	}
	return text
}

// isOutside reports whether an included file is the user's own, and not one of the package's.
func (k *pkg) isOutside(header string) bool {
	if slices.Contains(k.nativeFiles(), path.Clean(header)) {
		return false
	}
	if filepath.IsAbs(header) {
		return !isSystem(header)
	}
	dirs := []string{k.Dir}
	for _, flag := range slices.Concat(k.CgoCFLAGS, k.CgoCPPFLAGS, k.CgoCXXFLAGS) {
		for _, option := range []string{"-I", "-isystem", "-iquote"} {
			flag = strings.TrimPrefix(flag, option)
		}
		if flag != "" && !isSystem(flag) {
			dirs = append(dirs, k.file(flag))
		}
	}
	return slices.ContainsFunc(dirs, func(dir string) bool { return exists(filepath.Join(dir, header)) })
}

func isSystem(file string) bool {
	return strings.HasPrefix(file, "/usr/") || strings.HasPrefix(file, "/lib")
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

// isLinked reports whether -X sets a variable.
func (g *graph) isLinked(n *node) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(g.cfg.linkerValues())), func(name string) bool { return g.symbol(name) == n })
}
