package krum

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"krum/internal/owner"
	"krum/internal/rows"
)

// A Fault is one stored file that is missing, cannot be read or is not as it was written.
type Fault struct {
	Key      string // of the job; empty for a sweep's record
	File     string // relative to the store's root
	Err      error
	SetAside bool // the job's folder has been moved to .damaged, so that it runs again
}

// CheckOptions adjust Store.Check. Nil gives the defaults.
type CheckOptions struct {
	Sweep    string // check only the sweep with this name
	Repair   bool   // set damaged jobs aside; nothing is deleted
	Progress func(done, total int)
}

// Check verifies every finished attempt against its digests, and every sweep's
// record. It returns the faults in the order of their files.
func (s *Store) Check(ctx context.Context, opts *CheckOptions) ([]Fault, error) {
	if opts == nil {
		opts = new(CheckOptions)
	}
	faults, err := s.check(ctx, opts)
	slices.SortStableFunc(faults, func(a, b Fault) int { return strings.Compare(a.File, b.File) })
	if err != nil {
		return faults, fmt.Errorf("krum: check: %w", explainWrite(err))
	}
	return faults, nil
}

func (s *Store) check(ctx context.Context, opts *CheckOptions) ([]Fault, error) {
	attempts, err := s.attemptsOf(opts.Sweep)
	if err != nil {
		return nil, err
	}
	found := make([][]Fault, len(attempts))
	err = eachWithProgress(ctx, len(attempts), opts.Progress, func(i int) error {
		found[i] = attempts[i].faults()
		if !opts.Repair || !slices.ContainsFunc(found[i], func(f Fault) bool { return errors.Is(f.Err, ErrDamaged) }) {
			return nil
		}
		moved, err := s.quarantine(attempts[i])
		for j := range found[i] {
			found[i][j].SetAside = moved
		}
		return err
	})
	if opts.Sweep != "" || err != nil {
		return slices.Concat(found...), err
	}
	more, err := s.checkRest()
	return append(slices.Concat(found...), more...), err
}

// attemptsOf returns the attempts of a named sweep, or with no name those of the store.
func (s *Store) attemptsOf(sweep string) ([]*Folder, error) {
	if sweep == "" {
		return s.allAttempts()
	}
	named, err := s.Sweep(sweep)
	if err != nil {
		return nil, err
	}
	return named.folders(), nil
}

func eachWithProgress(ctx context.Context, n int, progress func(done, total int), do func(i int) error) error {
	var mu sync.Mutex
	done := 0
	return inParallel(n, func(i int) error {
		if ctx.Err() != nil {
			return interruption(ctx)
		}
		err := do(i)
		mu.Lock()
		defer mu.Unlock()
		if done++; progress != nil {
			progress(done, n)
		}
		return err
	})
}

// faults reads all of an attempt.
func (f *Folder) faults() (faults []Fault) {
	err := f.inside(func(dir string, m *Manifest) error {
		faults = nil
		note := func(name string, err error) {
			if err != nil {
				faults = append(faults, Fault{Key: f.key, File: path.Join(dir, name), Err: err})
			}
		}
		if m.Key != f.key && m.Question != "" {
			note(manifestFile, damaged(path.Join(dir, manifestFile), fmt.Errorf("it is that of job %s", printable(m.Key))))
		}
		for _, name := range slices.Sorted(maps.Keys(m.Files)) {
			file, err := openChecked(f.store.files, path.Join(dir, name), m.Files[name])
			if note(name, err); err == nil {
				_ = file.Close()
			}
		}
		for _, info := range m.Metrics {
			note(path.Join(metricsDir, info.Name), f.store.scanRows(dir, info, func(*rows.Columns) error { return nil }))
		}
		if len(faults) > 0 {
			return faults[0].Err
		}
		return nil
	})
	if err != nil && len(faults) == 0 {
		return []Fault{{Key: f.key, File: path.Join(f.dir, manifestFile), Err: err}}
	}
	return faults
}

// checkRest looks at the records, and for job folders that have lost their marker.
func (s *Store) checkRest() (faults []Fault, err error) {
	keys, err := s.keys(".")
	unmarked := make([]bool, len(keys))
	_ = inParallel(len(keys), func(i int) error {
		f := s.openFolder(keys[i], keys[i])
		unmarked[i] = f.status == StatusAbsent && f.attempt != "" && s.openFolder(keys[i], keys[i]).attempt == f.attempt
		return nil
	})
	for i, key := range keys {
		if marker := path.Join(key, doneMarker); unmarked[i] {
			faults = append(faults, Fault{Key: key, File: marker, Err: damaged(marker, fs.ErrNotExist)})
		}
	}
	records, listErr := s.recordFiles()
	for _, file := range records {
		if _, err := s.readRecord(file); err != nil && !isMissing(err) {
			faults = append(faults, Fault{File: file, Err: err})
		}
	}
	return faults, errors.Join(err, listErr)
}

// quarantine moves an attempt to where no sweep looks, and reports whether it was there to move.
func (s *Store) quarantine(f *Folder) (moved bool, err error) {
	dir := f.dir
	if f.fault == nil {
		if err := s.makeHomes([]string{path.Join(attemptsDir, f.key)}); err != nil {
			return false, err
		}
		if moved, err := s.withdraw(f); err == nil {
			dir = moved
		} else if !errors.Is(err, ErrDamaged) {
			return false, err
		}
	}
	if there := s.openFolder(f.key, dir); there.attempt != f.attempt || there.status == StatusAbsent {
		return false, nil // A sweep has replaced it.
	}
	if err = s.files.mkdirAll(damagedDir); err == nil {
		err = s.files.rename(dir, path.Join(damagedDir, f.key+"."+owner.Random()))
	}
	if err != nil {
		return false, err
	}
	return true, s.files.sync(damagedDir, path.Dir(dir), ".")
}

// withdraw sets an attempt aside, in a home that exists, and returns where it lies.
// Only there is a name sure to mean that attempt, and no other that replaces it.
func (s *Store) withdraw(f *Folder) (string, error) {
	dir, _, err := f.locate()
	if err != nil || dir != f.key {
		return dir, err
	}
	if err := s.setAside(f.key); err != nil {
		return "", err
	}
	return s.withdraw(f)
}
