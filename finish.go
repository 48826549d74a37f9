package krum

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// promote completes the folders of sealed jobs and commits them together. It
// returns an error, or nil, for each.
func (s *Store) promote(writers []*Writer) []error {
	errs := make([]error, len(writers))
	var ready []promotion
	jobs := make([]promotion, len(writers))
	_ = inParallel(len(writers), func(i int) error {
		jobs[i], errs[i] = writers[i].complete()
		return nil
	})
	for i, job := range jobs {
		if errs[i] == nil {
			ready = append(ready, job)
		}
	}
	var commitErr error
	if len(ready) > 0 {
		commitErr = explainWrite(s.commit(ready))
	}
	for i, w := range writers {
		if errs[i] == nil {
			errs[i] = commitErr
		}
		// Give the room back, or the next run would find the disk as full.
		if isFull(errs[i]) {
			_ = w.Discard()
		}
		w.release()
	}
	return errs
}

// complete writes a sealed job's fingerprint, manifest and marker.
func (w *Writer) complete() (promotion, error) {
	if _, err := w.Close(); isFull(err) || w.unpacked {
		return promotion{}, err
	}
	m := &w.manifest
	deps, sum, err := w.store.encodeDeps(&w.deps)
	if err != nil {
		return promotion{}, err
	}
	m.Files = map[string]File{depsFile: sum}
	outputs := w.outputs.list(w.dir, m.Files)
	marker := []byte(w.failure)
	if m.Status == StatusFailed {
		m.Files[failedMarker] = fileOf(marker)
	}
	manifest, err := formatJSON(m)
	if err != nil {
		return promotion{}, err
	}

	if max(len(manifest), len(deps)) > largestFile {
		return promotion{}, errors.New("the manifest or the fingerprint would be larger than 256 MiB")
	}

	job := promotion{key: m.Key, dir: w.dir, files: append(outputs, w.dir+"/"+metricsDir)}
	for _, info := range m.Metrics {
		job.files = append(job.files, w.dir+"/"+metricsDir+"/"+info.Name)
	}
	write := func(name string, data []byte) {
		if file := w.dir + "/" + name; err == nil {
			job.files, err = append(job.files, file), w.store.files.write(file, createNew, data)
		}
	}
	write(depsFile, deps)
	write(manifestFile, manifest)
	write(markerOf(m.Status), marker)
	if err == nil {
		err = w.store.files.remove(w.dir + "/" + journalFile)
	}
	return job, explainWrite(err)
}

// An encodedDeps is the last fingerprint that a store wrote. Most jobs of a sweep have the same.
type encodedDeps struct {
	deps *Deps
	data []byte
	sum  File
}

func (s *Store) encodeDeps(deps *Deps) ([]byte, File, error) {
	last := s.lastDeps.Load()
	if last == nil || !reflect.DeepEqual(last.deps, deps) {
		data, err := formatJSON(deps)
		if err != nil {
			return nil, File{}, err
		}
		last = &encodedDeps{new(*deps), data, fileOf(data)}
		s.lastDeps.Store(last)
	}
	return last.data, last.sum, nil
}

// A panicError is a job's panic, or its call of runtime.Goexit.
type panicError struct {
	value any
	stack []byte
}

func (p *panicError) Error() string { return fmt.Sprint("panic: ", p.value) }

func (p *panicError) Unwrap() error {
	err, _ := p.value.(error)
	return err
}

// traceback is the content of a FAILED marker: the error, its chain of causes
// with their types, and the stack of a panic.
func traceback(err error) string {
	if c := findError[*childError](err); c != nil {
		return c.traceback
	}
	var b strings.Builder
	fmt.Fprintf(&b, "%+v\n\nerror chain:\n", err)
	var describe func(err error, depth int)
	describe = func(err error, depth int) {
		const deepest = 100
		if err == nil || depth > deepest {
			return
		}
		fmt.Fprintf(&b, "%s%T: %v\n", strings.Repeat("  ", depth), err, err)
		for _, cause := range causes(err) {
			describe(cause, depth+1)
		}
	}
	describe(err, 1)
	if p := findError[*panicError](err); p != nil {
		fmt.Fprintf(&b, "\n%s", p.stack)
	}
	return b.String()
}

// causes survives an error that is a nil pointer, as fmt does.
func causes(err error) (list []error) {
	defer func() { _ = recover() }()
	if many, ok := err.(interface{ Unwrap() []error }); ok {
		return slices.Clone(many.Unwrap())
	}
	return []error{errors.Unwrap(err)}
}

func findError[E error](err error) (found E) {
	defer func() { _ = recover() }()
	found, _ = errors.AsType[E](err)
	return found
}
