package krum

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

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

func quoteAll(names []string) string {
	const most = 100
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, strconv.Quote(name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}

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

// collect reads one metric from each of the folders that has it.
func collect(folders []*Folder, metric string) (*Table, error) {
	series := make([]Series, len(folders))
	err := inParallel(len(folders), func(i int) error {
		f := folders[i]
		return f.wrap(f.inside(func(dir string, m *Manifest) (err error) {
			if info, ok := m.Metrics[metric]; ok {
				series[i] = Series{Key: f.key, Params: m.Params}
				series[i].rows, err = f.store.readRows(dir, info, m.Status == StatusStaged)
			}
			return err
		}))
	})
	if err != nil {
		return nil, err
	}
	series = slices.DeleteFunc(series, func(s Series) bool { return s.rows == nil })
	if len(series) == 0 {
		existing, _ := metricNames(folders)
		return nil, fmt.Errorf("krum: %w", noSuchMetric(metric, existing))
	}
	for _, s := range series {
		if a, b := series[0].Type(), s.Type(); a != b && (!isNumber(a) || !isNumber(b)) {
			return nil, fmt.Errorf("krum: metric %q is used with two types: %s in job %s, and %s in job %s", metric, a, series[0].Key, b, s.Key)
		}
	}
	return &Table{Series: series}, nil
}

func isNumber(dtype string) bool { return dtype == rows.Float || dtype == rows.Int }
