package fs

import (
	"io/fs"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/afero"
)

// Memory returns an empty filesystem held in memory. It behaves as [Disk] does
// on Linux under a umask of 022, except that it has no symbolic links or owners
// and does not enforce modes. No operation's cost depends on how much else the
// filesystem holds.
func Memory() afero.Fs { return newTree() }

const (
	umask = 0o022
	// maxElement is the longest element of a name on common disks, in bytes.
	maxElement = 255
)

// A tree is a filesystem whose directories are in memory.
type tree struct {
	mu   sync.RWMutex // guards the children of every node; taken before a node's own lock
	root *node
}

func newTree() *tree { return &tree{root: newNode(fs.ModeDir | 0o777)} }

// find returns the node with a clean name. The caller holds t.mu.
func (t *tree) find(name string) (*node, error) {
	n := t.root
	if name == "." {
		return n, nil
	}
	for element := range strings.SplitSeq(name, "/") {
		child, err := n.child(element)
		if err != nil {
			return nil, err
		}
		if n = child; n == nil {
			return nil, syscall.ENOENT
		}
	}
	return n, nil
}

// A slot is a place in a directory, and what is there, if anything.
type slot struct {
	dir  *node
	base string
	node *node
}

// slot returns the place for a clean name. The caller holds t.mu.
func (t *tree) slot(name string) (s slot, err error) {
	if name == "." {
		return slot{node: t.root}, nil
	}
	dir, base := split(name)
	if s.dir, err = t.find(dir); err != nil {
		return s, err
	}
	s.base = base
	s.node, err = s.dir.child(base)
	return s, err
}

// set puts n in the slot, or empties it if n is nil.
func (s slot) set(n *node) {
	if n == nil {
		delete(s.dir.children, s.base)
	} else {
		s.dir.children[s.base] = n
	}
	s.dir.setTime(time.Now())
}

// change calls do with the slot for a clean name, and the tree to itself.
func (t *tree) change(name string, do func(slot) error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	s, err := t.slot(name)
	if err != nil {
		return err
	}
	return do(s)
}

// lookup returns the node with a clean name.
func (t *tree) lookup(name string) (*node, error) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.find(name)
}

func (t *tree) Atomic()      {}
func (t *tree) Name() string { return "Memory" }

func (t *tree) Create(name string) (afero.File, error) { return t.OpenFile(name, createFlags, 0o666) }
func (t *tree) Open(name string) (afero.File, error)   { return t.OpenFile(name, os.O_RDONLY, 0) }

func (t *tree) OpenFile(name string, flag int, perm fs.FileMode) (afero.File, error) {
	return withName("open", name, func(name string) (afero.File, error) {
		n, err := t.findOrCreate(name, flag, perm)
		if err != nil {
			return nil, err
		}
		if n.isDir() && writes(flag) {
			return nil, syscall.EISDIR
		}
		if flag&os.O_TRUNC != 0 {
			if err := n.truncate(0); err != nil {
				return nil, err
			}
		}
		f := &treeFile{tree: t, node: n, name: name, flag: flag, content: n}
		if n.load != nil {
			if f.content, err = n.load(); err != nil {
				return nil, err
			}
		}
		return f, nil
	})
}

func (t *tree) findOrCreate(name string, flag int, perm fs.FileMode) (n *node, err error) {
	if flag&os.O_CREATE == 0 {
		return t.lookup(name)
	}
	err = t.change(name, func(s slot) error {
		if n = s.node; n == nil {
			n = newNode(perm.Perm())
			s.set(n)
		} else if exclusive(flag) {
			return syscall.EEXIST
		}
		return nil
	})
	return n, err
}

func (t *tree) Stat(name string) (fs.FileInfo, error) {
	return withName("stat", name, func(name string) (fs.FileInfo, error) {
		n, err := t.lookup(name)
		if err != nil {
			return nil, err
		}
		return n.stat(name), nil
	})
}

func (t *tree) Mkdir(name string, perm fs.FileMode) error {
	return onName("mkdir", name, func(name string) error {
		return t.change(name, func(s slot) error {
			if s.node != nil {
				return syscall.EEXIST
			}
			s.set(newNode(fs.ModeDir | perm.Perm()))
			return nil
		})
	})
}

func (t *tree) MkdirAll(name string, perm fs.FileMode) error {
	return onName("mkdir", name, func(name string) error {
		t.mu.Lock()
		defer t.mu.Unlock()
		_, err := t.makeDirs(name, perm)
		return err
	})
}

// makeDirs makes a directory and its parents, and returns how many it made.
// The caller holds t.mu.
func (t *tree) makeDirs(name string, perm fs.FileMode) (made int, err error) {
	if name == "." {
		return 0, nil
	}
	n := t.root
	for element := range strings.SplitSeq(name, "/") {
		child, err := n.child(element)
		if err != nil {
			return made, err
		}
		if child == nil {
			child = newNode(fs.ModeDir | perm.Perm())
			slot{dir: n, base: element}.set(child)
			made++
		}
		n = child
	}
	if !n.isDir() {
		return made, syscall.EEXIST
	}
	return made, nil
}

func (t *tree) Remove(name string) error {
	return onRemove(name, func(name string) error {
		return t.change(name, func(s slot) error {
			switch {
			case s.node == nil:
				return syscall.ENOENT
			case len(s.node.children) > 0:
				return syscall.ENOTEMPTY
			}
			s.set(nil)
			return nil
		})
	})
}

func (t *tree) RemoveAll(name string) error {
	return onRemove(name, func(name string) error {
		return unlessMissing(t.change(name, func(s slot) error {
			if s.node != nil {
				s.set(nil)
			}
			return nil
		}))
	})
}

func (t *tree) Rename(oldname, newname string) error {
	return onRename(oldname, newname, func(from, to string) error {
		return t.change(from, func(src slot) error {
			dst, err := t.slot(to)
			if err != nil {
				return err
			}
			if err := checkRename(from, to, src.node.kind(), dst.node.kind()); err != nil {
				return err
			}
			src.set(nil)
			dst.set(src.node)
			return nil
		})
	})
}

// A kind says what a name holds.
type kind int

const (
	nothing kind = iota
	aFile
	aDir
)

// checkRename returns the error that Disk gives for renaming src to dst.
func checkRename(from, to string, src, dst kind) error {
	switch {
	case src == nothing:
		return syscall.ENOENT
	case dst == aDir:
		return syscall.EEXIST
	case below(to, from):
		return syscall.EINVAL
	case src == aDir && dst == aFile:
		return syscall.ENOTDIR
	}
	return nil
}

// onNode calls do with the node of that name.
func (t *tree) onNode(op, name string, do func(*node)) error {
	return onName(op, name, func(name string) error {
		n, err := t.lookup(name)
		if err == nil {
			do(n)
		}
		return err
	})
}

func (t *tree) Chmod(name string, mode fs.FileMode) error {
	return t.onNode("chmod", name, func(n *node) { n.setPerm(mode) })
}

func (t *tree) Chown(name string, _, _ int) error {
	return t.onNode("chown", name, func(*node) {})
}

func (t *tree) Chtimes(name string, _, mtime time.Time) error {
	return t.onNode("chtimes", name, func(n *node) { n.setTime(mtime) })
}
