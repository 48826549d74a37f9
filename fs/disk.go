package fs

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/afero"
)

// Disk returns the filesystem under the directory dir. No name and no symbolic
// link leads out of it. Modes follow the umask.
//
// Disk creates nothing, and dir need not exist: reads then fail with
// [fs.ErrNotExist] until MkdirAll creates it, durably and with its parents.
// The filesystem holds on to the directory that it found. Stat(".") and
// MkdirAll(".") notice if that was removed, moved or replaced, and go back to
// whatever dir names now.
//
// A type assertion finds these further methods:
//
//	// Close releases the directory. Open files stay usable.
//	Close() error
//	// Dir returns dir, made absolute.
//	Dir() string
//	// ReadFile reads a regular file of up to 256 MiB.
//	ReadFile(name string) ([]byte, error)
//	// SyncAll makes the named files and directories durable.
//	SyncAll(names []string) error
//	// MapAppend appends to an existing file through a shared mapping, or fails
//	// with errors.ErrUnsupported. Bytes written survive the process's death.
//	// Until Close, NULs pad the file, and a torn write begins with one. The
//	// file must keep its name and have no other writer until then.
//	MapAppend(name string) (io.WriteCloser, error)
func Disk(dir string) (afero.Fs, error) {
	if dir == "" {
		return nil, pathError("open", dir, errors.New("empty directory name"))
	}
	abs, err := filepath.Abs(dir)
	if err != nil {
		return nil, pathError("open", dir, err)
	}
	d := &disk{dir: abs}
	if _, err := d.refresh(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, pathError("open", dir, err)
	}
	return d, nil
}

type disk struct {
	dir string

	mu     sync.RWMutex // read-locked for as long as root is in use
	root   *root        // nil while dir is missing
	info   fs.FileInfo  // root's identity
	closed bool
}

// errNotDir stands in for ENOTDIR, which on Windows matches fs.ErrNotExist.
var errNotDir = errors.New("not a directory")

// refresh points the handle at the directory that d.dir names now.
func (d *disk) refresh() (fs.FileInfo, error) {
	info, err := os.Stat(d.dir)
	if err == nil && !info.IsDir() {
		err = errNotDir
	}
	current := func() bool { return err == nil && d.root != nil && os.SameFile(info, d.info) }
	d.mu.RLock()
	ok := current()
	d.mu.RUnlock()
	if ok {
		return info, nil
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return nil, fs.ErrClosed
	}
	if current() {
		return info, nil
	}
	if err := cmp.Or(d.release(), err); err != nil {
		return nil, err
	}
	r, err := openRoot(d.dir)
	if err != nil {
		return nil, err
	}
	if info, err = r.Stat("."); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	d.root, d.info = r, info
	return info, nil
}

// release closes the handle. The caller holds the write lock.
func (d *disk) release() error {
	r := d.root
	if r == nil {
		return nil
	}
	d.root = nil
	return r.Close()
}

// inRoot calls do with the handle, which it opens if there is none.
// do must not call back into d.
func (d *disk) inRoot(do func(*root) error) error {
	d.mu.RLock()
	for d.root == nil {
		d.mu.RUnlock()
		if _, err := d.refresh(); err != nil {
			return err
		}
		d.mu.RLock()
	}
	defer d.mu.RUnlock()
	return do(d.root)
}

// at calls do with the handle and the clean form of name.
func (d *disk) at(op, name string, do func(r *root, name string) error) error {
	return onName(op, name, func(name string) error {
		return d.inRoot(func(r *root) error { return do(r, name) })
	})
}

func (d *disk) Atomic()      {}
func (d *disk) Name() string { return "Disk" }
func (d *disk) Dir() string  { return d.dir }

func (d *disk) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	return d.release()
}

func (d *disk) Create(name string) (afero.File, error) { return d.OpenFile(name, createFlags, 0o666) }
func (d *disk) Open(name string) (afero.File, error)   { return d.OpenFile(name, os.O_RDONLY, 0) }

