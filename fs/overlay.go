package fs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/afero"
)

// Overlay returns a filesystem that shows base, and keeps every change in layer.
// It only ever reads base, which may be an [embed.FS] inside an [afero.FromIOFS].
// What lies in base can be renamed and removed, and a directory that takes its
// name hides it whole. The layer remembers that, in a directory named .overlay.
//
// Closing an overlay closes base and layer, if they can be closed.
func Overlay(base, layer afero.Fs) afero.Fs { return &overlay{base: base, layer: layer} }

type overlay struct {
	base, layer afero.Fs
	mu          sync.RWMutex // A change takes several steps, and the layer may not bear two at once.
}

func (o *overlay) Atomic()      {}
func (o *overlay) Name() string { return "Overlay" }

func (o *overlay) Close() (err error) {
	for _, part := range []afero.Fs{o.base, o.layer} {
		if closer, ok := part.(io.Closer); ok {
			err = errors.Join(err, closer.Close())
		}
	}
	return err
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// find returns what a clean name holds, and the side that it is on.
func (o *overlay) find(name string) (fs.FileInfo, afero.Fs, error) {
	if name == ownDir || below(name, ownDir) {
		return nil, nil, syscall.ENOENT
	}
	if info, err := o.layer.Stat(name); !isAbsent(err) {
		return info, o.layer, err
	}
	info, err := o.inBase(name)
	return info, o.base, err
}

func (o *overlay) kindOf(name string) (kind, error) {
	switch info, _, err := o.find(name); {
	case isAbsent(err):
		return nothing, nil
	case err != nil:
		return nothing, err
	case info.IsDir():
		return aDir, nil
	}
	return aFile, nil
}

// change calls do with the clean form of name, and the overlay to itself.
func (o *overlay) change(op, name string, do func(name string) error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return onName(op, name, do)
}

func (o *overlay) Stat(name string) (fs.FileInfo, error) {
	o.mu.RLock()
	defer o.mu.RUnlock()
	return withName("stat", name, func(name string) (fs.FileInfo, error) {
		info, _, err := o.find(name)
		return info, err
	})
}

func (o *overlay) Open(name string) (afero.File, error) {
	o.mu.RLock()
	defer o.mu.RUnlock()
	return withName("open", name, func(name string) (afero.File, error) {
		info, side, err := o.find(name)
		if err != nil {
			return nil, err
		}
		file, err := side.Open(name)
		if err != nil || !info.IsDir() {
			return file, err
		}
		return &overlayDir{File: file, overlay: o, name: name, inLayer: side == o.layer}, nil
	})
}

func (o *overlay) Create(name string) (afero.File, error) {
	return o.OpenFile(name, createFlags, 0o666)
}

func (o *overlay) OpenFile(name string, flag int, perm fs.FileMode) (file afero.File, err error) {
	if !writes(flag) {
		return o.Open(name)
	}
	err = o.change("open", name, func(name string) error {
		found, err := o.kindOf(name)
		switch {
		case err != nil:
			return err
		case found != nothing && exclusive(flag):
			return syscall.EEXIST
		case found == aDir:
			return syscall.EISDIR
		case found == aFile:
			err = o.copyUp(name)
		case flag&os.O_CREATE == 0:
			return syscall.ENOENT
		default:
			err = o.parentUp(name)
		}
		if err == nil {
			file, err = o.layer.OpenFile(name, flag, perm)
		}
		return err
	})
	return file, err
}

func (o *overlay) Mkdir(name string, perm fs.FileMode) error {
	return o.change("mkdir", name, func(name string) error { return o.mkdir(name, perm) })
}

func (o *overlay) mkdir(name string, perm fs.FileMode) error {
	if found, err := o.kindOf(name); err != nil {
		return err
	} else if found != nothing {
		return syscall.EEXIST
	}
	if err := o.parentUp(name); err != nil {
		return err
	}
	return o.layer.Mkdir(name, perm)
}

func (o *overlay) MkdirAll(name string, perm fs.FileMode) error {
	var makeAll func(name string) error
	makeAll = func(name string) error {
		if name == "." {
			return o.layer.MkdirAll(name, perm)
		}
		if found, err := o.kindOf(name); err != nil || found == aDir {
			return err
		}
		dir, _ := split(name)
		if err := makeAll(dir); err != nil {
			return err
		}
		err := o.mkdir(name, perm)
		if found, _ := o.kindOf(name); found == aDir {
			return nil // Another process may have made it.
		}
		return err
	}
	return o.change("mkdir", name, makeAll)
}

func (o *overlay) Remove(name string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return onRemove(name, func(name string) error {
		info, _, err := o.find(name)
		if err != nil {
			return err
		}
		if info.IsDir() {
			if entries, err := o.entries(name); err != nil {
				return err
			} else if len(entries) > 0 {
				return syscall.ENOTEMPTY
			}
		}
		if err := o.hide(name); err != nil {
			return err
		}
		return unlessMissing(o.layer.Remove(name))
	})
}

func (o *overlay) RemoveAll(name string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return onRemove(name, func(name string) error {
		if err := o.hide(name); err != nil {
			return err
		}
		return o.layer.RemoveAll(name)
	})
}

// Rename first makes the layer hold all of the source. Only its last step shows,
// so a crash leaves the old name or the new one, whole.
func (o *overlay) Rename(oldname, newname string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return onRename(oldname, newname, func(from, to string) error {
		src, srcErr := o.kindOf(from)
		dst, dstErr := o.kindOf(to)
		for _, step := range []func() error{
			func() error { return errors.Join(srcErr, dstErr) },
			func() error { return checkRename(from, to, src, dst) },
			func() error { return o.parentUp(to) },
			func() error { return o.copyUp(from) },
			func() error { return o.hide(from) },
		} {
			if err := step(); err != nil {
				return err
			}
		}
		return o.layer.Rename(from, to)
	})
}

// onCopy changes the attributes of a name, in the layer.
func (o *overlay) onCopy(op, name string, do func(name string) error) error {
	return o.change(op, name, func(name string) error {
		if err := o.copyUp(name); err != nil {
			return err
		}
		return do(name)
	})
}

func (o *overlay) Chmod(name string, mode fs.FileMode) error {
	return o.onCopy("chmod", name, func(name string) error { return o.layer.Chmod(name, mode) })
}

func (o *overlay) Chown(name string, uid, gid int) error {
	return o.onCopy("chown", name, func(name string) error { return o.layer.Chown(name, uid, gid) })
}

func (o *overlay) Chtimes(name string, atime, mtime time.Time) error {
	return o.onCopy("chtimes", name, func(name string) error { return o.layer.Chtimes(name, atime, mtime) })
}

// SyncAll makes durable those of the names that the layer has.
func (o *overlay) SyncAll(names []string) error {
	o.mu.RLock()
	defer o.mu.RUnlock()
	var changed []string
	for _, name := range names {
		if _, side, err := o.find(name); err != nil {
			return pathError("sync", name, err)
		} else if side == o.layer {
			changed = append(changed, name)
		}
	}
	return o.syncLayer(changed...)
}

// MapAppend is the layer's, for a file that is there.
func (o *overlay) MapAppend(name string) (io.WriteCloser, error) {
	if d, ok := o.layer.(*disk); ok {
		return d.MapAppend(name)
	}
	return nil, pathError("map", name, errors.ErrUnsupported)
}
