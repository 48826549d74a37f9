// Package faultfs is a filesystem for tests. It can fail any call, and show
// what a power cut would leave: whatever was not synced is dropped, kept or scrambled.
package faultfs

import (
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"strings"
	"sync"

	"github.com/spf13/afero"

	krumfs "krum/fs"
)

// An FS starts empty. Set its hooks before use.
type FS struct {
	afero.Fs
	// Before is called before each call, one at a time, and can fail it. It may call Crash.
	Before func(op, name string) error
	// SkipSync can make a sync do nothing.
	SkipSync func(name string) bool

	mu   sync.Mutex
	root *inode
	log  []*change
}

type inode struct {
	entries, synced map[string]*inode // of a directory
	file            afero.File        // follows a file's content
	data            []byte            // as last synced; nil if never
}

type place struct {
	dir  *inode
	name string
}

// A change to directories is atomic, and durable once its target is synced.
type change struct {
	node     *inode
	from, to place
	durable  bool
}

func newDir() *inode { return &inode{entries: map[string]*inode{}, synced: map[string]*inode{}} }

// New returns an empty filesystem.
func New() *FS { return &FS{Fs: krumfs.Memory(), root: newDir()} }

// Atomic says that the filesystem needs no lock around it.
func (f *FS) Atomic() {}

func (f *FS) do(op, name string, call func() error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.Before != nil {
		if err := f.Before(op, name); err != nil {
			return &fs.PathError{Op: op, Path: name, Err: err}
		}
	}
	return call()
}

func (f *FS) find(name string) *inode {
	n := f.root
	for element := range strings.SplitSeq(path.Clean(name), "/") {
		if element != "." && n != nil {
			n = n.entries[element]
		}
	}
	return n
}

func (f *FS) at(name string) place { return place{f.find(path.Dir(name)), path.Base(name)} }

func (f *FS) record(c change) {
	if c.from.dir != nil {
		delete(c.from.dir.entries, c.from.name)
	}
	if c.to.dir != nil {
		c.to.dir.entries[c.to.name] = c.node
	}
	f.log = append(f.log, &c)
}

func (f *FS) Mkdir(name string, perm fs.FileMode) error {
	return f.do("mkdir", name, func() error { return f.made(name, f.Fs.Mkdir(name, perm)) })
}

func (f *FS) MkdirAll(name string, perm fs.FileMode) error {
	return f.do("mkdir", name, func() error { return f.made(name, f.Fs.MkdirAll(name, perm)) })
}

func (f *FS) made(dir string, err error) error {
	if err == nil && f.find(dir) == nil {
		_ = f.made(path.Dir(dir), nil)
		f.record(change{node: newDir(), to: f.at(dir)})
	}
	return err
}

func (f *FS) Rename(from, to string) error {
	return f.do("rename", from, func() error {
		err := f.Fs.Rename(from, to)
		if err == nil {
			f.record(change{node: f.find(from), from: f.at(from), to: f.at(to)})
		}
		return err
	})
}

func (f *FS) Remove(name string) error {
	return f.do("remove", name, func() error { return f.removed(name, f.Fs.Remove(name)) })
}

func (f *FS) RemoveAll(name string) error {
	return f.do("remove", name, func() error { return f.removed(name, f.Fs.RemoveAll(name)) })
}

func (f *FS) removed(name string, err error) error {
	if n := f.find(name); err == nil && n != nil {
		for child := range maps.Clone(n.entries) {
			_ = f.removed(path.Join(name, child), nil)
		}
		f.record(change{node: n, from: f.at(name)})
	}
	return err
}

func (f *FS) Stat(name string) (info fs.FileInfo, err error) {
	err = f.do("stat", name, func() error { info, err = f.Fs.Stat(name); return err })
	return info, err
}

func (f *FS) Open(name string) (afero.File, error) { return f.OpenFile(name, os.O_RDONLY, 0) }

func (f *FS) OpenFile(name string, flag int, perm fs.FileMode) (opened afero.File, err error) {
	err = f.do("open", name, func() error {
		inner, err := f.Fs.OpenFile(name, flag, perm)
		if err == nil && f.find(name) == nil {
			follower, _ := f.Fs.Open(name)
			f.record(change{node: &inode{file: follower}, to: f.at(name)})
		}
		if err == nil {
			opened = &file{inner, f}
		}
		return err
	})
	return opened, err
}

// SyncAll syncs the names in order, each as a call of its own.
func (f *FS) SyncAll(names []string) error {
	for _, name := range names {
		if err := f.do("sync", name, func() error { return f.sync(name) }); err != nil {
			return err
		}
	}
	return nil
}

func (f *FS) sync(name string) error {
	n := f.find(name)
	switch {
	case n == nil:
		return fs.ErrNotExist
	case f.SkipSync != nil && f.SkipSync(name):
	case n.file != nil:
		n.data = n.content()
	default:
		n.synced = maps.Clone(n.entries)
		for _, c := range f.log {
			c.durable = c.durable || c.to.dir == n || c.to.dir == nil && c.from.dir == n
		}
	}
	return nil
}

func (n *inode) content() []byte {
	data, _ := io.ReadAll(io.NewSectionReader(n.file, 0, 1<<30))
	return data
}

type file struct {
	afero.File
	fs *FS
}

func (f *file) Sync() error { return f.fs.SyncAll([]string{f.Name()}) }

func (f *file) Read(p []byte) (n int, err error) {
	err = f.fs.do("read", f.Name(), func() error { n, err = f.File.Read(p); return err })
	return n, err
}

// Write leaves half of p behind if it fails, as a full disk can.
func (f *file) Write(p []byte) (n int, err error) {
	err = f.fs.do("write", f.Name(), func() error { n, err = f.File.Write(p); return err })
	if err != nil {
		n, _ = f.File.Write(p[:len(p)/2])
	}
	return n, err
}

func (f *file) Close() error { return f.fs.do("close", f.Name(), f.File.Close) }

// Crash returns what a power cut would leave now. With no source of chance, that
// is exactly what each directory and file held when it was last synced.
// Call it from Before, or while nothing else is running.
func (f *FS) Crash(chance *rand.Rand) afero.Fs {
	entries := func(dir *inode) map[string]*inode { return dir.synced }
	if chance != nil {
		survived := f.replay(chance)
		entries = func(dir *inode) map[string]*inode { return survived[dir] }
	}
	image := krumfs.Memory()
	var restore func(name string, n *inode)
	restore = func(name string, n *inode) {
		if n.file == nil {
			_ = image.MkdirAll(name, 0o777)
			for _, child := range sortedNames(entries(n)) {
				restore(path.Join(name, child), entries(n)[child])
			}
		} else if data := n.remains(chance); data != nil {
			_ = afero.WriteFile(image, name, data, 0o666)
		}
	}
	restore(".", f.root)
	return image
}

// remains returns nil if the file is lost altogether.
func (n *inode) remains(chance *rand.Rand) []byte {
	now := n.content()
	if chance == nil || n.data != nil && string(now) == string(n.data) || chance.IntN(3) == 0 {
		return n.data
	}
	now = now[:max(chance.IntN(len(now)+1), min(len(n.data), len(now)))]
	for i := len(n.data); i < len(now) && chance.IntN(2) == 0; i++ {
		now[i] = byte(chance.Uint32())
	}
	return now
}
