package krum

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"krum/internal/cell"
	"krum/internal/rows"
)

// ErrUnknownMetric is wrapped by the error for a metric that none of the jobs has.
var ErrUnknownMetric = errors.New("unknown metric")

func noSuchMetric(name string, existing []string) error {
	if len(existing) == 0 {
		return fmt.Errorf("%w %q: no finished job has recorded any", ErrUnknownMetric, name)
	}
	return fmt.Errorf("%w %q: there are %s", ErrUnknownMetric, name, quoteAll(existing))
}

func quoteAll(names []string) string { return cell.List(names) }

func metricNames(folders []*Folder) ([]string, error) {
	var mu sync.Mutex
	all := Metrics{}
	errs := make([]error, len(folders))
	_ = inParallel(len(folders), func(i int) error {
		var m *Manifest
		if m, errs[i] = folders[i].Manifest(); m != nil {
			mu.Lock()
			defer mu.Unlock()
			maps.Copy(all, m.Metrics)
		}
		return nil
	})
	return slices.Sorted(maps.Keys(all)), errors.Join(errs...)
}

// A seriesSource says where a job's metric is stored, and what code it stands for.
type seriesSource struct {
	folder *Folder
	dir    string
	info   MetricInfo
	// code is the second half of the key that the attempt last answered. In a
	// traced sweep that can be later than its own.
	code string
	// sweep is the same for the answers of one sweep, and greater for a later one.
	sweep int64
}

// streamOf finds one metric in each of the folders that has it, and takes them
// for the answers of one sweep. If a manifest cannot be read, it returns the
// other jobs' stream beside the error.
func streamOf(folders []*Folder, metric string) (*Stream, error) {
	z := summarizer{metric: &metric}
	series := make([]Series, len(folders))
	faults := make([]error, len(folders))
	_ = inParallel(len(folders), func(i int) error {
		f := folders[i]
		dir, m, err := z.summary(f)
		if faults[i] = f.wrap(err); err != nil {
			return nil
		}
		if info, ok := m.Metrics[metric]; ok {
			source := &seriesSource{folder: f, dir: dir, info: info, code: m.Code.Hash[:min(len(m.Code.Hash), halfKey)]}
			series[i] = Series{Key: f.key, Callable: m.Callable, Params: m.Params, rows: &rows.Columns{Type: info.Type}, source: source}
		}
		return nil
	})
	series = slices.DeleteFunc(series, func(s Series) bool { return s.source == nil })
	err := errors.Join(faults...)
	if len(series) == 0 {
		if existing, _ := metricNames(folders); err == nil || len(existing) > 0 {
			err = errors.Join(err, fmt.Errorf("krum: %w", noSuchMetric(metric, existing)))
		}
		return nil, err
	}
	return &Stream{Series: series, metric: metric}, err
}

// collect reads one metric from each of the folders that has it.
func collect(folders []*Folder, metric string) (*Table, error) {
	return collectAll(streamOf(folders, metric))
}

// collectAll reads a stream that may have come with an error.
func collectAll(stream *Stream, faults error) (*Table, error) {
	if stream == nil {
		return nil, faults
	}
	table, err := stream.Collect()
	return table, errors.Join(faults, err)
}

// Stream is Collect for a metric that may not fit in memory.
func (s *Sweep) Stream(metric string) (*Stream, error) {
	if err := s.whole(); err != nil {
		return nil, err
	}
	return streamOf(s.answers(), metric)
}

func (s *Sweep) answers() []*Folder {
	var folders []*Folder
	for _, i := range s.distinct() {
		if job := s.Jobs[i]; job.Outcome == Done || job.Outcome == Skipped {
			folders = append(folders, job.Folder)
		}
	}
	return folders
}

// Stream is Collect for a metric that may not fit in memory.
func (f *Folder) Stream(metric string) (*Stream, error) { return streamOf([]*Folder{f}, metric) }

// Collect reads one metric over the whole store, in the order of keys. It takes
// each question once, in the done version that was last run or reused.
//
// A folder whose manifest cannot be read does not hide the rest: Collect then
// returns both the other jobs' table and an error that names the folder.
func (s *Store) Collect(metric string) (*Table, error) { return collectAll(s.Stream(metric)) }

// Stream is Collect for a metric that may not fit in memory.
func (s *Store) Stream(metric string) (*Stream, error) {
	answers, faults, err := s.answers()
	if err != nil {
		return nil, err
	}
	stream, err := streamOf(answers, metric)
	if stream != nil {
		s.dateCode(stream.Series)
	}
	return stream, errors.Join(append(faults, err)...)
}

// dateCode notes which sweep each series last answered, if their code differs.
// A job whose record cannot be read counts as a sweep of its own, which can
// only keep it apart.
func (s *Store) dateCode(series []Series) {
	if !slices.ContainsFunc(series, func(x Series) bool { return x.source.code != series[0].source.code }) {
		return
	}
	byAttempt := make(map[string]*seriesSource, len(series))
	for _, x := range series {
		x.source.sweep = x.source.folder.finished.UnixNano()
		byAttempt[x.source.folder.attempt] = x.source
	}
	uses, _ := s.uses()
	for _, u := range uses {
		r, err := s.readRecord(u.file)
		if err != nil {
			continue
		}
		for _, e := range r.Jobs {
			if source := byAttempt[e.Attempt]; source != nil {
				source.code, source.sweep = e.Key[halfKey:], u.time.UnixNano()
			}
		}
	}
}
