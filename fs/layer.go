package fs

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"syscall"

	"github.com/spf13/afero"

	"krum/internal/filehash"
)

// This file is how an overlay keeps its layer. The caller holds the overlay's lock.

// ownDir has an empty file for each name that is hidden in the base, and copies in the making.
const ownDir = ".overlay"

func markOf(name string) string { return filehash.Bytes([]byte(name))[:32] }

// inBase returns what the base has under a name, unless that or a directory above it is hidden.
func (o *overlay) inBase(name string) (fs.FileInfo, error) {
	info, err := o.base.Stat(name)
	if err != nil {
		return nil, err
	}
	if _, err := o.layer.Stat(ownDir); isAbsent(err) {
		return info, nil
	}
	for ; name != "."; name, _ = split(name) {
		if _, err := o.layer.Stat(ownDir + "/" + markOf(name)); !isAbsent(err) {
			return nil, cmp.Or[error](err, syscall.ENOENT)
		}
	}
	return info, nil
}

// hide durably hides whatever the base has under a name.
func (o *overlay) hide(name string) error {
	if _, err := o.inBase(name); isAbsent(err) {
		return nil
	} else if err != nil {
		return err
	}
	mark := ownDir + "/" + markOf(name)
	if err := o.write(mark, nil); err != nil {
		return err
	}
	return o.syncLayer(mark, ownDir, ".")
}

// write puts a file in ownDir.
func (o *overlay) write(name string, content io.Reader) error {
	if err := o.layer.MkdirAll(ownDir, 0o777); err != nil {
		return err
	}
	file, err := o.layer.OpenFile(name, createFlags, 0o666)
	if err != nil {
		return err
	}
	if content != nil {
		_, err = io.Copy(file, content)
	}
	return errors.Join(err, file.Close())
}

// parentUp gives the layer the directory that holds a name.
func (o *overlay) parentUp(name string) error {
	dir, _ := split(name)
	switch info, side, err := o.find(dir); {
	case err != nil:
		return err
	case !info.IsDir():
		return syscall.ENOTDIR
	case side == o.layer:
		return nil
	}
	if err := o.layer.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	var above []string
	for dir != "." {
		dir, _ = split(dir)
		above = append(above, dir)
	}
	return o.syncLayer(above...)
}

// A copying is files on their way into the layer. Each is durable before it
// takes its name, so that the base's never hides behind a part of itself.
type copying struct{ temps, names, dirs []string }

// copyUp durably gives the layer all that shows at and below a name.
func (o *overlay) copyUp(name string) error {
	var c copying
	err := cmp.Or(o.parentUp(name), o.stage(name, &c))
	if err == nil {
		err = o.syncLayer(c.temps...)
	}
	for i, temp := range c.temps {
		if err == nil {
			err = o.layer.Rename(temp, c.names[i])
		} else {
			_ = o.layer.Remove(temp) // It shows nowhere.
		}
	}
	if err != nil || len(c.temps)+len(c.dirs) == 0 {
		return err
	}
	return o.syncLayer(append(c.dirs, path.Dir(name))...)
}

func (o *overlay) stage(name string, c *copying) error {
	info, side, err := o.find(name)
	if err != nil {
		return err
	}
	if _, err := o.inBase(name); isAbsent(err) || side == o.layer && !info.IsDir() {
		return nil
	}
	if !info.IsDir() {
		file, err := o.base.Open(name)
		if err != nil {
			return err
		}
		c.temps, c.names = append(c.temps, ownDir+"/copy-"+rand.Text()), append(c.names, name)
		return errors.Join(o.write(c.temps[len(c.temps)-1], file), file.Close())
	}
	entries, err := o.entries(name)
	c.dirs, err = append(c.dirs, name), errors.Join(err, o.layer.MkdirAll(name, 0o777))
	for i := 0; i < len(entries) && err == nil; i++ {
		err = o.stage(path.Join(name, entries[i].Name()), c)
	}
	return err
}

func (o *overlay) syncLayer(names ...string) error {
	if d, ok := o.layer.(*disk); ok {
		return d.SyncAll(names)
	}
	for _, name := range names {
		file, err := o.layer.OpenFile(name, os.O_RDONLY, 0)
		if err == nil {
			err = errors.Join(file.Sync(), file.Close())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// entries lists a directory, of either side or both.
func (o *overlay) entries(dir string) ([]fs.DirEntry, error) {
	byName := map[string]fs.DirEntry{}
	if info, err := o.inBase(dir); err == nil && info.IsDir() {
		lower, err := readDir(o.base, dir)
		if err != nil {
			return nil, err
		}
		if _, err := o.layer.Stat(ownDir); !isAbsent(err) {
			maps.DeleteFunc(lower, func(name string, _ fs.DirEntry) bool {
				_, err := o.layer.Stat(ownDir + "/" + markOf(path.Join(dir, name)))
				return err == nil
			})
		}
		byName = lower
	} else if err != nil && !isAbsent(err) {
		return nil, err
	}
	upper, err := readDir(o.layer, dir)
	if maps.Copy(byName, upper); dir == "." {
		delete(byName, ownDir)
	}
	return slices.Collect(maps.Values(byName)), err
}

func readDir(fsys afero.Fs, dir string) (map[string]fs.DirEntry, error) {
	byName := map[string]fs.DirEntry{}
	entries, err := afero.NewIOFS(fsys).ReadDir(dir)
	for _, e := range entries {
		byName[e.Name()] = e
	}
	if isAbsent(err) {
		err = nil
	}
	return byName, err
}

// An overlayDir lists both sides of a directory.
type overlayDir struct {
	afero.File
	overlay *overlay
	name    string
	inLayer bool
	listing listing
}

func (d *overlayDir) Readdir(n int) ([]fs.FileInfo, error) { return infos(d.ReadDir(n)) }
func (d *overlayDir) Readdirnames(n int) ([]string, error) { return names(d.ReadDir(n)) }

func (d *overlayDir) ReadDir(n int) ([]fs.DirEntry, error) {
	d.overlay.mu.RLock()
	defer d.overlay.mu.RUnlock()
	return d.listing.next(n, func() ([]fs.DirEntry, error) { return d.overlay.entries(d.name) })
}

func (d *overlayDir) Sync() error {
	if !d.inLayer {
		return nil
	}
	return d.File.Sync()
}
