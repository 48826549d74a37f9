package krum

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

// A Folder is one attempt at one job. It goes on reading that attempt after
// another has taken its key, and never mixes the two.
type Folder struct {
	store    *Store
	key      string
	dir      string // where it was when opened
	status   Status
	attempt  string
	question string
	finished time.Time
	deps     File
	fault    error // why its manifest cannot be used
}

// Folder returns what the store holds under a key. If that is nothing, its
// status is StatusAbsent.
func (s *Store) Folder(key string) (*Folder, error) {
	if err := checkKey(key); err != nil {
		return nil, fmt.Errorf("krum: %w", err)
	}
	f := s.openFolder(key, key)
	if f.fault != nil && !errors.Is(f.fault, ErrDamaged) {
		return nil, fmt.Errorf("krum: %w", f.fault)
	}
	return f, nil
}

// openFolder reads the state of the attempt in dir. The manifest says which
// marker counts, since a union of filesystems can show both.
func (s *Store) openFolder(key, dir string) *Folder {
	f := &Folder{store: s, key: key, dir: dir, status: StatusAbsent}
	file := dir + "/" + manifestFile
	data, err := s.files.read(file)
	var h head
	if err == nil {
		h, err = parseHead(file, data)
	}
	if err == nil {
		f.attempt, f.question, f.finished, f.deps = h.Attempt, h.Question, h.Timings.Finished, h.Files.Deps
		marked, err := s.files.exists(dir + "/" + markerOf(h.Status))
		if f.fault = err; marked {
			f.status = h.Status
		}
		return f
	}
	for _, status := range []Status{StatusDone, StatusFailed} {
		if marked, _ := s.files.exists(dir + "/" + markerOf(status)); marked {
			f.status = status
		}
	}
	switch {
	case !isMissing(err):
		f.fault = err
	case f.status != StatusAbsent:
		if arrived, _ := s.files.exists(file); arrived {
			return s.openFolder(key, dir) // promoted between the two looks
		}
		if marked, _ := s.files.exists(dir + "/" + markerOf(f.status)); !marked {
			return s.openFolder(key, dir) // and set aside again
		}
		f.fault = damaged(file, err)
	}
	return f
}

func markerOf(status Status) string {
	if status == StatusDone {
		return doneMarker
	}
	return failedMarker
}

// Key returns the job's key.
func (f *Folder) Key() string { return f.key }

// Status returns the attempt's state, as it was when the Folder was made.
func (f *Folder) Status() Status { return f.status }

// Path returns the attempt's directory, relative to the store's root. That is
// its key until another attempt takes its place.
func (f *Folder) Path() string {
	if dir, _, err := f.locate(); err == nil {
		return dir
	}
	return f.dir
}

// locate finds the attempt and reads its manifest. An attempt only ever moves
// from staging to its key and from there aside, so looking in that order
// cannot miss it.
func (f *Folder) locate() (dir string, m *Manifest, err error) {
	switch {
	case f.fault != nil:
		return "", nil, f.fault
	case f.status == StatusAbsent:
		return "", nil, fmt.Errorf("no job has finished under the key %s", f.key)
	}
	found := func(where string) bool {
		var e error
		if m, e = f.store.readManifest(where); e != nil && !isMissing(e) && err == nil {
			err = e
		}
		dir = where
		return e == nil && attemptID(m.Attempt, m.Timings.Finished) == f.attempt
	}
	if found(f.dir) || f.dir != f.key && found(f.key) {
		return dir, m, nil
	}
	aside, listErr := f.store.asideDirs(f.key)
	if slices.ContainsFunc(aside, found) {
		return dir, m, nil
	}
	if err = errors.Join(err, listErr); err == nil {
		err = damaged(path.Join(f.dir, manifestFile), fmt.Errorf("attempt %s is gone", f.attempt))
	}
	return "", nil, err
}

func (s *Store) readManifest(dir string) (*Manifest, error) {
	if strings.HasPrefix(dir, stagingDir+"/") {
		return s.readStaged(dir)
	}
	return s.readFinished(dir)
}

