package fs

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime/debug"

	"golang.org/x/sys/unix"
)

// Windows double in size, so that a short file wastes little and a long one
// seldom pays for a new mapping.
const (
	minWindow = 64 << 10
	maxWindow = 1 << 20

	populateFrom = 128 << 10
)

var (
	errFault    = errors.New("mapped file was truncated, or its device is full or failing")
	errReplaced = errors.New("file was replaced while open for appending")
)

func (d *disk) MapAppend(name string) (io.WriteCloser, error) {
	m := &mapped{disk: d, name: name, next: minWindow}
	err := d.at("map", name, func(r *root, _ string) error {
		if !r.local {
			return errors.ErrUnsupported
		}
		return nil
	})
	if err == nil {
		err = m.withFile("map", func(*os.File) error { return nil })
	}
	if err != nil {
		return nil, err
	}
	return m, nil
}

// A mapped appends to a file by storing into a window of it. It opens the file
// anew for each window, so that thousands of them need no descriptors.
type mapped struct {
	disk *disk
	name string
	info fs.FileInfo // the file's identity

	end     int64  // the file's size without padding
	window  []byte // the mapping, or nil
	free    []byte // the part of window from end on
	next    int    // the size of the next window
	retryAt int64  // no window is tried before end gets here
	err     error  // why no more can be written
}

func (m *mapped) Write(p []byte) (int, error) {
	if len(p) == 0 || len(p) > len(m.free) {
		return m.writeBeyond(p)
	}
	if !store(m.free, p) {
		m.free, m.err = nil, pathError("write", m.name, errFault)
		return 0, m.err
	}
	m.free = m.free[len(p):]
	m.end += int64(len(p))
	return len(p), nil
}

// store copies p to dst, first byte last, and reports whether it met no fault.
func store(dst, p []byte) (ok bool) {
	before := debug.SetPanicOnFault(true)
	defer func() {
		debug.SetPanicOnFault(before)
		if !ok {
			_ = recover() // the bounds are checked, so it is a fault
		}
	}()
	copy(dst[1:], p[1:])
	dst[0] = p[0]
	return true
}

// writeBeyond writes what does not fit in the window.
func (m *mapped) writeBeyond(p []byte) (int, error) {
	if m.err != nil || len(p) == 0 {
		return 0, m.err
	}
	err := m.withFile("write", func(f *os.File) error {
		if err := m.unmap(); err != nil {
			return err
		}
		if m.end >= m.retryAt {
			if m.mapWindow(f, len(p)) == nil {
				return nil
			}
			m.retryAt = m.end + minWindow
		}
		return m.writePlainly(f, p)
	})
	switch {
	case err != nil:
		return 0, err
	case m.window != nil:
		return m.Write(p)
	}
	return len(p), nil
}

// mapWindow maps a window with room for need bytes. Its blocks are allocated
// first, since a store that finds the disk full can only fault.
func (m *mapped) mapWindow(f *os.File, need int) error {
	fd, page := int(f.Fd()), os.Getpagesize()
	used := int(m.end % int64(page))
	start := m.end - int64(used)
	size := (max(m.next, used+need) + page - 1) / page * page
	if err := uninterrupted(func() error { return unix.Fallocate(fd, 0, start, int64(size)) }); err != nil {
		return err
	}
	window, err := unix.Mmap(fd, start, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return err
	}
	if size >= populateFrom {
		_ = unix.Madvise(window, unix.MADV_POPULATE_WRITE) // One call is cheaper than a fault for each page.
	}
	m.window, m.free, m.next = window, window[used:], min(2*m.next, maxWindow)
	return nil
}

// writePlainly writes p with system calls, first byte last like a store.
func (m *mapped) writePlainly(f *os.File, p []byte) error {
	// A failed allocation may hold the very blocks that p needs.
	if err := f.Truncate(m.end); err != nil {
		return err
	}
	if _, err := f.WriteAt(p[1:], m.end+1); err != nil {
		return err
	}
	if _, err := f.WriteAt(p[:1], m.end); err != nil {
		return err
	}
	m.end += int64(len(p))
	return nil
}

func (m *mapped) unmap() error {
	window := m.window
	if window == nil {
		return nil
	}
	m.window, m.free = nil, nil
	return unix.Munmap(window)
}

// Close cuts off the padding. It does not sync.
func (m *mapped) Close() error {
	if errors.Is(m.err, fs.ErrClosed) {
		return m.err
	}
	// The mapping outlasts the check, so that no other file can have taken the
	// inode's number.
	err := m.withFile("close", func(f *os.File) error { return cmp.Or(m.unmap(), f.Truncate(m.end)) })
	err = cmp.Or(m.err, err, pathError("close", m.name, m.unmap()))
	m.err = pathError("write", m.name, fs.ErrClosed)
	return err
}

// withFile calls do with the file open, once sure that it is the same file and
// has lost nothing.
func (m *mapped) withFile(op string, do func(*os.File) error) error {
	return m.disk.at(op, m.name, func(r *root, name string) (err error) {
		f, err := r.OpenFile(name, os.O_RDWR|noWait, 0)
		if err != nil {
			return err
		}
		defer func() { err = cmp.Or(err, f.Close()) }()
		info, err := f.Stat()
		switch {
		case err != nil:
			return err
		case !info.Mode().IsRegular():
			return errNotRegular
		case m.info == nil:
			m.info, m.end = info, info.Size()
		case !os.SameFile(info, m.info):
			return errReplaced
		case info.Size() < m.end:
			return errFault
		}
		return do(f)
	})
}
