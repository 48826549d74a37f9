package krum

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

func listError(err error) error { return fmt.Errorf("krum: list jobs: %w", err) }

// Folders returns the folder at each key, done or failed, sorted by key.
// A damaged folder is among them, and its methods say what is wrong.
func (s *Store) Folders() ([]*Folder, error) {
	if err := s.checkStore(); err != nil {
		return nil, listError(err)
	}
	keys, err := s.keys(".")
	if err != nil {
		return nil, listError(err)
	}
	return s.openFolders(keys, func(key string) string { return key }), nil
}

// Done returns those of Folders that are done.
func (s *Store) Done() ([]*Folder, error) {
	folders, err := s.Folders()
	return slices.DeleteFunc(folders, func(f *Folder) bool { return f.status != StatusDone }), err
}

// Attempts returns every finished attempt under a key: the current one, then
// those that it replaced, newest first.
func (s *Store) Attempts(key string) ([]*Folder, error) {
	current, err := s.Folder(key)
	if err != nil {
		return nil, err
	}
	attempts, err := s.aside(key)
	if err != nil {
		return nil, listError(err)
	}
	if current.status == StatusAbsent {
		return attempts, nil
	}
	attempts = slices.DeleteFunc(attempts, func(f *Folder) bool { return f.attempt == current.attempt && f.fault == nil })
	return slices.Insert(attempts, 0, current), nil
}

// keys returns the names in a directory that could be keys, sorted.
func (s *Store) keys(dir string) ([]string, error) {
	names, err := s.files.list(dir)
	names = slices.DeleteFunc(names, func(name string) bool { return checkKey(name) != nil })
	slices.Sort(names)
	return names, err
}

// openFolders opens those of dirs that hold a job, or may.
func (s *Store) openFolders(dirs []string, keyOf func(dir string) string) []*Folder {
	folders := make([]*Folder, len(dirs))
	_ = inParallel(len(dirs), func(i int) error {
		folders[i] = s.openFolder(keyOf(dirs[i]), dirs[i])
		return nil
	})
	return slices.DeleteFunc(folders, func(f *Folder) bool {
		// With no marker in sight, only a key's shape tells a job that cannot be
		// read from somebody else's directory, such as lost+found.
		return f.status == StatusAbsent && (f.fault == nil || errors.Is(f.fault, ErrDamaged) || !isRunKey(f.key))
	})
}

func (s *Store) asideDirs(key string) ([]string, error) {
	home := path.Join(attemptsDir, key)
	names, err := s.keys(home)
	for i, name := range names {
		names[i] = path.Join(home, name)
	}
	return names, err
}

// aside returns the attempts that were set aside under the keys, newest first.
func (s *Store) aside(keys ...string) ([]*Folder, error) {
	dirs := make([][]string, len(keys))
	err := inParallel(len(keys), func(i int) (err error) {
		dirs[i], err = s.asideDirs(keys[i])
		return err
	})
	folders := s.openFolders(slices.Concat(dirs...), func(dir string) string { return path.Base(path.Dir(dir)) })
	slices.SortStableFunc(folders, func(a, b *Folder) int { return b.finished.Compare(a.finished) })
	return folders, err
}

// allAttempts returns the folders at their keys, then those set aside.
func (s *Store) allAttempts() ([]*Folder, error) {
	current, err := s.Folders()
	if err != nil {
		return nil, err
	}
	keys, err := s.keys(attemptsDir)
	if err != nil {
		return nil, listError(err)
	}
	aside, err := s.aside(keys...)
	if err != nil {
		return nil, listError(err)
	}
	return append(current, aside...), nil
}

func (f *Folder) usable() bool { return f.status == StatusDone && f.fault == nil }

// topic is what the versions of one job have in common. A folder under a
// user's own key has no question, and stands alone.
func (f *Folder) topic() string {
	if f.question == "" {
		return "key " + f.key
	}
	return f.question
}

// usage says when a sweep last ran or reused each attempt.
type usage map[string]time.Time

func (u usage) last(f *Folder) time.Time {
	if t := u[f.attempt]; t.After(f.finished) {
		return t
	}
	return f.finished
}

// latest picks, for each question, the done attempt that was last run or
// reused. The result is sorted by key.
func (u usage) latest(attempts []*Folder) []*Folder {
	best := map[string]*Folder{}
	for _, f := range attempts {
		if !f.usable() {
			continue
		}
		rival := best[f.topic()]
		if rival == nil {
			best[f.topic()] = f
		} else if f.question != "" && u.last(f).After(u.last(rival)) {
			best[f.topic()] = f // under a user's key, the first in order is the last promoted
		}
	}
	return slices.SortedFunc(maps.Values(best), func(a, b *Folder) int { return strings.Compare(a.key, b.key) })
}

// answers returns each question's latest done attempt, and an error for each
// key at which a done job's manifest cannot be read.
func (s *Store) answers() (answers []*Folder, faults []error, err error) {
	attempts, err := s.allAttempts()
	if err != nil {
		return nil, nil, err
	}
	used, err := s.usage()
	if err != nil {
		return nil, nil, listError(err)
	}
	for _, f := range attempts {
		if f.fault != nil && f.dir == f.key && f.status != StatusFailed {
			faults = append(faults, f.wrap(f.fault))
		}
	}
	return used.latest(attempts), faults, nil
}

// MetricNames returns the names that Collect knows, sorted. Like Collect, it
// returns what it found beside the error for a damaged folder.
func (s *Store) MetricNames() ([]string, error) {
	answers, faults, err := s.answers()
	if err != nil {
		return nil, err
	}
	names, err := metricNames(answers)
	return names, errors.Join(append(faults, err)...)
}
