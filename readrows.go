package krum

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/zeebo/blake3"

	"krum/internal/rows"
)

var hashers = sync.Pool{New: func() any { return blake3.New() }}

// readRows reads a metric's file, and checks it against what the manifest says.
// A live file may still grow, and has nothing to be checked against.
func (s *Store) readRows(dir string, info MetricInfo, live bool) (*rows.Columns, error) {
	var expected int
	if perRow := int64(4); info.Rows != nil {
		if info.compressed() {
			perRow = 1
		}
		const trusted = 1 << 24 // the manifest may be wrong
		expected = int(max(0, min(int64(*info.Rows), info.Size/perRow, trusted)))
	}
	columns := rows.NewColumns(info.Type, expected)
	if err := s.scan(dir, info, live, &rows.Scanner{Into: columns}); err != nil {
		return nil, err
	}
	return columns, nil
}

// scanRows gives yield the rows of a finished job's metric, in order, in one or
// more parts. A part is valid until yield returns, and yield's error ends the scan.
func (s *Store) scanRows(dir string, info MetricInfo, yield func(*rows.Columns) error) error {
	columns := rows.NewColumns(info.Type, 0)
	return s.scan(dir, info, false, &rows.Scanner{Into: columns, Part: func([]byte) error {
		defer columns.Reset()
		return yield(columns)
	}})
}

// A watchedReader hashes what passes, and tells the filesystem's errors from the content's.
type watchedReader struct {
	io.Reader
	hash *blake3.Hasher
	crlf bool // the first line ends as on Windows
	size int64
	err  error
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.crlf = r.crlf || r.size == 0 && bytes.HasPrefix(p[:n], []byte("step,value\r\n"))
	r.size += int64(n)
	_, _ = r.hash.Write(p[:n])
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}

func (s *Store) scan(dir string, info MetricInfo, live bool, scanner *rows.Scanner) error {
	name := path.Join(dir, metricsDir, info.Name)
	if scanner.Live, scanner.Most = live, info.Rows; live {
		return s.readLive(name, scanner.Scan)
	}
	return s.withFile(name, func(file io.Reader, size int64) (err error) {
		source := &watchedReader{Reader: file, hash: hashers.Get().(*blake3.Hasher)}
		defer hashers.Put(source.hash)
		source.hash.Reset()
		switch {
		case info.BLAKE3 != "" && size != info.Size:
			_, _ = source.Read(make([]byte, len(rows.Header)+1))
			return mismatch(name, size, info.Size, source.crlf)
		case info.compressed():
			err = expand(source, size, scanner.Scan)
		default:
			err = scanner.Scan(source)
		}
		switch {
		case source.err != nil || errors.Is(err, errStopped):
			return errors.Join(source.err, err)
		case err != nil:
			return damaged(name, err)
		case info.BLAKE3 != "" && hex.EncodeToString(source.hash.Sum(nil)) != info.BLAKE3:
			return mismatch(name, size, info.Size, false)
		case info.Rows != nil && scanner.Rows != *info.Rows:
			return damaged(name, fmt.Errorf("it has %d rows of the %d that were written", scanner.Rows, *info.Rows))
		case info.converted && slices.ContainsFunc(scanner.Into.Strings, func(v string) bool { return strings.Contains(v, "\n") }):
			return damaged(name, errors.New("the store's line ends were changed, as git does on Windows, and a value here has one inside it"))
		}
		return nil
	})
}

func mismatch(name string, size, written int64, lineEnds bool) error {
	if lineEnds {
		return damaged(name, errors.New("its line ends were changed, as git does on Windows; copy the store again as binary"))
	}
	return damaged(name, fmt.Errorf("its %d bytes do not match the digest of the %d that were written", size, written))
}

// mend rewrites a dead process's metric with its whole rows, and describes it.
func (s *Store) mend(dir string, info MetricInfo) (MetricInfo, error) {
	name := path.Join(dir, metricsDir, info.Name)
	file, err := s.files.create(name + ".mended")
	if err != nil {
		return info, err
	}
	hash := blake3.New()
	keep := func(text []byte) error {
		if info.compressed() {
			text = encodeSegment(text)
		}
		info.Size += int64(len(text))
		return writeAll(io.MultiWriter(file, hash), text)
	}
	info.Size = 0
	scanner := &rows.Scanner{Into: rows.NewColumns(info.Type, 0), Live: true}
	scanner.Part = func(text []byte) error {
		scanner.Into.Reset()
		return keep(text)
	}
	if err := errors.Join(keep([]byte(rows.Header)), s.readLive(name, scanner.Scan), file.Close()); err != nil {
		return info, err
	}
	info.Rows, info.BLAKE3 = &scanner.Rows, hex.EncodeToString(hash.Sum(nil))
	err = s.files.rename(name+".mended", name)
	names, listErr := s.files.list(path.Dir(name))
	for _, other := range names {
		if digits, ok := strings.CutPrefix(other, info.Name+"."); ok && strings.Trim(digits, "0123456789") == "" {
			err = errors.Join(err, s.files.remove(path.Join(path.Dir(name), other)))
		}
	}
	return info, errors.Join(err, listErr)
}
