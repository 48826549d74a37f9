package program

import (
	"go/build"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
)

var mainFrame = regexp.MustCompile(`(?m)^main\.\S+\(.*\)\n\t(.+\.go):\d+`)

// MainFile returns a source file of package main as the compiler named it, or "".
// Where it can, that is the file of func main.
func MainFile() string {
	stacks := make([]byte, 64<<10)
	for _, everyGoroutine := range []bool{false, true} {
		if frames := mainFrame.FindAllSubmatch(stacks[:runtime.Stack(stacks, everyGoroutine)], -1); frames != nil {
			return string(frames[len(frames)-1][1])
		}
		stacks = make([]byte, 4<<20)
	}
	return ""
}

// FileLists returns the lists of files that a program may have been named by,
// the likeliest first, given one of them.
func FileLists(file string) [][]string {
	file, _ = filepath.Abs(file)
	dir := filepath.Dir(file)
	pkg, _ := build.ImportDir(dir, 0)
	var others []string
	for _, name := range slices.Concat(pkg.GoFiles, pkg.CgoFiles) {
		if other := filepath.Join(dir, name); other != file && (!DeclaresMain(other) || !DeclaresMain(file)) {
			others = append(others, other)
		}
	}
	first := append([]string{file}, others...)
	lists := [][]string{slices.Sorted(slices.Values(first)), first, {file}}
	return slices.CompactFunc(lists, slices.Equal)
}
