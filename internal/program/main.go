package program

import (
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"golang.org/x/mod/modfile"
)

// fileList is the path that the toolchain gives a package named by its files.
const fileList = "command-line-arguments"

// Build returns the executable's build information, which is empty if it has none.
var Build = sync.OnceValue(func() *debug.BuildInfo {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info
	}
	return &debug.BuildInfo{Path: fileList}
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
	if p := Build().Path; p != fileList {
		return p
	}
	script.Lock()
	defer script.Unlock()
	if script.path == "" {
		if !strings.HasSuffix(file, ".go") {
			file = mainFileOnStack()
		}
		if file == "" {
			return fileList
		}
		script.path = scriptPath(file)
	}
	return script.path
}

func mainFileOnStack() string {
	pcs := make([]uintptr, 256)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(0, pcs)])
	for {
		frame, more := frames.Next()
		if strings.HasPrefix(frame.Function, "main.") && strings.HasSuffix(frame.File, ".go") {
			return frame.File
		}
		if !more {
			return ""
		}
	}
}

func scriptPath(file string) string {
	file, _ = filepath.Abs(file) // -trimpath leaves "./main.go"
	dir, base := filepath.Split(file)
	root, module := Module(dir)
	if root == "" {
		return path.Join(fileList, base)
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
	mains := 0
	for _, name := range files {
		f, err := parser.ParseFile(token.NewFileSet(), filepath.Join(dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			continue
		}
		for _, d := range f.Decls {
			if fn, ok := d.(*ast.FuncDecl); ok && fn.Recv == nil && fn.Name.Name == "main" {
				mains++
			}
		}
	}
	return mains > 1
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
