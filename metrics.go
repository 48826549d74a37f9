package krum

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/zeebo/blake3"

	"krum/internal/rows"
)

// Value is any number, bool or string type.
type Value interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr |
		~float32 | ~float64 | ~complex64 | ~complex128 | ~bool | ~string
}

// A Metric is a named series of values in one job. Any of the job's goroutines
// may push to it.
type Metric[T Value] struct{ sink *sink }

// NewMetric returns the current job's metric of that name, which may be any
// string. Asking again gives the same series; asking with another type fails
// the job. It panics if ctx does not belong to a job, since every row would be lost.
func NewMetric[T Value](ctx context.Context, name string) *Metric[T] {
	r := CurrentJob(ctx)
	if r == nil {
		panic(fmt.Errorf("krum: metric %q is outside a job: use the context that Run gives the job, or WithJob", name))
	}
	return &Metric[T]{r.sink(name, reflect.TypeFor[T]().Kind())}
}

// Push appends a row. Once it returns, the row survives the death of the
// process. A write error cancels the job's context and fails the job.
//
// A push after the job has returned fails that job while its sweep is still
// running, and panics afterwards.
func (m *Metric[T]) Push(step int, v T) {
	s := m.sink
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		s.rec.tooLate(fmt.Sprintf("step %d of metric %q was pushed", step, s.name))
		return
	}
	start := len(s.unhashed)
	b := rows.AppendStep(s.unhashed, step)
	switch v := reflect.ValueOf(v); s.kind {
	case reflect.Float64:
		b = rows.AppendFloat(b, v.Float(), 64)
	case reflect.Float32:
		b = rows.AppendFloat(b, v.Float(), 32)
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		b = strconv.AppendInt(b, v.Int(), 10)
	case reflect.Bool:
		b = rows.AppendBool(b, v.Bool())
	case reflect.String:
		b = rows.AppendString(b, v.String())
	case reflect.Complex64, reflect.Complex128:
		b = append(b, strconv.FormatComplex(v.Complex(), 'g', -1, v.Type().Bits())...)
	default:
		b = strconv.AppendUint(b, v.Uint(), 10)
	}
	s.unhashed = append(b, '\n')
	s.writeRow(start)
	s.mu.Unlock()
}

func dtypeOf(kind reflect.Kind) string {
	switch kind {
	case reflect.Float32, reflect.Float64:
		return rows.Float
	case reflect.Bool:
		return rows.Bool
	case reflect.String, reflect.Complex64, reflect.Complex128:
		return rows.String
	}
	return rows.Int
}

const (
	// The process keeps this many metric files open. Any others are opened for
	// each row, until they are long enough to be mapped.
	mostHandles = 64
	// Mapping a file costs about as much as this many writes.
	mapAfterRows = 100
	// BLAKE3 is fastest on runs of several blocks.
	hashEvery = 8 << 10
)

var handles atomic.Int32

// A sink is the file behind a Metric.
type sink struct {
	rec  *Recorder
	name string
	kind reflect.Kind

	mu       sync.Mutex
	info     MetricInfo
	rows     int
	mapAt    int            // the row at which the file is worth mapping
	path     string         // of the file that rows are appended to
	written  int64          // its size
	out      io.WriteCloser // nil if the file is opened for each row
	isHandle bool           // out counts towards mostHandles
	hash     *blake3.Hasher // made once there is enough to hash
	unhashed []byte
	kept     []byte // the rows since the last checkpoint, if the job makes any
	broken   bool   // the job has failed, and rows are dropped
	closed   bool
}

// sink returns the metric of that name, and creates its file the first time.
func (r *Recorder) sink(name string, kind reflect.Kind) *sink {
	s, err := r.register(name, kind)
	if err != nil {
		r.fail(fmt.Errorf("metric %q: %w", name, err))
		return &sink{rec: r, name: name, kind: kind, broken: true}
	}
	return s
}

func (r *Recorder) register(name string, kind reflect.Kind) (*sink, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := &sink{rec: r, name: name, kind: kind, closed: r.closed}
	if r.closed {
		return s, nil
	}
	if first, ok := r.sinks[name]; ok && first.kind != kind {
		return nil, fmt.Errorf("it is used with two types, %s and %s", first.kind, kind)
	} else if ok {
		return first, nil
	}
	if _, ok := r.metrics[name]; ok {
		return nil, errors.New("it was adopted from another recorder")
	}
	err := s.create(false)
	if isTaken(err) {
		err = s.create(true)
	}
	if err != nil {
		return nil, err
	}
	r.sinks[name], r.metrics[name], r.taken[strings.ToLower(s.info.Name)] = s, s.info, true
	return s, r.store.writeJournal(r.dir, appendTo, journalLine{Metrics: Metrics{name: s.info}})
}

