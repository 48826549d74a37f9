package fs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"syscall"
)

// A treeFile is an open node.
type treeFile struct {
	tree    *tree
	node    *node
	content io.ReaderAt
	name    string
	flag    int

	mu      sync.Mutex
	offset  int64
	listing listing
	closed  bool
}

// do runs an operation on the file, if it is still open.
func (f *treeFile) do(op string, do func() error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := fs.ErrClosed
	if !f.closed {
		err = do()
	}
	if err == io.EOF {
		return err
	}
	return pathError(op, f.name, err)
}

func (f *treeFile) Name() string { return f.name }
func (f *treeFile) Sync() error  { return f.do("sync", func() error { return nil }) }

func (f *treeFile) Close() error {
	return f.do("close", func() error { f.closed = true; return nil })
}

func (f *treeFile) Stat() (info fs.FileInfo, err error) {
	err = f.do("stat", func() error { info = f.node.stat(f.name); return nil })
	return info, err
}

func (f *treeFile) Read(p []byte) (n int, err error) {
	err = f.do("read", func() error {
		n, err = f.readAt(p, f.offset)
		f.offset += int64(n)
		if n > 0 && err == io.EOF {
			return nil
		}
		return err
	})
	return n, err
}

func (f *treeFile) ReadAt(p []byte, off int64) (n int, err error) {
	err = f.do("read", func() error { n, err = f.readAt(p, off); return err })
	return n, err
}

func (f *treeFile) readAt(p []byte, off int64) (int, error) {
	switch {
	case off < 0:
		return 0, syscall.EINVAL
	case len(p) == 0:
		return 0, nil
	case f.flag&accessFlags == os.O_WRONLY:
		return 0, syscall.EBADF
	case f.node.isDir():
		return 0, syscall.EISDIR
	}
	return f.content.ReadAt(p, off)
}

func (f *treeFile) WriteString(s string) (int, error) { return f.Write([]byte(s)) }

func (f *treeFile) Write(p []byte) (n int, err error) {
	err = f.do("write", func() error {
		off := f.offset
		if f.flag&os.O_APPEND != 0 {
			off = atEnd
		}
		n, err = f.writeAt(p, off, &f.offset)
		return err
	})
	return n, err
}

func (f *treeFile) WriteAt(p []byte, off int64) (n int, err error) {
	err = f.do("write", func() error {
		switch {
		case f.flag&os.O_APPEND != 0:
			return errors.New("WriteAt on a file opened with O_APPEND")
		case off < 0:
			return syscall.EINVAL
		case len(p) == 0:
			return nil
		}
		n, err = f.writeAt(p, off, &off)
		return err
	})
	return n, err
}

// writeAt writes p, and moves cursor past it.
func (f *treeFile) writeAt(p []byte, off int64, cursor *int64) (int, error) {
	if f.flag&accessFlags == os.O_RDONLY {
		return 0, syscall.EBADF
	}
	if len(p) == 0 {
		return 0, nil
	}
	end, err := f.node.writeAt(p, off)
	if err != nil {
		return 0, err
	}
	*cursor = end
	return len(p), nil
}

func (f *treeFile) Truncate(size int64) error {
	return f.do("truncate", func() error {
		if size < 0 || f.flag&accessFlags == os.O_RDONLY {
			return syscall.EINVAL
		}
		return f.node.truncate(size)
	})
}

func (f *treeFile) Seek(offset int64, whence int) (int64, error) {
	err := f.do("seek", func() error {
		switch whence {
		case io.SeekStart:
		case io.SeekCurrent:
			offset += f.offset
		case io.SeekEnd:
			offset += f.node.stat(f.name).Size()
		default:
			return syscall.EINVAL
		}
		if offset < 0 {
			return syscall.EINVAL
		}
		f.offset, f.listing = offset, listing{}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return offset, nil
}

func (f *treeFile) Readdir(n int) ([]fs.FileInfo, error) { return infos(f.ReadDir(n)) }
func (f *treeFile) Readdirnames(n int) ([]string, error) { return names(f.ReadDir(n)) }

func (f *treeFile) ReadDir(n int) (entries []fs.DirEntry, err error) {
	err = f.do("readdir", func() error { entries, err = f.listing.next(n, f.list); return err })
	return entries, err
}

func (f *treeFile) list() ([]fs.DirEntry, error) {
	if !f.node.isDir() {
		return nil, syscall.ENOTDIR
	}
	f.tree.mu.RLock()
	defer f.tree.mu.RUnlock()
	entries := make([]fs.DirEntry, 0, len(f.node.children))
	for name, child := range f.node.children {
		entries = append(entries, fs.FileInfoToDirEntry(child.stat(name)))
	}
	return entries, nil
}
