package fs

import (
	"cmp"
	"errors"
	"io"
	"os"
	"slices"
	"syscall"
)

// maxReadFile bounds what ReadFile allocates. It is far above any file that is
// sensibly read whole.
const maxReadFile = 256 << 20

var (
	errTooLarge   = errors.New("file is larger than 256 MiB")
	errNotRegular = errors.New("not a regular file")
)

func (d *disk) ReadFile(name string) (data []byte, err error) {
	err = d.at("read", name, func(r *root, name string) error {
		data, err = r.readFile(name)
		return err
	})
	return data, err
}

// readFileIn is ReadFile for any system.
func readFileIn(r *os.Root, name string) ([]byte, error) {
	f, err := r.OpenFile(name, os.O_RDONLY|noWait, 0)
	if err != nil {
		return nil, err
	}
	var data []byte
	info, err := f.Stat()
	if err == nil {
		data, err = readWhole(f.Read, info.Mode(), info.Size())
	}
	return data, cmp.Or(err, f.Close())
}

// readWhole reads a file of the given mode and size, in one call if its size
// has not changed since.
func readWhole(read func([]byte) (int, error), mode os.FileMode, size int64) ([]byte, error) {
	switch {
	case mode.IsDir():
		return nil, syscall.EISDIR
	case !mode.IsRegular():
		return nil, errNotRegular
	case size > maxReadFile:
		return nil, errTooLarge
	}
	// The spare byte tells a file that has grown from one that has ended.
	data := make([]byte, 0, size+1)
	for {
		n, err := read(data[len(data):cap(data)])
		if err != nil && err != io.EOF {
			return nil, err
		}
		data = data[:len(data)+n]
		switch {
		case n == 0 || int64(len(data)) == size:
			return data, nil
		case len(data) > maxReadFile:
			return nil, errTooLarge
		}
		data = slices.Grow(data, 1)
	}
}
