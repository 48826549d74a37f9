package fs

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

func gunzip(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }

func unzstd(r io.Reader) (io.ReadCloser, error) {
	const largestWindow = 128 << 20 // as for zstd -d
	decoder, err := zstd.NewReader(r, zstd.WithDecoderMaxWindow(largestWindow))
	if err != nil {
		return nil, err
	}
	return decoder.IOReadCloser(), nil
}

// unpack reads a compressed tar through a temporary file, since it has no index to seek by.
func (a *archive) unpack(file *os.File, decompress func(io.Reader) (io.ReadCloser, error)) error {
	stream, err := decompress(file)
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	temp, err := os.CreateTemp("", "krum-archive-")
	if err != nil {
		return err
	}
	linked := os.Remove(temp.Name()) != nil // Windows removes no open file
	a.close = func() error {
		err := errors.Join(file.Close(), temp.Close())
		if linked {
			err = errors.Join(err, os.Remove(temp.Name()))
		}
		return err
	}
	size, err := io.Copy(temp, io.LimitReader(stream, a.budget+1))
	if err != nil {
		return fmt.Errorf("it is truncated or corrupt, or there is no room to unpack it: %w", err)
	} else if size > a.budget {
		return errExpands
	}
	return a.readTar(temp, size)
}

func (a *archive) readTar(file io.ReaderAt, size int64) error {
	const block = 512
	whole := io.NewSectionReader(file, 0, size)
	reader, end := tar.NewReader(whole), int64(0)
	for {
		header, err := reader.Next()
		start, _ := whole.Seek(0, io.SeekCurrent)
		switch {
		case err == io.EOF && start-end >= block:
			return nil
		case err != nil && end == 0:
			return errNoArchive
		case err == io.EOF: // The reader takes an end between two entries for the archive's.
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return fmt.Errorf("it is truncated or corrupt: %w", err)
		}
		var content io.ReaderAt = io.NewSectionReader(file, start, header.Size)
		end = start + header.Size
		if header.Typeflag == tar.TypeGNUSparse || header.PAXRecords["GNU.sparse.major"]+header.PAXRecords["GNU.sparse.size"] != "" {
			if content, err = a.readSparse(reader, header.Size); err != nil {
				return err
			}
			end, _ = whole.Seek(0, io.SeekCurrent)
		}
		end = (end + block - 1) / block * block
		n := entryNode(header.FileInfo().Mode(), header.Size, header.ModTime, func() (io.ReaderAt, error) { return content, nil })
		switch header.Typeflag {
		case tar.TypeXGlobalHeader:
			end = start
			continue
		case tar.TypeLink:
			target, _ := clean(header.Linkname)
			if n, _ = a.find(target); n.kind() != aFile {
				n = entryNode(fs.ModeSymlink, 0, header.ModTime, nil)
			}
		}
		if err := a.add(header.Name, n); err != nil {
			return err
		}
	}
}

// readSparse holds a file with holes in memory, since its bytes are not in one place.
func (a *archive) readSparse(entry io.Reader, size int64) (io.ReaderAt, error) {
	if size > expansionAllowance || a.spend(size) != nil {
		return nil, errExpands
	}
	data, err := io.ReadAll(entry)
	return bytes.NewReader(data), err
}
