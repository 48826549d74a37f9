package fs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

var errEscapes = fmt.Errorf("name leads outside the filesystem: %w", fs.ErrInvalid)

// clean returns the one spelling of name that every filesystem here uses:
// relative, slash-separated, and "." for the root.
func clean(name string) (string, error) {
	name = path.Clean(strings.TrimLeft(filepath.ToSlash(name), "/"))
	if name == ".." || strings.HasPrefix(name, "../") {
		return "", errEscapes
	}
	if strings.IndexByte(name, 0) >= 0 {
		return "", fs.ErrInvalid
	}
	return name, nil
}

// split returns the directory and the last element of a clean name.
func split(name string) (dir, base string) {
	if i := strings.LastIndexByte(name, '/'); i >= 0 {
		return name[:i], name[i+1:]
	}
	return ".", name
}

// below reports whether name lies strictly inside dir. Both are clean.
func below(name, dir string) bool {
	if dir == "." {
		return name != "."
	}
	return len(name) > len(dir) && name[len(dir)] == '/' && name[:len(dir)] == dir
}

// withName calls do with the clean form of name, and locates its error.
func withName[T any](op, name string, do func(name string) (T, error)) (T, error) {
	var result T
	cleaned, err := clean(name)
	if err == nil {
		result, err = do(cleaned)
	}
	return result, pathError(op, name, err)
}

// onName is withName for operations that have no result.
func onName(op, name string, do func(name string) error) error {
	_, err := withName(op, name, func(name string) (struct{}, error) { return struct{}{}, do(name) })
	return err
}

// onRename is onName for a rename. The root can be neither of its names.
func onRename(oldname, newname string, do func(from, to string) error) error {
	from, errFrom := clean(oldname)
	to, errTo := clean(newname)
	var err error
	switch {
	case errFrom != nil || errTo != nil:
		err = cmp.Or(errFrom, errTo)
	case from == "." || to == ".":
		err = fs.ErrInvalid
	default:
		err = do(from, to)
	}
	if err != nil {
		return &os.LinkError{Op: "rename", Old: oldname, New: newname, Err: cause(err)}
	}
	return nil
}

// onRemove is onName for a removal, which the root is not open to.
func onRemove(name string, do func(name string) error) error {
	return onName("remove", name, func(name string) error {
		if name == "." {
			return fs.ErrInvalid
		}
		return do(name)
	})
}

// pathError reports err under the caller's own operation and name.
func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: cause(err)}
}

// cause strips the operation and the names from err.
func cause(err error) error {
	switch err := err.(type) { //nolint:errorlint // only the outermost names are stripped
	case *fs.PathError:
		return err.Err
	case *os.LinkError:
		return err.Err
	}
	return err
}

// The flags that choose between reading and writing, and those of Create.
const (
	accessFlags = os.O_RDONLY | os.O_WRONLY | os.O_RDWR
	createFlags = os.O_RDWR | os.O_CREATE | os.O_TRUNC
)

// writes reports whether opening with flag can change anything.
func writes(flag int) bool {
	return flag&(os.O_WRONLY|os.O_RDWR|os.O_CREATE|os.O_TRUNC) != 0
}

// exclusive reports whether opening with flag must create the file.
func exclusive(flag int) bool {
	return flag&os.O_CREATE != 0 && flag&os.O_EXCL != 0
}

// unlessMissing returns err, or nil if it only says that a name does not exist.
func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
