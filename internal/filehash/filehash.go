// Package filehash hashes the content of files and directories with BLAKE3,
// and reads each file once for as long as it provably stays the same.
package filehash

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/zeebo/blake3"
)

// Absent is the digest of a path at which there is nothing.
const Absent = "absent"

// A Snapshot is the state of a file or directory at one moment. Two of them
// differ if it was written in between, even if its content was then restored.
type Snapshot struct {
	Digest string // in hex; depends on content and on names below the path alone
	// Changed is when it, or anything below it, was last written, in nanoseconds
	// since 1970. It is zero if that is not known.
	Changed int64
	stamp   string
}

// A Cache takes snapshots. The zero value is ready, and safe for concurrent use.
type Cache struct {
	// Skip, if set, names entries of a directory to leave out.
	Skip  func(path string) bool
	files sync.Map // path → Snapshot
}

// Snapshot hashes the file or directory at path, following symbolic links.
func (c *Cache) Snapshot(path string) (Snapshot, error) { return c.snapshot(path, nil) }

func (c *Cache) snapshot(path string, parents []fs.FileInfo) (Snapshot, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return Snapshot{Digest: Absent}, nil
	case err != nil:
		return Snapshot{}, err
	case info.Mode().IsRegular():
		return c.file(path, info)
	case !info.IsDir():
		return Snapshot{}, fmt.Errorf("%s is neither a file nor a directory", path)
	}
	if i := slices.IndexFunc(parents, func(p fs.FileInfo) bool { return os.SameFile(p, info) }); i >= 0 {
		return Snapshot{Digest: fmt.Sprint("link to level ", i)}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return Snapshot{}, err
	}
	var content, stamps []byte
	var changed int64
	for _, e := range entries {
		child := filepath.Join(path, e.Name())
		if c.Skip != nil && c.Skip(child) {
			continue
		}
		s, err := c.snapshot(child, append(parents, info))
		if err != nil {
			return Snapshot{}, err
		}
		content = fmt.Appendf(content, "%q %s\n", e.Name(), s.Digest)
		stamps, changed = append(stamps, s.stamp...), max(changed, s.Changed)
	}
	return Snapshot{Bytes(append(content, "\x00directory"...)), changed, Bytes(stamps)}, nil
}

func (c *Cache) file(path string, info fs.FileInfo) (Snapshot, error) {
	inode, changed := identity(info)
	stamp := fmt.Sprintln(info.Size(), info.ModTime().UnixNano(), inode, changed.UnixNano())
	if s, ok := c.files.Load(path); ok && s.(Snapshot).stamp == stamp {
		return s.(Snapshot), nil
	}
	settled := isSettled(changed)
	f, err := os.Open(path)
	if err != nil {
		return Snapshot{}, err
	}
	defer func() { _ = f.Close() }()
	h := blake3.New()
	buf := make([]byte, min(info.Size()+1, 256<<10))
	if _, err := io.CopyBuffer(h, struct{ io.Reader }{f}, buf); err != nil {
		return Snapshot{}, err
	}
	s := Snapshot{hex.EncodeToString(h.Sum(nil)), changeTime(info), stamp}
	if settled {
		c.files.Store(path, s)
	}
	return s, nil
}

func changeTime(info fs.FileInfo) int64 {
	if _, changed := identity(info); !changed.IsZero() {
		return changed.UnixNano()
	}
	return info.ModTime().UnixNano()
}

// Shallow describes what is at path without reading it: a file by its size, and
// a directory by the names in it if withNames is set.
func (c *Cache) Shallow(path string, withNames bool) (Snapshot, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return Snapshot{Digest: Absent}, nil
	case err != nil:
		return Snapshot{}, err
	case !info.IsDir():
		return Snapshot{Digest: fmt.Sprint(info.Size(), " bytes"), Changed: changeTime(info)}, nil
	case !withNames:
		return Snapshot{Digest: "directory"}, nil
	}
	entries, err := os.ReadDir(path)
	var names []byte
	for _, e := range entries {
		if c.Skip == nil || !c.Skip(filepath.Join(path, e.Name())) {
			names = fmt.Appendf(names, "%q %t\n", e.Name(), e.IsDir())
		}
	}
	return Snapshot{Digest: Bytes(names), Changed: changeTime(info)}, err
}

// Link describes a symbolic link by where it leads, and anything else as Shallow does.
func (c *Cache) Link(path string) (Snapshot, error) {
	info, err := os.Lstat(path)
	if err != nil || info.Mode()&fs.ModeSymlink == 0 {
		return c.Shallow(path, false)
	}
	target, err := os.Readlink(path)
	return Snapshot{Digest: fmt.Sprintf("to %q", target), Changed: changeTime(info)}, err
}

// Same reports whether nothing was written between two snapshots.
func (s Snapshot) Same(other Snapshot) bool {
	return s.Digest == other.Digest && s.stamp == other.stamp
}

// isSettled reports whether any later write would show in a file's change
// time. The filesystem's clock ticks every few milliseconds, or, where times
// have no fraction, as seldom as every two seconds.
func isSettled(changed time.Time) bool {
	tick := 50 * time.Millisecond
	if changed.Nanosecond() == 0 {
		tick = 3 * time.Second
	}
	return !changed.IsZero() && time.Since(changed) > tick
}

// Bytes returns the digest of data, in hex.
func Bytes(data []byte) string {
	sum := blake3.Sum256(data)
	return hex.EncodeToString(sum[:])
}
