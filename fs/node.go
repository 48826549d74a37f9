package fs

import (
	"io"
	"io/fs"
	"math"
	"sync"
	"syscall"
	"time"
)

// maxMemoryFile turns an absurd offset into an error, where allocating it would
// end the process.
const maxMemoryFile = min(16<<30, math.MaxInt)

// A node is a file or directory of a tree. It does not know its name, so that a
// rename moves one pointer and open files follow.
type node struct {
	children map[string]*node // nil for a file; the tree's lock guards the entries
	// load, if set, returns the content of a file that is not in data.
	load func() (io.ReaderAt, error)

	mu    sync.RWMutex
	mode  fs.FileMode
	mtime time.Time
	size  int64
	data  []byte
}

func newNode(mode fs.FileMode) *node {
	n := &node{mode: mode &^ umask, mtime: time.Now()}
	if mode.IsDir() {
		n.children = map[string]*node{}
	}
	return n
}

func (n *node) isDir() bool { return n.children != nil }

func (n *node) kind() kind {
	switch {
	case n == nil:
		return nothing
	case n.isDir():
		return aDir
	}
	return aFile
}

// child returns an entry of the directory n, or nil if it has none by that name.
func (n *node) child(element string) (*node, error) {
	switch {
	case !n.isDir():
		return nil, syscall.ENOTDIR
	case len(element) > maxElement:
		return nil, syscall.ENAMETOOLONG
	}
	return n.children[element], nil
}

func (n *node) stat(name string) fs.FileInfo {
	_, base := split(name)
	n.mu.RLock()
	defer n.mu.RUnlock()
	return &nodeInfo{base, n.size, n.mode, n.mtime}
}

func (n *node) setPerm(mode fs.FileMode) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.mode = n.mode.Type() | mode.Perm()
}

// setTime sets the modification time, unless mtime is zero.
func (n *node) setTime(mtime time.Time) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !mtime.IsZero() {
		n.mtime = mtime
	}
}

func (n *node) ReadAt(p []byte, off int64) (int, error) {
	n.mu.RLock()
	defer n.mu.RUnlock()
	count := copy(p, n.data[min(off, n.size):])
	if count < len(p) {
		return count, io.EOF
	}
	return count, nil
}

// atEnd is the offset at which writeAt appends.
const atEnd = -1

// writeAt writes p and returns the offset that follows it.
func (n *node) writeAt(p []byte, off int64) (int64, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if off == atEnd {
		off = n.size
	}
	if off > maxMemoryFile-int64(len(p)) {
		return 0, syscall.EFBIG
	}
	end := off + int64(len(p))
	n.resize(max(end, n.size))
	copy(n.data[off:], p)
	return end, nil
}

func (n *node) truncate(size int64) error {
	if size > maxMemoryFile {
		return syscall.EFBIG
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.resize(size)
	return nil
}

// resize cuts the file or extends it with zeros. The caller holds n.mu.
func (n *node) resize(size int64) {
	if size > n.size {
		n.data = append(n.data, make([]byte, size-n.size)...)
	}
	n.data, n.size, n.mtime = n.data[:size], size, time.Now()
}

type nodeInfo struct {
	name  string
	size  int64
	mode  fs.FileMode
	mtime time.Time
}

func (i *nodeInfo) Name() string       { return i.name }
func (i *nodeInfo) Size() int64        { return i.size }
func (i *nodeInfo) Mode() fs.FileMode  { return i.mode }
func (i *nodeInfo) ModTime() time.Time { return i.mtime }
func (i *nodeInfo) IsDir() bool        { return i.mode.IsDir() }
func (i *nodeInfo) Sys() any           { return nil }
