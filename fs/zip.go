package fs

import (
	"archive/zip"
	"fmt"
	"io"
	"io/fs"
	"strings"
)

func (a *archive) readZip(file io.ReaderAt, size int64) error {
	reader, err := zip.NewReader(file, size)
	if err != nil {
		return fmt.Errorf("it is truncated or corrupt: %w", err)
	}
	for _, entry := range reader.File {
		name, mode := strings.ReplaceAll(entry.Name, `\`, "/"), entry.Mode() // Some of Windows's tools write backslashes.
		if strings.HasSuffix(name, "/") {
			mode = fs.ModeDir
		}
		size := int64(entry.UncompressedSize64)
		if err := a.spend(size); err != nil {
			return err
		}
		load := func() (io.ReaderAt, error) { return &zipEntry{file: entry}, nil }
		if err := a.add(name, entryNode(mode, size, entry.Modified, load)); err != nil {
			return err
		}
	}
	return nil
}

// A zipEntry streams, and starts again if it is asked to go back. Its file's lock guards it.
type zipEntry struct {
	file   *zip.File
	stream io.ReadCloser
	offset int64
}

func (z *zipEntry) ReadAt(p []byte, offset int64) (n int, err error) {
	size := int64(z.file.UncompressedSize64)
	if offset >= size {
		return 0, io.EOF
	}
	if z.stream == nil || offset < z.offset {
		if z.stream, err = z.file.Open(); err != nil {
			return 0, corrupt(err)
		}
		z.offset = 0
	}
	if _, err = io.CopyN(io.Discard, z.stream, offset-z.offset); err == nil {
		n, err = io.ReadFull(z.stream, p[:min(int64(len(p)), size-offset)])
	}
	if z.offset = offset + int64(n); err == nil && z.offset == size {
		_, err = io.Copy(io.Discard, z.stream) // The checksum is compared at the end.
		_ = z.stream.Close()
		z.stream = nil
	}
	switch {
	case err != nil:
		z.stream = nil
		return 0, corrupt(err)
	case n < len(p):
		return n, io.EOF
	}
	return n, nil
}

// corrupt does not wrap its cause, since an io.EOF would pass for the end of the file.
func corrupt(cause error) error { return fmt.Errorf("the archive is corrupt: %s", cause.Error()) }
