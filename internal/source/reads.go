package source

import (
	"cmp"
	"fmt"
	"go/token"
	"go/types"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"krum/internal/index"
	"krum/internal/lazy"
)

// A reader is a function that reads what one of its arguments names.
type reader struct {
	name lazy.Regexp
	arg  int
	kind index.ReadKind
}

var readers = []reader{
	{lazy.OneOf(`os\.(Open|OpenFile|ReadFile|Symlink|DirFS|OpenRoot|OpenInRoot)`, `io/ioutil\.Read(File|Dir)`, `path/filepath\.Walk(Dir)?`,
		`archive/zip\.OpenReader`, `plugin\.Open`, `debug/\w+\.Open`, `(text|html)/template\.Parse(Files|Glob)`), 0, index.File},
	{lazy.OneOf(`(text|html)/template\.Template\.Parse(Files|Glob)`, `go/parser\.Parse(Dir|File)`, `krum\.Input`), 1, index.File},
	{lazy.OneOf(`os\.ReadDir`, `path/filepath\.Glob`), 0, index.Listing},
	{lazy.OneOf(`os\.Stat`), 0, index.Stat},
	{lazy.OneOf(`os\.(Lstat|Readlink)`, `path/filepath\.EvalSymlinks`), 0, index.Link},
	{lazy.OneOf(`os\.(Getenv|LookupEnv)`), 0, index.Env},
}

// unseen are the reads that not even a traced build can follow.
var unseen = []struct {
	name lazy.Regexp
	what string
}{
	{subprocess, index.Subprocess},
	{lazy.OneOf(`krum\.Store\.(Collect|Stream|Folders?|Done|Attempts|List|Sweep)`), "the results of other jobs"},
	{lazy.OneOf(`(net|net/rpc|net/smtp|crypto/tls)\.(\w+\.)?(Dial|Listen|Lookup)\w*`,
		`net/http\.(Client\.)?(Get|Post|PostForm|Head|Do)`, `net/http\.\w+\.RoundTrip`), "the network"},
	{lazy.OneOf(`database/sql\.(DB|Tx|Conn|Stmt)\.Query\w*`), "a database"},
	{lazy.OneOf(`(flag|github\.com/spf13/pflag)\.(Arg|Args|NArg|NFlag|Lookup|Visit|VisitAll)`, `os\.Args`), "the command line"},
	{lazy.OneOf(`fmt\.Scan\w*`, `os\.Stdin`), "standard input"},
	{lazy.OneOf(`expvar\.(\w+\.)?(Value|Get|String|Do)`), "a value from expvar"},
	{lazy.OneOf(`context\.Context\.Value`), "a value from the context"},
	{lazy.OneOf(`os\.Environ`, `(syscall|golang\.org/x/sys/\w+)\.(Getenv|Environ)`), "the whole environment"},
	{lazy.OneOf(`(syscall|golang\.org/x/sys/\w+)\.(Open|L?[Ss]tat|Fstatat|Readlink|L?[Gg]etxattr)(at2?|x)?`, `os\.NewFile`), "a file opened by a system call"},
	{lazy.OneOf(`io/fs\.FileInfo\.(ModTime|Sys)`), "a file's time or owner"},
	{lazy.OneOf(`os\.(Root\.)?Link`), "a file behind a hard link"},
	{lazy.OneOf(`os\.Root\.Readlink`, `io/fs\.(ReadLinkFS\.)?ReadLink`), linkTarget},
}

const linkTarget = "where a symbolic link leads"

var (
	subprocess = lazy.OneOf(`os/exec\.Command(Context)?`, `os\.StartProcess`, `syscall\.(Exec|ForkExec)`)
	// A dependency is taken to read a path, unless the function's name says that it writes.
	pathParameter = lazy.New(`(?i)^(file|dir|path|fname|filename|filepath)s?$|(file|path|dir)(name)?s?$`)
	looksLikePath = lazy.New(`^[\pL\pN_./ \\:~-]*(\pL[\pL\pN_-]*[/\\]|\.\pL)[\pL\pN_./ \\-]*$`)
	writerName    = lazy.New(`Save|Write|Create|Export|Dump|Store|Output`)
)

// site names a line as the runtime can: by the base of its file.
func (c *code) site(pos token.Pos) string {
	at := c.fset.Position(pos)
	return fmt.Sprint(filepath.Base(at.Filename), ":", at.Line)
}

// findReads finds where owned code takes values from outside the program.
func (c *code) findReads() {
	var operands []*ssa.Value
	for _, fn := range c.funcs {
		for in := range instructions(fn) {
			call, isCall := in.(ssa.CallInstruction)
			if isCall && !hasBody(callee(call)) && c.owner(in) != nil {
				c.readsOf(call)
			}
			if v, ok := in.(*ssa.Alloc); ok && nameOf(v.Type()) == "os/exec.Cmd" { // which no call of Command made
				c.addRead(v, nil, index.Unseen, index.Subprocess)
			}
			operands = in.Operands(operands[:0])
			for _, op := range operands {
				switch v := (*op).(type) {
				case *ssa.Global:
					c.noteUnseen(in, v.String())
				case *ssa.Function: // which may be called anywhere, with any name
					if object, ok := v.Object().(*types.Func); ok && !hasBody(generic(v)) && (!isCall || call.Common().Value != v) {
						c.noteUnseen(in, nameOfFunc(object))
						if r := readerNamed(nameOfFunc(object)); r != nil {
							c.noteRead(in, r.kind, name{})
						}
					}
				}
			}
		}
	}
}