func (s *Store) readFinished(dir string) (*Manifest, error) {
	file := dir + "/" + manifestFile
	data, err := s.files.read(file)
	if err != nil {
		return nil, err
	}
	m := new(Manifest)
	if err := parseJSON(file, data, m); err != nil {
		return nil, err
	}
	if m.Format > format {
		return nil, checkFormat(file, data)
	}
	for name := range m.Files {
		if !fs.ValidPath(name) || strings.Contains(name, `\`) {
			return nil, damaged(file, fmt.Errorf("%q does not name a file in the job's folder", name))
		}
	}
	if m.Format == 0 && bytes.Contains(data, []byte("\r\n")) && !strings.HasPrefix(m.Environment.Platform, "Windows") {
		for name, info := range m.Metrics {
			info.converted = true
			m.Metrics[name] = info
		}
	}
	return m, nil
}

// inside calls read on the attempt's directory, and again if the attempt moved
// meanwhile. What read has checked against a digest is this attempt's for sure.
func (f *Folder) inside(read func(dir string, m *Manifest) error) error {
	dir, m, err := f.locate()
	for err == nil {
		readErr := read(dir, m)
		if readErr == nil && m.Format > 0 {
			return nil
		}
		before := dir
		if dir, m, err = f.locate(); dir == before {
			return readErr
		}
	}
	return err
}

// readFile returns a file that the manifest lists, checked against its digest.
func (f *Folder) readFile(name string) (data []byte, err error) {
	err = f.inside(func(dir string, m *Manifest) (err error) {
		file := path.Join(dir, name)
		if data, err = f.store.files.read(file); isMissing(err) {
			return damaged(file, err)
		} else if err != nil {
			return err
		}
		return m.Files[name].verify(file, data)
	})
	return data, err
}

func (f *Folder) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("krum: job %s: %w", f.key, err)
}

// Manifest reads the job's manifest.
func (f *Folder) Manifest() (*Manifest, error) {
	_, m, err := f.locate()
	return m, f.wrap(err)
}

// Deps reads the job's fingerprint.
func (f *Folder) Deps() (*Deps, error) {
	data, err := f.readFile(depsFile)
	deps := new(Deps)
	if err == nil {
		err = parseJSON(path.Join(f.dir, depsFile), data, deps)
	}
	if err != nil {
		return nil, f.wrap(err)
	}
	return deps, nil
}

// Traceback returns a failed job's error chain or stack, and "" for any other job.
func (f *Folder) Traceback() (string, error) {
	if f.status != StatusFailed {
		return "", nil
	}
	data, err := f.readFile(failedMarker)
	return string(data), f.wrap(err)
}

// failure returns the first line of a failed job's traceback.
func (f *Folder) failure() error {
	text, err := f.Traceback()
	message, _, _ := strings.Cut(text, "\n")
	return cmp.Or(err, errors.New(message))
}

// MetricNames returns the names of the job's metrics, sorted.
func (f *Folder) MetricNames() ([]string, error) {
	m, err := f.Manifest()
	if err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(m.Metrics)), nil
}

// MetricRows returns a metric's number of rows, without opening its file.
// It is not known for a staged job, nor for a metric that the job lacks.
func (f *Folder) MetricRows(name string) (rows int, known bool, err error) {
	m, err := f.Manifest()
	if err != nil || m.Metrics[name].Rows == nil {
		return 0, false, err
	}
	return *m.Metrics[name].Rows, true, nil
}

// MetricPath returns a metric's file, relative to the store's root.
func (f *Folder) MetricPath(name string) (string, error) {
	dir, m, err := f.locate()
	if err != nil {
		return "", f.wrap(err)
	}
	info, ok := m.Metrics[name]
	if !ok {
		return "", f.wrap(noSuchMetric(name, slices.Sorted(maps.Keys(m.Metrics))))
	}
	return path.Join(dir, metricsDir, info.Name), nil
}

// Collect reads one metric of this attempt, be it done, failed or staged.
func (f *Folder) Collect(metric string) (*Table, error) { return collect([]*Folder{f}, metric) }
