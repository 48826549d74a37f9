package krum

import (
	"errors"
	"path"
	"slices"
	"syscall"

	"github.com/spf13/afero"

	"krum/internal/owner"
)

// afero's CopyOnWriteFs cannot rename what lies in its base, and shows a
// directory of its layer merged with the base's. Readers follow the manifest, so
// a new attempt can lie on top of the old one, once that has a copy set aside.

func (f files) isCopyOnWrite() bool {
	_, ok := f.fs.(*afero.CopyOnWriteFs)
	return ok
}

// liftParent makes the layer have the directory of a name, as only creating a file does.
func (f files) liftParent(name string) error {
	probe := path.Join(path.Dir(name), "."+owner.Random())
	file, err := f.fs.OpenFile(probe, createNew, 0o666)
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), f.fs.Remove(probe))
}

func (f files) isInBase(renameErr error) bool {
	return f.isCopyOnWrite() && errors.Is(renameErr, syscall.EPERM)
}

// cover promotes a job over an attempt in the base.
func (s *Store) cover(job promotion) error {
	if below := s.openFolder(job.key, job.key); below.fault == nil && below.status != StatusAbsent {
		aside, err := s.aside(job.key)
		if err == nil && !slices.ContainsFunc(aside, func(f *Folder) bool { return f.attempt == below.attempt }) {
			err = (&merger{Store: s}).addAs(below, false)
		}
		if err != nil {
			return err
		}
	}
	defer s.files.changing()()
	return s.files.fs.Rename(job.dir, job.key)
}
