package krum

import (
	"errors"
	"fmt"
	"io"
	"iter"

	"krum/internal/rows"
)

// A Stream is a Table whose rows are still in the store. It reads them a part
// at a time, as often as asked.
type Stream struct {
	// Series has an element with no rows for each job that has the metric.
	// Remove or reorder them to choose what is read.
	Series []Series

	metric string
}

// Where is Table.Where, before any row is read.
func (s *Stream) Where(conditions ...string) (*Stream, error) {
	t, err := (&Table{s.Series}).Where(conditions...)
	if err != nil {
		return nil, err
	}
	return &Stream{t.Series, s.metric}, nil
}

// Columns returns the header of WriteCSV.
func (s *Stream) Columns() []string { return (&Table{s.Series}).Columns() }

// WriteCSV is Table.WriteCSV in constant memory.
func (s *Stream) WriteCSV(w io.Writer) error { return writeCSV(w, s.Series, s.Parts(), appendText) }

// WriteRawCSV is Table.WriteRawCSV in constant memory.
func (s *Stream) WriteRawCSV(w io.Writer) error {
	return writeCSV(w, s.Series, s.Parts(), rows.AppendString)
}

// checkTypes lets integers and floats share a table, and nothing else.
func (s *Stream) checkTypes() error {
	isNumber := func(dtype string) bool { return dtype == rows.Float || dtype == rows.Int }
	for _, x := range s.Series {
		first := s.Series[0]
		if a, b := first.Type(), x.Type(); a != b && (!isNumber(a) || !isNumber(b)) {
			return fmt.Errorf("krum: metric %q is used with two types: %s in job %s, and %s in job %s", s.metric, a, first.Key, b, x.Key)
		}
	}
	return nil
}

// Collect reads all the rows into memory. A file that does not match its digest
// is an error that names it, and there is no table then.
func (s *Stream) Collect() (*Table, error) {
	if err := s.checkTypes(); err != nil {
		return nil, err
	}
	series := make([]Series, len(s.Series))
	err := inParallel(len(series), func(i int) (err error) {
		series[i] = s.Series[i]
		series[i].rows, err = series[i].source.read(s.metric)
		return err
	})
	if err != nil {
		return nil, err
	}
	return &Table{series}, nil
}

func (src *seriesSource) read(metric string) (columns *rows.Columns, err error) {
	f := src.folder
	if src.info.BLAKE3 != "" { // which proves that the rows are this attempt's
		if columns, err = f.store.readRows(src.dir, src.info, false); err == nil {
			return columns, nil
		}
	}
	err = f.inside(func(dir string, m *Manifest) (err error) {
		columns, err = f.store.readRows(dir, m.Metrics[metric], m.Status == StatusStaged)
		return err
	})
	return columns, f.wrap(err)
}

// Parts yields each job's rows in order, as one or more Series. A part's rows
// are valid until the next is asked for. An error ends the iteration; since a
// digest is checked at the end of its file, it voids the parts of that job.
func (s *Stream) Parts() iter.Seq2[Series, error] {
	return func(yield func(Series, error) bool) {
		err := s.checkTypes()
		for i := 0; i < len(s.Series) && err == nil; i++ {
			part := s.Series[i]
			err = part.source.scan(s.metric, func(columns *rows.Columns) bool {
				part.rows = columns
				return yield(part, nil)
			})
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield(Series{}, err)
		}
	}
}

var errStopped = errors.New("the caller wants no more rows")

func (src *seriesSource) scan(metric string, yield func(*rows.Columns) bool) error {
	f := src.folder
	begun, stopped := false, false
	give := func(columns *rows.Columns) error {
		if begun, stopped = true, !yield(columns); stopped {
			return errStopped
		}
		return nil
	}
	// A file this small is checked before any of it is given out.
	const small = 1 << 20
	if info := src.info; info.Rows == nil || info.converted || info.BLAKE3 != "" && info.Size < small && *info.Rows < small {
		columns, err := src.read(metric)
		if err != nil {
			return err
		}
		return give(columns)
	}
	err := f.inside(func(dir string, m *Manifest) error {
		if begun {
			return errors.New("it was replaced while its rows were read; read it again")
		}
		return f.store.scanRows(dir, m.Metrics[metric], give)
	})
	if stopped {
		return errStopped
	}
	return f.wrap(err)
}