func readerNamed(function string) *reader {
	if i := slices.IndexFunc(readers, func(r reader) bool { return r.name.MatchString(function) }); i >= 0 {
		return &readers[i]
	}
	return nil
}

func (c *code) readsOf(call ssa.CallInstruction) {
	fn, args := declared(call), arguments(call)
	if fn == nil || fn.Pkg() == nil {
		return
	}
	function := nameOfFunc(fn)
	switch r := readerNamed(function); {
	case function == "os.OpenFile" && writesOnly(args[1]):
		c.writes[c.site(call.Pos())] = true
	case r != nil:
		for _, n := range c.namesOf(args[r.arg], call) {
			kind := r.kind
			if dir := path.Dir(n.text); strings.HasSuffix(function, "Glob") && n.exact {
				n.text, n.exact = dir, !strings.ContainsAny(dir, "*?[")
			}
			if function == "path/filepath.EvalSymlinks" { // It follows links that no name in the source shows.
				n.exact = false
			} else if function == "os.Readlink" && !n.exact { // A traced build does not hear of it.
				c.addRead(call, n.holder, index.Unseen, linkTarget)
				continue
			}
			// A call of Input needs no help, unless it is made for the sake of other jobs.
			if function == "krum.Input" {
				if n.declared = false; !n.exact || c.when(call, call) == index.InJob {
					continue
				}
			}
			c.noteRead(call, kind, n)
		}
	case strings.HasSuffix(function, ".Chdir") && c.isStandard(fn.Pkg()) && c.when(call, call) != index.Early:
		c.noteRead(call, index.File, name{}) // No relative name means what it seems to any more.
	case function == "io/fs.DirEntry.Info":
		c.addRead(call, nil, index.Sizes, "")
	case function == "os.ExpandEnv":
		for _, n := range c.namesOf(args[0], call) {
			os.Expand(n.text, func(variable string) string {
				c.noteRead(call, index.Env, name{text: variable, exact: true, holder: n.holder})
				return ""
			})
			if !n.exact {
				c.noteRead(call, index.Env, n)
			}
		}
	case subprocess.MatchString(function) && slices.ContainsFunc(args, func(arg ssa.Value) bool { return c.hasInput(arg, call) }):
	case function == "os.Environ" && calls(call.Parent(), subprocess):
	case isC(fn.Name()) && readsInC.MatchString(" "+strings.TrimPrefix(fn.Name(), "_Cfunc_")+"("):
		c.addRead(call, nil, index.Unseen, "what C reads")
	case c.noteUnseen(call, function):
	case !c.isStandard(fn.Pkg()) && c.pkgs[fn.Pkg()] == nil && !IsLibrary(fn.Pkg().Path()):
		c.handedPaths(call, fn)
	}
}

// handedPaths watches the paths that owned code gives a dependency.
func (c *code) handedPaths(call ssa.CallInstruction, fn *types.Func) {
	if writerName.MatchString(fn.Name()) || isLogPackage(fn.Pkg()) || isFlagPackage(fn.Pkg()) {
		return
	}
	args, params := arguments(call), fn.Signature().Params()
	for i, arg := range args[max(0, len(args)-params.Len()):] {
		if t := arg.Type().Underlying().String(); t != "string" && t != "[]string" {
			continue
		}
		isPath := pathParameter.MatchString(params.At(i).Name())
		for _, n := range c.namesOf(arg, call) {
			if n.exact && n.text != "" && (isPath || looksLikePath.MatchString(n.text)) || !n.exact && isPath {
				c.noteRead(call, index.Handed, n)
			}
		}
	}
}

func calls(fn *ssa.Function, names lazy.Regexp) bool {
	for in := range instructions(fn) {
		if call, ok := in.(ssa.CallInstruction); ok && names.MatchString(nameOfCall(call)) {
			return true
		}
	}
	return false
}

func (c *code) hasInput(arg ssa.Value, call ssa.CallInstruction) bool {
	return slices.ContainsFunc(c.namesOf(arg, call), func(n name) bool { return n.declared })
}

func writesOnly(flag ssa.Value) bool {
	const accessMode, writeOnly = 3, 1 // on every system
	constant, ok := flag.(*ssa.Const)
	return ok && constant.Int64()&accessMode == writeOnly
}

func (c *code) noteUnseen(in ssa.Instruction, function string) bool {
	for _, u := range unseen {
		if u.name.MatchString(function) {
			c.addRead(in, nil, index.Unseen, u.what)
			return true
		}
	}
	return false
}

func (c *code) noteRead(in ssa.Instruction, kind index.ReadKind, n name) {
	switch {
	case n.declared:
	case n.exact:
		c.addRead(in, n.holder, kind, n.text)
	case kind == index.Env:
		c.addRead(in, n.holder, index.ComputedEnv, "")
	default:
		c.addRead(in, n.holder, index.ComputedFile, n.text)
	}
}

// addRead gives a read to the node that chose its name, so that a helper's
// callers do not depend on each other's files.
func (c *code) addRead(in, holder ssa.Instruction, kind index.ReadKind, what string) {
	by, holder := c.owner(in), cmp.Or(holder, in)
	if n := cmp.Or(c.owner(holder), by); by != nil {
		n.Reads = append(n.Reads, index.Read{Kind: kind, When: c.when(in, holder), Name: what, At: c.at(in), In: by.Name})
	}
}

func (c *code) when(read, holder ssa.Instruction) index.When {
	switch {
	case len(c.initialisers(holder)) > 0 && len(c.initialisers(read)) > 0:
		return index.Early
	case c.cached[holder] || c.cached[read]:
		return index.Cached
	}
	return index.InJob
}
