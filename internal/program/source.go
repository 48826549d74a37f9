package program

import (
	"go/build"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// MainFile returns a source file of package main as the compiler named it, or "".
func MainFile() string {
	pcs := make([]uintptr, 256)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(0, pcs)])
	for more := true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); frame.Function == "main.main" {
			return frame.File
		}
	}
	return linked().main
}

type mainFiles struct {
	main    string   // the file of func main
	ordered []string // those with a function of their own, in the order that the compiler had them
	all     []string // and those whose code was inlined
}

// linked walks the executable's code, in which package main comes last.
var linked = sync.OnceValue(func() (files mainFiles) {
	const step = 8 // no function is shorter
	var entry uintptr
	for pc := reflect.ValueOf(splitSymbol).Pointer(); ; pc += step {
		fn := runtime.FuncForPC(pc)
		if fn == nil {
			return files
		}
		if !strings.HasPrefix(fn.Name(), "main.") {
			continue
		}
		file, _ := fn.FileLine(pc)
		if !strings.HasSuffix(file, ".go") {
			continue
		}
		if fn.Name() == "main.main" {
			files.main = file
		}
		if !slices.Contains(files.all, file) {
			files.all = append(files.all, file)
		}
		if fn.Entry() != entry && !strings.HasPrefix(fn.Name(), "main.init") && !slices.Contains(files.ordered, file) {
			files.ordered = append(files.ordered, file)
		}
		entry = fn.Entry()
	}
})

// FileLists returns the lists of files that the running program may have been
// named by, the likeliest first.
func FileLists() [][]string {
	var used []string
	for _, file := range slices.Concat(linked().ordered, linked().all) {
		if file, _ = filepath.Abs(file); !slices.Contains(used, file) {
			used = append(used, file)
		}
	}
	if len(used) == 0 {
		return nil
	}
	// A file of types and constants leaves no code.
	dir, whole := filepath.Dir(used[0]), slices.Clone(used)
	pkg, _ := build.ImportDir(dir, 0)
	for _, name := range slices.Concat(pkg.GoFiles, pkg.CgoFiles) {
		if file := filepath.Join(dir, name); !slices.Contains(used, file) && !DeclaresMain(file) {
			whole = append(whole, file)
		}
	}
	var lists [][]string
	for _, list := range [][]string{whole, slices.Sorted(slices.Values(whole)), used} {
		if !slices.ContainsFunc(lists, func(other []string) bool { return slices.Equal(list, other) }) {
			lists = append(lists, list)
		}
	}
	return lists
}
