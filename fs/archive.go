package fs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/afero"
)

// Archive returns the read-only filesystem in a zip, tar, tar.gz or tar.zst file,
// whatever its name. If all is inside one top folder, that is the root. What
// macOS adds is left out, and symbolic links cannot be opened.
//
// A compressed tar is unpacked into a temporary file first. An archive may
// expand to 256 MiB plus 1,000 times its size. The filesystem is an [io.Closer].
func Archive(path string) (afero.Fs, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	a := &archive{tree: newTree(), close: file.Close}
	if err := a.read(file); err != nil {
		return nil, errors.Join(&fs.PathError{Op: "open archive", Path: path, Err: cause(err)}, a.close())
	}
	a.root = topFolder(a.root)
	return a, nil
}

const (
	mostExpansion, expansionAllowance = 1000, 256 << 20
	longestName                       = 4096
)

var (
	errExpands  = fmt.Errorf("it expands to more than %d times its size", mostExpansion)
	errNotPlain = errors.New("it is a symbolic link or a device, which an archive is not trusted with")
)

type archive struct {
	*tree
	close  func() error
	budget int64 // the bytes that it may still expand to
}

func (a *archive) read(file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	a.budget = info.Size()*mostExpansion + expansionAllowance
	var magic [4]byte
	if _, err := file.ReadAt(magic[:], 0); err != nil {
		return errNoArchive
	}
	switch {
	case bytes.HasPrefix(magic[:], []byte("PK")) && magic[2] < ' ':
		return a.readZip(file, info.Size())
	case bytes.HasPrefix(magic[:], []byte("\x1f\x8b")):
		return a.unpack(file, gunzip)
	case string(magic[1:]) == "\xb5\x2f\xfd", string(magic[1:]) == "\x2a\x4d\x18": // a frame, or a skippable one
		return a.unpack(file, unzstd)
	}
	return a.readTar(file, info.Size())
}

var errNoArchive = errors.New("it is not a zip, tar, tar.gz or tar.zst archive")

func (a *archive) spend(bytes int64) error {
	if bytes < 0 || bytes > a.budget {
		return errExpands
	}
	a.budget -= bytes
	return nil
}

// add puts an entry in the tree, with the directories above it. A later entry replaces an earlier one.
func (a *archive) add(entry string, n *node) error {
	name, err := clean(entry)
	if len(entry) > longestName {
		err = syscall.ENAMETOOLONG
	}
	dir, base := split(name)
	if n.isDir() {
		dir = name
	}
	made := 0
	if err == nil {
		made, err = a.makeDirs(dir, 0o555)
	}
	const perDirectory = 512 // what its own entry would take in a tar
	if err == nil {
		err = a.spend(int64(made) * perDirectory)
	}
	if err == nil && !n.isDir() {
		parent, _ := a.find(dir)
		if name == "." || parent.children[base].kind() == aDir {
			err = syscall.EISDIR
		} else {
			parent.children[base] = n
		}
	}
	if err != nil {
		return fmt.Errorf("entry %.200q: %w", entry, err)
	}
	return nil
}

func entryNode(mode fs.FileMode, size int64, mtime time.Time, load func() (io.ReaderAt, error)) *node {
	if mode.IsDir() {
		return newNode(fs.ModeDir)
	} else if !mode.IsRegular() {
		size, load = 0, func() (io.ReaderAt, error) { return nil, errNotPlain }
	}
	return &node{mode: 0o444, size: size, mtime: mtime, load: load}
}

func topFolder(root *node) *node {
	dropMacFiles(root)
	for len(root.children) == 1 {
		for name, only := range root.children {
			// A folder with a manifest is the content itself, rather than its wrapping.
			if !only.isDir() || name[0] == '.' && only.children[".krum.json"] == nil || only.children["manifest.json"] != nil {
				return root
			}
			root = only
		}
	}
	return root
}

func dropMacFiles(dir *node) {
	for name, child := range dir.children {
		about, isFork := strings.CutPrefix(name, "._")
		if name == "__MACOSX" || name == ".DS_Store" || isFork && (dir.children[about] != nil || about == "." || about == ".DS_Store") {
			delete(dir.children, name)
		} else if child.isDir() {
			dropMacFiles(child)
		}
	}
}

func (a *archive) Name() string { return "Archive" }
func (a *archive) Close() error { return a.close() }

func (a *archive) OpenFile(name string, flag int, perm fs.FileMode) (afero.File, error) {
	if writes(flag) {
		return nil, readOnly("open", name)
	}
	return a.tree.OpenFile(name, flag, perm)
}

func readOnly(op, name string) error { return pathError(op, name, syscall.EROFS) }

func (a *archive) Create(name string) (afero.File, error)    { return nil, readOnly("open", name) }
func (a *archive) Mkdir(name string, _ fs.FileMode) error    { return readOnly("mkdir", name) }
func (a *archive) MkdirAll(name string, _ fs.FileMode) error { return readOnly("mkdir", name) }
func (a *archive) Remove(name string) error                  { return readOnly("remove", name) }
func (a *archive) RemoveAll(name string) error               { return readOnly("remove", name) }
func (a *archive) Rename(name, _ string) error               { return readOnly("rename", name) }
func (a *archive) Chmod(name string, _ fs.FileMode) error    { return readOnly("chmod", name) }
func (a *archive) Chown(name string, _, _ int) error         { return readOnly("chown", name) }
func (a *archive) Chtimes(name string, _, _ time.Time) error { return readOnly("chtimes", name) }
