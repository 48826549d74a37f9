package krum

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"time"

	"krum/internal/filehash"
	"krum/internal/git"
	"krum/internal/program"
)

// Git describes the working tree that a job's program was built from. What
// krum could not establish is left empty, and Unknown says why.
type Git struct {
	Commit  string `json:"commit"`
	Dirty   *bool  `json:"dirty"`  // whether "git status" lists anything but the store
	Branch  string `json:"branch"` // empty on a detached HEAD
	Unknown string `json:"unknown,omitempty"`
}

// MarshalJSON writes null for what is not known.
func (g Git) MarshalJSON() ([]byte, error) {
	orNull := func(s string) *string {
		if s == "" {
			return nil
		}
		return &s
	}
	return json.Marshal(struct {
		Commit  *string `json:"commit"`
		Dirty   *bool   `json:"dirty"`
		Branch  *string `json:"branch"`
		Unknown string  `json:"unknown,omitempty"`
	}{orNull(g.Commit), g.Dirty, orNull(g.Branch), g.Unknown})
}

// A checkout is where a sweep's code came from.
type checkout struct {
	git   *Git
	goSum *LockFile
}

// checkoutOf looks at the checkout that holds fn. If proven is set, the source
// there is known to be the running program's.
func (s *Store) checkoutOf(fn program.Func, proven bool) checkout {
	dir := sourceDir(fn)
	if dir == "" {
		return checkout{git: &Git{Unknown: "the program's source was not found"}}
	}
	var o checkout
	if file := program.FindAbove(dir, "go.sum"); file != "" {
		if sum, err := new(filehash.Cache).Snapshot(file); err == nil {
			o.goSum = &LockFile{file, sum.Digest}
		}
	}
	opts := git.Options{Skip: s.holder()}
	if !proven {
		opts.Built = buildTime()
	}
	if state := git.Read(dir, opts); state != nil {
		o.git = &Git{Commit: state.Commit, Dirty: state.Dirty, Branch: state.Branch, Unknown: state.Unknown}
	}
	return o
}

// sourceDir returns a directory of the program's source: fn's own, or else the
// working directory if that is inside the main module.
func sourceDir(fn program.Func) string {
	const moduleCache = "@v" // which is part of every path there
	if filepath.IsAbs(fn.File) && !strings.Contains(fn.File, moduleCache) {
		if _, err := os.Stat(fn.File); err == nil {
			return filepath.Dir(fn.File)
		}
	}
	dir, err := os.Getwd()
	if _, module := program.Module(dir); err == nil && module != "" && strings.HasPrefix(program.MainPath()+"/", module+"/") {
		return dir
	}
	return ""
}

var processStart = time.Now()

// buildTime returns when the executable was last known to match its source.
// The go command has just checked one that it runs from its own directories.
func buildTime() time.Time {
	exe, err := os.Executable()
	if err != nil || program.IsTemporary(exe) {
		return processStart
	}
	if info, err := os.Stat(exe); err == nil && info.ModTime().Before(processStart) {
		return info.ModTime()
	}
	return processStart
}
