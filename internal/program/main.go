package program

import (
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"go/version"
	"os"
	"path"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"golang.org/x/mod/modfile"
)

// FileList is the path that the toolchain gives a package named by its files.
const FileList = "command-line-arguments"

// Build returns the executable's build information, which is empty if it has none.
var Build = sync.OnceValue(func() *debug.BuildInfo {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info
	}
	return &debug.BuildInfo{Path: FileList}
})

// MainPath is the import path of package main. It is the same under
// "go run ." and "go run main.go". A lone script, which shares its directory
// with other programs, has its file name added.
func MainPath() string { return mainPath("") }

var script struct {
	sync.Mutex
	path string
}

// mainPath takes one of main's source files, if the caller knows any.
func mainPath(file string) string {
	if p := Build().Path; p != FileList {
		return p
	}
	script.Lock()
	defer script.Unlock()
	if script.path == "" {
		if !strings.HasSuffix(file, ".go") {
			file = MainFile()
		}
		if file == "" {
			return FileList
		}
		script.path = ScriptPath(file)
	}
	return script.path
}

// ScriptPath is MainPath for a program that was named by its files, given one of them.
func ScriptPath(file string) string {
	file, _ = filepath.Abs(file) // -trimpath leaves "./main.go"
	dir, base := filepath.Split(file)
	root, module := Module(dir)
	if root == "" {
		return path.Join(FileList, base)
	}
	rel, _ := filepath.Rel(root, dir)
	pkg := path.Join(module, filepath.ToSlash(rel))
	if isLone(dir, base) {
		return path.Join(pkg, base)
	}
	return pkg
}

// isLone reports whether a file is not simply part of its directory's one program.
func isLone(dir, base string) bool {
	pkg, err := build.ImportDir(dir, 0)
	files := slices.Concat(pkg.GoFiles, pkg.CgoFiles)
	if err != nil || !slices.Contains(files, base) {
		return true
	}
	return len(slices.DeleteFunc(files, func(name string) bool { return !DeclaresMain(filepath.Join(dir, name)) })) > 1
}

// DeclaresMain reports whether a Go file has a func main.
func DeclaresMain(file string) bool {
	f, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.SkipObjectResolution)
	return err == nil && slices.ContainsFunc(f.Decls, func(d ast.Decl) bool {
		fn, ok := d.(*ast.FuncDecl)
		return ok && fn.Recv == nil && fn.Name.Name == "main"
	})
}

// Language returns the language version of the module that holds dir, or "".
func Language(dir string) string {
	file := FindAbove(dir, "go.mod")
	data, _ := os.ReadFile(file)
	if mod, err := modfile.ParseLax(file, data, nil); err == nil && mod.Go != nil {
		return version.Lang("go" + mod.Go.Version)
	}
	return ""
}

// Module returns the directory and path of the module that holds dir, or two
// empty strings.
func Module(dir string) (root, module string) {
	file := FindAbove(dir, "go.mod")
	data, err := os.ReadFile(file)
	if err != nil {
		return "", ""
	}
	return filepath.Dir(file), modfile.ModulePath(data)
}

// FindAbove returns the nearest file of that name at or above dir, or "".
func FindAbove(dir, name string) string {
	for dir = filepath.Clean(dir); ; dir = filepath.Dir(dir) {
		file := filepath.Join(dir, name)
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			return file
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

// IsTemporary reports whether an executable lies where "go run" puts them.
func IsTemporary(exe string) bool {
	return strings.Contains(exe, "go-build") || strings.HasSuffix(filepath.Dir(exe), "-d")
}