func (s *sink) create(unique bool) error {
	s.info = MetricInfo{Type: dtypeOf(s.kind), Name: rows.Escape(s.name, unique) + ".csv"}
	if s.rec.compress {
		s.info.Name += compressedSuffix
	}
	if s.rec.taken[strings.ToLower(s.info.Name)] {
		return os.ErrExist
	}
	file := s.rec.dir + "/" + metricsDir + "/" + s.info.Name
	if !s.rec.compress {
		s.unhashed = append(make([]byte, 0, 512), rows.Header...)
		return s.begin(file, s.unhashed)
	}
	s.rec.packed.Add(1)
	if err := s.rec.store.files.write(file, createNew, nil); err != nil {
		return err
	}
	return s.begin(tailName(file, 0), []byte(rows.Header))
}

// begin creates the file that rows are appended to.
func (s *sink) begin(name string, header []byte) error {
	file, err := s.rec.store.files.open(name, createNew|os.O_APPEND)
	if err != nil {
		return err
	}
	s.path, s.written, s.mapAt, s.out, s.isHandle = name, int64(len(header)), max(s.rows, mapAfterRows), file, true
	tooMany := handles.Add(1) > mostHandles
	if err := writeAll(file, header); err != nil || tooMany {
		return errors.Join(err, s.closeOut())
	}
	return nil
}

// writeRow writes the row at the end of unhashed, from start on.
func (s *sink) writeRow(start int) {
	row := s.unhashed[start:]
	var err error
	if len(row) > rows.LongestRow {
		err = rows.ErrLongRow
	} else if s.rows == s.mapAt && !s.broken {
		err = s.switchToMapping()
	}
	switch {
	case s.broken || err != nil:
	case s.out != nil:
		err = writeAll(s.out, row)
	default:
		err = s.rec.store.files.write(s.path, appendTo, row)
	}
	if s.broken || err != nil {
		s.unhashed = s.unhashed[:start]
		s.report(err)
		return
	}
	s.rows++
	if s.rec.resumable.Load() {
		s.kept = append(s.kept, row...)
	}
	s.written += int64(len(row))
	if s.rec.compress {
		if s.unhashed = s.unhashed[:0]; s.written >= segmentSize || s.written >= smallSegmentSize && s.rec.packed.Load() > manyMetrics {
			s.report(s.packTail(false))
		}
	} else if len(s.unhashed) >= hashEvery {
		if s.hash == nil {
			s.hash = blake3.New()
		}
		_, _ = s.hash.Write(s.unhashed)
		s.unhashed = s.unhashed[:0]
	}
}

func (s *sink) report(err error) {
	if err != nil {
		s.broken = true
		s.rec.fail(fmt.Errorf("metric %q: %w", s.name, err))
	}
}

// switchToMapping goes on with plain writes if the file cannot be mapped.
func (s *sink) switchToMapping() error {
	fsys, ok := s.rec.store.files.fs.(mapFS)
	if !ok {
		return nil
	}
	mapped, err := fsys.MapAppend(s.path)
	if err != nil {
		return nil
	}
	err = s.closeOut()
	s.out = mapped
	return err
}

func (s *sink) closeOut() error {
	out := s.out
	if s.isHandle {
		handles.Add(-1)
	}
	if s.out, s.isHandle = nil, false; out == nil {
		return nil
	}
	return out.Close()
}

// close ends the file, and describes it.
func (s *sink) close() MetricInfo {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.report(s.closeOut())
	if s.rec.compress {
		err := s.packTail(true)
		s.report(err)
		s.rec.unpacked = s.rec.unpacked || err != nil
	} else if s.info.Size = s.written; s.broken {
		// Drop a half-written row, so that the failed job's rows can be read.
		_ = s.rec.store.files.truncate(s.path, s.written)
	}
	if s.hash == nil {
		s.info.File = fileOf(s.unhashed)
	} else {
		_, _ = s.hash.Write(s.unhashed)
		s.info.BLAKE3 = hex.EncodeToString(s.hash.Sum(nil))
	}
	s.info.Rows, s.hash, s.unhashed = new(s.rows), nil, nil
	return s.info
}
