// Package git tells which commit a directory is checked out at, and whether its
// files differ from that commit. What it says is true, or it says "unknown".
//
// It runs no git binary and never writes to a repository. References and
// objects are read through go-git's storage. The comparison is made here,
// because go-git's Worktree.Status can write to the repository and disagrees
// with git in both directions.
package git

import (
	"fmt"
	"path/filepath"
	"time"
)

// State is the provenance of a working tree.
type State struct {
	Commit  string // "" if there is none or it is unknown
	Branch  string // "" if detached or unknown
	Dirty   *bool  // nil if unknown
	Unknown string // why something above is not known, else ""
}

// Options adjusts Read. The zero value is ready to use.
type Options struct {
	// Skip reports the files, or whole directories, that never count, tracked
	// or not. It is given absolute paths below a root whose symbolic links are
	// resolved, one at a time. It may be nil.
	Skip func(abs string) bool

	// Built, if not zero, is when the running program was built. If a source
	// file that is tracked, or untracked and not ignored, was modified later,
	// the tree may not be the program's, and the whole State is unknown.
	Built time.Time
}

// Read returns the state of the innermost working tree that holds dir, or nil
// if there is none.
//
// A tree is dirty if "git status --porcelain" would list something. Settings
// that only shorten that list (status.showUntrackedFiles, submodule.*.ignore)
// are disregarded, as are the variables that point git at another repository
// (GIT_DIR, GIT_INDEX_FILE).
func Read(dir string, opts Options) *State {
	root, err := findRoot(dir)
	if err != nil {
		return &State{Unknown: err.Error()}
	}
	if root == "" {
		return nil
	}
	repo, err := open(root)
	if err != nil {
		return &State{Unknown: err.Error()}
	}
	v := &verdict{opts: opts}
	v.compare(repo)
	if v.newer != "" {
		name, err := filepath.Rel(root, v.newer)
		if err != nil {
			name = v.newer
		}
		return &State{Unknown: fmt.Sprintf("%s was modified after the program was built", filepath.ToSlash(name))}
	}

	state := &State{Branch: repo.branch}
	if !repo.commit.IsZero() {
		state.Commit = repo.commit.String()
	}
	switch {
	case v.skips(root): // Comparing no file at all would call any tree clean.
		state.Unknown = "the whole working tree is left out of the comparison"
	case v.dirty || v.unknown == nil:
		state.Dirty = new(v.dirty)
	default:
		state.Unknown = v.unknown.Error()
	}
	return state
}

// A verdict gathers the findings on a working tree and its submodules. One
// certain difference outweighs any doubt, and any doubt outweighs "clean".
type verdict struct {
	opts    Options
	dirty   bool
	unknown error  // the first doubt
	newer   string // a source file modified after opts.Built
}

// compare adds the findings on one repository.
func (v *verdict) compare(r *repository) {
	idx, err := readIndex(filepath.Join(r.gitDir, "index"))
	if err != nil {
		v.doubt(err)
		if !v.opts.Built.IsZero() {
			// With no index every file looks untracked, which says nothing of
			// differences but still finds the source that is too new.
			sources := &verdict{opts: v.opts, dirty: true}
			sources.compareWorktree(r, &index{})
			v.newer = sources.newer
		}
		return
	}
	v.compareStaged(r, idx)
	v.compareWorktree(r, idx)
}

// settled reports whether nothing further could change the outcome.
func (v *verdict) settled() bool {
	return v.newer != "" || v.dirty && v.opts.Built.IsZero()
}

func (v *verdict) doubt(err error) {
	if v.unknown == nil {
		v.unknown = err
	}
}

func (v *verdict) skips(abs string) bool {
	return v.opts.Skip != nil && v.opts.Skip(abs)
}

// watches reports whether the file's age matters.
func (v *verdict) watches(abs string) bool {
	if v.opts.Built.IsZero() {
		return false
	}
	switch filepath.Ext(abs) {
	case ".go", ".s", ".c", ".h":
		return true
	}
	name := filepath.Base(abs)
	return name == "go.mod" || name == "go.sum"
}

func (v *verdict) checkAge(abs string, st fileStat) {
	if v.watches(abs) && time.Unix(0, st.mtime).After(v.opts.Built) {
		v.newer = abs
	}
}
