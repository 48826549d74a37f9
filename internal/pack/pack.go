// Package pack writes an archive, which appears under its name only when it is whole.
package pack

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// A Writer is for one goroutine. End it with Commit, and defer Abort.
type Writer struct {
	path    string
	file    *os.File
	size    int64
	buffer  *bufio.Writer
	zip     *zip.Writer
	tar     *tar.Writer
	closers []io.Closer // outermost last
}

// Create starts a new archive, in the format of the path's extension.
func Create(path string) (*Writer, error) {
	if _, err := os.Lstat(path); err == nil {
		return nil, &os.PathError{Op: "create", Path: path, Err: os.ErrExist}
	}
	w := &Writer{path: path, buffer: bufio.NewWriterSize(nil, 256<<10)}
	var stream io.Writer = w.buffer
	ends := func(suffixes ...string) bool {
		return slices.ContainsFunc(suffixes, func(s string) bool { return strings.HasSuffix(strings.ToLower(path), s) })
	}
	switch {
	case ends(".zip"):
		w.zip = zip.NewWriter(stream)
		deflater, _ := flate.NewWriter(nil, flate.DefaultCompression)
		w.zip.RegisterCompressor(zip.Deflate, func(out io.Writer) (io.WriteCloser, error) { deflater.Reset(out); return deflater, nil })
		w.closers = []io.Closer{w.zip}
	case ends(".tar.gz", ".tgz"):
		compressor := gzip.NewWriter(stream)
		stream, w.closers = compressor, []io.Closer{compressor}
	case ends(".tar.zst", ".tzst"):
		compressor, _ := zstd.NewWriter(stream)
		stream, w.closers = compressor, []io.Closer{compressor}
	case !ends(".tar"):
		return nil, fmt.Errorf("%q must end in .zip, .tar, .tar.gz or .tar.zst", path)
	}
	if w.zip == nil {
		w.tar = tar.NewWriter(stream)
		w.closers = append(w.closers, w.tar)
	}
	var err error
	w.file, err = os.OpenFile(filepath.Join(filepath.Dir(path), ".krum-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if failure, ok := errors.AsType[*os.PathError](err); ok {
		return nil, &os.PathError{Op: "create", Path: path, Err: failure.Err}
	}
	w.buffer.Reset(w.file)
	return w, nil
}

// Add starts a file, to which size bytes must be written.
func (w *Writer) Add(name string, size int64, modified time.Time) (io.Writer, error) {
	if w.size += size; w.zip != nil {
		return w.zip.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: modified})
	}
	return w.tar, w.tar.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o644, ModTime: modified})
}

// Unpacked returns the size of the files so far.
func (w *Writer) Unpacked() int64 { return w.size }

// Commit ends the archive, and once check has accepted the file, durably gives it its name.
func (w *Writer) Commit(check func(file string) error) (err error) {
	for _, c := range slices.Backward(w.closers) {
		err = errors.Join(err, c.Close())
	}
	if err = errors.Join(err, w.buffer.Flush(), w.file.Sync(), w.file.Close()); err == nil {
		err = check(w.file.Name())
	}
	if err == nil {
		err = os.Rename(w.file.Name(), w.path)
	}
	if dir, openErr := os.Open(filepath.Dir(w.path)); err == nil && openErr == nil {
		_ = errors.Join(dir.Sync(), dir.Close()) // Not every system can.
	}
	return err
}

// Abort removes an archive that was not committed.
func (w *Writer) Abort() {
	_ = w.file.Close()
	_ = os.Remove(w.file.Name())
}
