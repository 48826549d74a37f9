package git

import (
	"fmt"
	"path/filepath"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// compareStaged looks for a difference between HEAD and the index.
func (v *verdict) compareStaged(r *repository, idx *index) {
	v.compareTree(r, idx, "", r.tree, idx.entries)
}

// compareTree compares a tree, empty if its hash is zero, with the entries
// below dir. It reads no tree that the index's cache vouches for.
func (v *verdict) compareTree(r *repository, idx *index, dir string, hash plumbing.Hash, entries []entry) {
	if cached, ok := idx.trees[dir]; v.dirty || ok && cached == hash {
		return
	}
	files, dirs := map[string]object.TreeEntry{}, map[string]plumbing.Hash{}
	if !hash.IsZero() {
		tree, err := object.GetTree(r.storage, hash)
		if err != nil {
			v.doubt(fmt.Errorf("read tree %s: %w", hash, err))
			return
		}
		for _, e := range tree.Entries {
			if e.Mode == filemode.Dir {
				dirs[e.Name] = e.Hash
			} else {
				files[e.Name] = e
			}
		}
	}
	counts := func(name string) bool { return !v.dirty && !v.skips(filepath.Join(r.root, dir, name)) }

	for len(entries) > 0 && !v.dirty {
		name, n, isDir := firstChild(entries, dir)
		if isDir {
			if counts(name) {
				v.compareTree(r, idx, dir+name+"/", dirs[name], entries[:n])
			}
			delete(dirs, name)
		} else {
			staged, committed := entries[0], files[name]
			if (staged.pending || staged.hash != committed.Hash || staged.mode != committed.Mode) && counts(name) {
				v.dirty = true
			}
			delete(files, name)
		}
		entries = entries[n:]
	}

	// What is left was removed from the index.
	for name := range files {
		if counts(name) {
			v.dirty = true
		}
	}
	for name, hash := range dirs {
		if counts(name) {
			v.compareTree(r, idx, dir+name+"/", hash, nil)
		}
	}
}