func (d *disk) OpenFile(name string, flag int, perm fs.FileMode) (file afero.File, err error) {
	err = d.at("open", name, func(r *root, name string) error {
		f, err := r.OpenFile(name, flag|noWait, perm.Perm())
		if err == nil {
			file = &diskFile{f, name}
		}
		return err
	})
	return file, err
}

// noWait makes opening a FIFO return at once. Regular files ignore it.
const noWait = syscall.O_NONBLOCK

func (d *disk) Stat(name string) (fs.FileInfo, error) {
	return withName("stat", name, func(name string) (info fs.FileInfo, err error) {
		if name == "." {
			if info, err = d.refresh(); err != nil {
				return nil, err
			}
			return renamed{info, name}, nil
		}
		err = d.inRoot(func(r *root) error {
			info, err = r.Stat(name)
			return err
		})
		return info, err
	})
}

// LstatIfPossible implements [afero.Lstater].
func (d *disk) LstatIfPossible(name string) (info fs.FileInfo, _ bool, err error) {
	err = d.at("lstat", name, func(r *root, name string) error {
		info, err = r.Lstat(name)
		return err
	})
	return info, true, err
}

func (d *disk) Mkdir(name string, perm fs.FileMode) error {
	return d.at("mkdir", name, func(r *root, name string) error { return r.Mkdir(name, perm.Perm()) })
}

func (d *disk) MkdirAll(name string, perm fs.FileMode) error {
	return onName("mkdir", name, func(name string) error {
		mkdir := func(r *root) error { return r.MkdirAll(name, perm.Perm()) }
		if name != "." {
			if err := d.inRoot(mkdir); !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		_, err := d.refresh()
		if errors.Is(err, fs.ErrNotExist) {
			err = mkdirDurably(d.dir, perm.Perm())
		}
		if err != nil {
			return err
		}
		return d.inRoot(mkdir)
	})
}

// mkdirDurably creates dir and its missing parents, and syncs the directory
// that holds each.
func mkdirDurably(dir string, perm fs.FileMode) error {
	parent := filepath.Dir(dir)
	if _, err := os.Stat(parent); errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err := mkdirDurably(parent, perm); err != nil {
			return err
		}
	}
	// Whoever won a race to create dir may not have synced yet.
	if err := os.Mkdir(dir, perm); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	f, err := os.Open(parent)
	if err != nil {
		return err
	}
	return cmp.Or(syncFile(f), f.Close())
}

func (d *disk) Remove(name string) error {
	return onRemove(name, func(name string) error {
		return d.inRoot(func(r *root) error { return r.Remove(name) })
	})
}

func (d *disk) RemoveAll(name string) error {
	return onRemove(name, func(name string) error {
		return unlessMissing(d.inRoot(func(r *root) error { return r.RemoveAll(name) }))
	})
}

func (d *disk) Rename(oldname, newname string) error {
	return onRename(oldname, newname, func(from, to string) error {
		return d.inRoot(func(r *root) error { return r.Rename(from, to) })
	})
}

func (d *disk) Chmod(name string, mode fs.FileMode) error {
	return d.at("chmod", name, func(r *root, name string) error { return r.Chmod(name, mode) })
}

func (d *disk) Chown(name string, uid, gid int) error {
	return d.at("chown", name, func(r *root, name string) error { return r.Chown(name, uid, gid) })
}

func (d *disk) Chtimes(name string, atime, mtime time.Time) error {
	return d.at("chtimes", name, func(r *root, name string) error { return r.Chtimes(name, atime, mtime) })
}

// A diskFile goes by its name within the filesystem.
type diskFile struct {
	*os.File
	name string
}

func (f *diskFile) Name() string { return f.name }
func (f *diskFile) Sync() error  { return syncFile(f.File) }

// renamed is a FileInfo under another name.
type renamed struct {
	fs.FileInfo
	name string
}

func (r renamed) Name() string { return r.name }
