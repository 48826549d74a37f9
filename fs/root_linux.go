package fs

import (
	"cmp"
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// A root is an open directory that no name leads out of.
//
// os.Root opens each element of a name in turn. Here the kernel resolves the
// whole name in one call, and os.Root takes over whenever that gives no plain
// answer, so it alone decides what an escape is.
type root struct {
	*os.Root
	dir     *os.File // the same directory, since os.Root keeps its descriptor to itself
	fd      int      // dir's
	openat2 bool     // the kernel has it, and no sandbox forbids it
	local   bool     // on a filesystem known to honour syncfs and shared mappings

	syncMu     sync.Mutex
	syncFailed bool
}

func openRoot(dir string) (*root, error) {
	osRoot, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	f, err := osRoot.Open(".")
	if err != nil {
		return nil, cmp.Or(err, osRoot.Close())
	}
	r := &root{Root: osRoot, dir: f, fd: int(f.Fd()), openat2: true}
	r.openat2 = r.exists(".", 0)
	var stat unix.Statfs_t
	if unix.Fstatfs(r.fd, &stat) == nil {
		switch uint32(stat.Type) {
		case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC:
			r.local = true
		}
	}
	return r, nil
}

func (r *root) Close() error { return cmp.Or(r.dir.Close(), r.Root.Close()) }

// errAskRoot means that the operation is left to os.Root.
var errAskRoot = errors.New("openat2 has no answer")

// open returns a descriptor for name.
func (r *root) open(name string, flag int, perm os.FileMode, resolve uint64) (int, error) {
	if !r.openat2 {
		return -1, errAskRoot
	}
	how := unix.OpenHow{
		Flags:   uint64(flag | unix.O_CLOEXEC),
		Resolve: resolve | unix.RESOLVE_BENEATH | unix.RESOLVE_NO_MAGICLINKS,
	}
	if flag&unix.O_PATH == 0 {
		how.Flags |= unix.O_LARGEFILE | unix.O_NOCTTY
	}
	if flag&os.O_CREATE != 0 {
		how.Mode = uint64(perm)
	}
	fd, err := unix.Openat2(r.fd, name, &how)
	switch err {
	case nil, unix.ENOENT, unix.EEXIST:
		return fd, err
	}
	return -1, errAskRoot
}

// exists reports whether openat2 can resolve name.
func (r *root) exists(name string, resolve uint64) bool {
	fd, err := r.open(name, unix.O_PATH, 0, resolve)
	return err == nil && unix.Close(fd) == nil
}

// OpenFile also spares ReadDir the lstat of each entry that it makes in a file
// from os.Root.
func (r *root) OpenFile(name string, flag int, perm os.FileMode) (*os.File, error) {
	fd, err := r.open(name, flag, perm, 0)
	switch err {
	case nil:
		return os.NewFile(uintptr(fd), r.Name()+"/"+name), nil
	case errAskRoot:
		return r.Root.OpenFile(name, flag, perm)
	}
	return nil, err
}

func (r *root) readFile(name string) ([]byte, error) {
	fd, err := r.open(name, os.O_RDONLY|noWait, 0, 0)
	if err == errAskRoot {
		return readFileIn(r.Root, name)
	} else if err != nil {
		return nil, err
	}
	var data []byte
	var stat unix.Stat_t
	if err = uninterrupted(func() error { return unix.Fstat(fd, &stat) }); err == nil {
		mode := os.ModeIrregular
		switch stat.Mode & unix.S_IFMT {
		case unix.S_IFREG:
			mode = 0
		case unix.S_IFDIR:
			mode = os.ModeDir
		}
		data, err = readWhole(func(p []byte) (n int, err error) {
			err = uninterrupted(func() error { n, err = unix.Read(fd, p); return err })
			return n, err
		}, mode, stat.Size)
	}
	return data, cmp.Or(err, unix.Close(fd))
}

// uninterrupted repeats a system call that a signal cut short.
func uninterrupted(call func() error) error {
	for {
		if err := call(); err != unix.EINTR {
			return err
		}
	}
}
