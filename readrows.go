package krum

import (
	"bytes"
	"fmt"
	"os"
	"path"
	"sync"

	"krum/internal/rows"
)

var readBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// readRows reads a metric's file, and checks it against what the manifest says.
// A live file may still grow, and has nothing to be checked against.
func (s *Store) readRows(dir string, info MetricInfo, live bool) (*rows.Columns, error) {
	name := path.Join(dir, metricsDir, info.Name)
	file, err := s.files.open(name, os.O_RDONLY)
	if isMissing(err) {
		return nil, damaged(name, err)
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	buf := readBuffers.Get().(*bytes.Buffer)
	defer readBuffers.Put(buf)
	buf.Reset()
	const trusted = 64 << 20 // the manifest may be wrong about a size
	buf.Grow(int(min(max(info.Size, 0), trusted)) + bytes.MinRead)
	if _, err := buf.ReadFrom(file); err != nil {
		return nil, err
	}
	if err := info.verify(name, buf.Bytes()); err != nil {
		return nil, err
	}
	columns, err := rows.Parse(buf.Bytes(), info.Type, live)
	if err == nil && info.Rows != nil && columns.Steps.Len() != *info.Rows {
		err = fmt.Errorf("it has %d rows of the %d that were written", columns.Steps.Len(), *info.Rows)
	}
	if err != nil {
		return nil, damaged(name, err)
	}
	return columns, nil
}

// scanRows gives yield the rows of a finished job's metric, in order, in one or
// more parts. A part is valid until yield returns, and yield's error ends the scan.
func (s *Store) scanRows(dir string, info MetricInfo, yield func(*rows.Columns) error) error {
	columns, err := s.readRows(dir, info, false)
	if err != nil {
		return err
	}
	return yield(columns)
}
