package krum

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"

	"krum/fs"
	"krum/internal/gocmd"
)

// A shelf is the real directory that holds a store's checkpoints, each in a home
// named as its attempt's staging directory is. It is inside a store on a disk,
// and otherwise in the user's cache.
type shelf struct {
	files
	dir string
}

func (s *Store) shelf() (*shelf, error) {
	s.shelfOnce.Do(func() {
		dir := filepath.Join(s.dir(), checkpointsDir)
		if s.dir() == "" {
			dir = filepath.Join(cmp.Or(gocmd.CacheDir(), os.TempDir()), "checkpoints")
		}
		fsys, err := fs.Disk(dir)
		s.ownShelf, s.shelfErr = &shelf{files{fsys, true}, dir}, err
	})
	return s.ownShelf, s.shelfErr
}

func (s *shelf) real(name string) string { return filepath.Join(s.dir, filepath.FromSlash(name)) }

func (s *shelf) homesOf(key string) ([]string, error) {
	homes, err := s.list(".")
	return slices.DeleteFunc(homes, func(home string) bool { return stagedKey(home) != key || path.Ext(home) == "" }), err
}

// latest returns the newest checkpoint that is whole and that holds accepts, or nil.
func (s *shelf) latest(homes []string, holds func(*savepoint) bool) (home string, best *savepoint) {
	for _, candidate := range homes {
		file, point := path.Join(candidate, savepointFile), new(savepoint)
		data, err := s.read(file)
		if err == nil && parseJSON(file, data, point) == nil && point.Format == format &&
			(best == nil || point.Time.After(best.Time)) && holds(point) && s.isWhole(candidate, point) {
			home, best = candidate, point
		}
	}
	return home, best
}

func (s *shelf) isWhole(home string, point *savepoint) bool {
	for dir, sums := range map[string]map[string]File{stateDir(home, point.Number): point.Files, outputsOf(home, point.Number): point.Outputs} {
		for name, want := range sums {
			if got, err := copyFile(nopCloser{io.Discard}, s.files, path.Join(dir, name)); err != nil || got != want {
				return false
			}
		}
	}
	for i, m := range point.Metrics {
		if _, err := s.readRows(rowsFile(home, i), m); err != nil {
			return false
		}
	}
	return true
}

// readRows returns the rows that a savepoint covers. The file may go on beyond them.
func (s *shelf) readRows(name string, m savedMetric) ([]byte, error) {
	if len(m.Parts) == 0 {
		return nil, nil
	}
	data, err := os.ReadFile(s.real(name))
	end := int64(0)
	for _, part := range m.Parts {
		if err != nil || part.Size <= 0 || part.Size > int64(len(data))-end || data[end+part.Size-1] != '\n' || fileOf(data[end:end+part.Size]) != part {
			return nil, damaged(name, cmp.Or(err, errors.New("it does not match its digest")))
		}
		end += part.Size
	}
	return data[:end], nil
}

// commit syncs a checkpoint's files, and then the savepoint that names them.
func (s *shelf) commit(home string, point *savepoint, names []string) error {
	data, err := formatJSON(point)
	file := path.Join(home, savepointFile)
	if err == nil {
		err = s.write(file+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, data)
	}
	if err == nil {
		err = s.sync(append(names, file+".new", home)...)
	}
	if err == nil {
		err = s.rename(file+".new", file)
	}
	if err != nil {
		return err
	}
	return s.sync(home, ".")
}

func (s *Store) dropCheckpoints(tasks ...*task) error {
	shelf, err := s.shelf()
	if err != nil {
		return err
	}
	homes, err := shelf.list(".")
	for _, home := range homes {
		if slices.ContainsFunc(tasks, func(t *task) bool { return t.Key == stagedKey(home) }) {
			err = errors.Join(err, shelf.removeAll(home))
		}
	}
	return err
}
