package krum

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/afero"
)

// What a filesystem may offer beyond afero.Fs. Those of package krum/fs do.
type (
	atomicFS interface{ Atomic() }
	dirFS    interface{ Dir() string }
	syncFS   interface{ SyncAll(names []string) error }
	readFS   interface {
		ReadFile(name string) ([]byte, error)
	}
	mapFS interface {
		MapAppend(name string) (io.WriteCloser, error)
	}
)

// files is the store's only way to its filesystem, and makes them all behave
// alike. Names are relative and use slashes.
type files struct {
	fs     afero.Fs
	atomic bool
}

// guard orders the changes to every filesystem that does not vouch for
// itself: afero's MemMapFs crashes if two renames meet. There is one for the
// process, since several stores may wrap one filesystem.
var guard sync.RWMutex

func (f files) reading() (done func()) {
	if f.atomic {
		return func() {}
	}
	guard.RLock()
	return guard.RUnlock
}

func (f files) changing() (done func()) {
	if f.atomic {
		return func() {}
	}
	guard.Lock()
	return guard.Unlock
}

func (f files) open(name string, flag int) (afero.File, error) {
	if flag == os.O_RDONLY {
		defer f.reading()()
		return f.fs.Open(name)
	}
	defer f.changing()()
	return f.fs.OpenFile(name, flag, 0o666)
}

const (
	createNew = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	appendTo  = os.O_WRONLY | os.O_APPEND
)

func (f files) read(name string) ([]byte, error) {
	if fast, ok := f.fs.(readFS); ok {
		return fast.ReadFile(name)
	}
	file, err := f.open(name, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		err = syscall.EISDIR
	case info.Size() > largestFile:
		err = errors.New("file is larger than 256 MiB")
	}
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: name, Err: err}
	}
	data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	_, err = data.ReadFrom(io.LimitReader(file, largestFile))
	return data.Bytes(), err
}

// largestFile bounds what is read whole, such as a manifest. fs.Disk has the same bound.
const largestFile = 256 << 20

// create makes a new file, and the directories above it.
func (f files) create(name string) (afero.File, error) {
	if err := f.mkdirAll(path.Dir(name)); err != nil {
		return nil, err
	}
	return f.open(name, createNew)
}

func (f files) truncate(name string, size int64) error {
	file, err := f.open(name, os.O_WRONLY)
	if err != nil {
		return err
	}
	return errors.Join(file.Truncate(size), file.Close())
}

// write opens a file with flag, writes data and closes it.
func (f files) write(name string, flag int, data []byte) error {
	file, err := f.open(name, flag)
	if err != nil {
		return err
	}
	if len(data) > 0 {
		err = writeAll(file, data)
	}
	return errors.Join(err, file.Close())
}

func writeAll(w io.Writer, data []byte) error {
	n, err := w.Write(data)
	if err == nil && n < len(data) {
		return io.ErrShortWrite
	}
	return err
}

// list returns the names in a directory, in no order, or none if it is missing.
func (f files) list(dir string) ([]string, error) {
	defer f.reading()()
	d, err := f.fs.Open(dir)
	if isMissing(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = d.Close() }()
	names, err := d.Readdirnames(-1)
	if err != nil {
		if info, statErr := d.Stat(); isMissing(err) || statErr == nil && !info.IsDir() {
			return nil, nil
		}
	}
	return names, err
}

func (f files) stat(name string) (fs.FileInfo, error) {
	defer f.reading()()
	return f.fs.Stat(name)
}

func (f files) exists(name string) (bool, error) {
	_, err := f.stat(name)
	if isMissing(err) {
		return false, nil
	}
	return err == nil, err
}

func (f files) mkdir(name string) error {
	defer f.changing()()
	return f.fs.Mkdir(name, 0o777)
}

func (f files) mkdirAll(name string) error {
	defer f.changing()()
	return f.fs.MkdirAll(name, 0o777)
}

// rename replaces a file, but fails with fs.ErrExist rather than replace or
// merge into a directory that holds anything.
func (f files) rename(from, to string) error {
	defer f.changing()()
	if !f.atomic {
		if info, err := f.fs.Stat(to); err == nil && info.IsDir() {
			return &os.LinkError{Op: "rename", Old: from, New: to, Err: fs.ErrExist}
		}
	}
	if f.isCopyOnWrite() {
		if err := f.liftParent(to); err != nil {
			return err
		}
	}
	return f.fs.Rename(from, to)
}

func (f files) remove(name string) error {
	defer f.changing()()
	return f.fs.Remove(name)
}

func (f files) removeAll(name string) error {
	defer f.changing()()
	return f.fs.RemoveAll(name)
}

func (f files) touch(name string) error {
	defer f.changing()()
	now := time.Now()
	return f.fs.Chtimes(name, now, now)
}

// sync makes the named files and directories durable.
func (f files) sync(names ...string) error {
	if fast, ok := f.fs.(syncFS); ok {
		return fast.SyncAll(names)
	}
	return inParallel(len(names), func(i int) error {
		flag := os.O_RDONLY
		if runtime.GOOS == "windows" { // which syncs only files that are open for writing
			if info, err := f.stat(names[i]); err != nil || info.IsDir() {
				return err
			}
			flag = os.O_WRONLY
		}
		file, err := f.open(names[i], flag)
		if err != nil {
			return err
		}
		return errors.Join(file.Sync(), file.Close())
	})
}

func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func isTaken(err error) bool { return errors.Is(err, fs.ErrExist) }

func isReadOnly(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)
}

func isFull(err error) bool {
	const handleDiskFull, diskFull = syscall.Errno(39), syscall.Errno(112)
	if runtime.GOOS == "windows" && (errors.Is(err, handleDiskFull) || errors.Is(err, diskFull)) {
		return true
	}
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// explainWrite adds the way out to an error from writing to the store.
func explainWrite(err error) error {
	switch {
	case isFull(err):
		return fmt.Errorf("the disk is full: %w", err)
	case isReadOnly(err):
		return fmt.Errorf("the store is read-only (to add to it, use an overlay: fs.Overlay): %w", err)
	}
	return err
}

// inParallel calls do(0) to do(n-1) from several goroutines, and returns the
// error of the lowest index that failed.
func inParallel(n int, do func(i int) error) error {
	var (
		wg    sync.WaitGroup
		next  atomic.Int64
		mu    sync.Mutex
		first = n
		err   error
	)
	work := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			if e := do(i); e != nil {
				next.Store(int64(n))
				mu.Lock()
				if i < first {
					first, err = i, e
				}
				mu.Unlock()
			}
		}
	}
	// More goroutines than processors, to overlap the waits of a slow filesystem.
	for range min(n, max(8, runtime.GOMAXPROCS(0))) - 1 {
		wg.Go(work)
	}
	work()
	wg.Wait()
	return err
}
