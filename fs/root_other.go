//go:build !linux

package fs

import (
	"errors"
	"io"
	"os"
)

// A root is an open directory that no name leads out of.
type root struct{ *os.Root }

func openRoot(dir string) (*root, error) {
	r, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return &root{r}, nil
}

func (r *root) readFile(name string) ([]byte, error) { return readFileIn(r.Root, name) }

func (r *root) syncFS([]string) bool { return false }

func (d *disk) MapAppend(name string) (io.WriteCloser, error) {
	return nil, pathError("map", name, errors.ErrUnsupported)
}
