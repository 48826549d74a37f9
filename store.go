package krum

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/spf13/afero"

	"krum/fs"
	"krum/internal/owner"
)

// A Store is a directory with one folder for each job. Any number of
// goroutines, processes and hosts may use one at the same time.
type Store struct {
	files  files
	closer io.Closer // set if the store opened its own filesystem

	lastDeps atomic.Pointer[encodedDeps]
	recorded atomic.Int64 // how many records it has written

	shelfOnce sync.Once
	ownShelf  *shelf
	shelfErr  error
}

// Open opens the store in a directory. It writes nothing: the first job
// creates the directory and the store.
func Open(dir string) (*Store, error) {
	fsys, err := fs.Disk(dir)
	if err != nil {
		return nil, fmt.Errorf("krum: open store: %w", err)
	}
	s, err := OpenFS(fsys)
	if err != nil {
		return nil, errors.Join(err, fsys.(io.Closer).Close())
	}
	s.closer = fsys.(io.Closer)
	return s, nil
}

// OpenFS opens the store at the root of a filesystem. It writes nothing.
// Package krum/fs has filesystems to use, and afero's own work too.
func OpenFS(fsys afero.Fs) (*Store, error) {
	if fsys == nil {
		return nil, errors.New("krum: open store: the filesystem is nil")
	}
	_, atomic := fsys.(atomicFS)
	s := &Store{files: files{fsys, atomic}}
	if err := s.checkStore(); err != nil {
		return nil, fmt.Errorf("krum: open store: %w", err)
	}
	return s, nil
}

// Close releases the directory that Open holds. No result depends on it.
func (s *Store) Close() error {
	var err error
	if shelf, shelfErr := s.shelf(); shelfErr == nil {
		err = shelf.fs.(io.Closer).Close()
	}
	if s.closer != nil {
		err = errors.Join(err, s.closer.Close())
	}
	return err
}

// dir returns the store's directory, or "" if it is not simply one on a disk.
func (s *Store) dir() (dir string) {
	switch fsys := s.files.fs.(type) {
	case dirFS:
		return fsys.Dir()
	case *afero.BasePathFs:
		dir, _ = fsys.RealPath(".")
		inner, innerErr := fsys.Stat(".")
		if outer, err := os.Stat(dir); err == nil && innerErr == nil && os.SameFile(inner, outer) {
			dir, _ = filepath.Abs(dir)
			return dir
		}
	}
	return ""
}

// A stage is a claim on a name in the staging directory. Prune leaves the name
// alone until the claim is released.
type stage struct{ path, token string }

// newStage claims a name for a job, or with no key, for a file or directory
// on its way into or out of the store.
func newStage(key string) stage {
	token := owner.Claim()
	return stage{path.Join(stagingDir, key+"."+token), token}
}

func (st stage) release() { owner.Release(st.token) }

// writeAtomic durably replaces a file outside the job folders.
func (s *Store) writeAtomic(name string, data []byte) error {
	temp := newStage("")
	defer temp.release()
	err := s.files.mkdirAll(path.Dir(name))
	if err == nil {
		err = s.files.write(temp.path, createNew, data)
	}
	if err == nil {
		err = s.files.sync(temp.path)
	}
	if err == nil {
		err = s.files.rename(temp.path, name)
	}
	if err != nil {
		_ = s.files.remove(temp.path) // or else Prune will
		return err
	}
	return s.files.sync(parents(name)...)
}

// parents lists the directories above a name, up to the root.
func parents(name string) []string {
	var dirs []string
	for name != "." {
		name = path.Dir(name)
		dirs = append(dirs, name)
	}
	return dirs
}

// erase removes files and directories. They are durably renamed away first, so
// that nobody finds half of one under its name, even after a power cut. It
// reports which of them it took, since another process may be erasing too.
func (s *Store) erase(names ...string) (taken []bool, err error) {
	taken = make([]bool, len(names))
	trash := newStage("")
	defer trash.release()
	if err := s.files.mkdirAll(trash.path); err != nil {
		return taken, err
	}
	for i, name := range names {
		moveErr := s.files.rename(name, path.Join(trash.path, strconv.Itoa(i)))
		if taken[i] = moveErr == nil; moveErr != nil && !isMissing(moveErr) {
			err = moveErr
			break
		}
	}
	if syncErr := s.files.sync(trash.path); syncErr != nil {
		return taken, syncErr
	}
	emptyErr := inParallel(len(names), func(i int) error { return s.files.removeAll(path.Join(trash.path, strconv.Itoa(i))) })
	return taken, errors.Join(err, emptyErr, s.files.removeAll(trash.path))
}

// A promotion is a complete staging directory, on its way to its key.
type promotion struct {
	key, dir string
	files    []string // every file and directory below dir
}

// commit moves staged jobs to their keys, durably: sync what they hold, rename,
// sync the root. An earlier attempt is set aside, never deleted, so a crash at
// any point leaves every attempt whole. Jobs share their syncs, which is what
// makes a sweep of short jobs fast. After an error, some may be in place.
func (s *Store) commit(jobs []promotion) error {
	var staged []string
	for _, job := range jobs {
		staged = append(append(staged, job.files...), job.dir)
	}
	if err := s.files.sync(staged...); err != nil {
		return err
	}
	var changed []string
	// Each further turn means that another process has just promoted the same key.
	for replacing := false; len(jobs) > 0; replacing = true {
		var blocked []promotion
		var homes []string
		for _, job := range jobs {
			if replacing {
				if err := s.setAside(job.key); s.files.isInBase(err) {
					if err := s.cover(job); err != nil {
						return err
					}
					continue
				} else if err != nil {
					return err
				}
			}
			if placed, err := s.place(job); err != nil {
				return err
			} else if !placed {
				blocked = append(blocked, job)
				homes = append(homes, path.Join(attemptsDir, job.key))
			}
		}
		if err := s.makeHomes(homes); err != nil {
			return err
		}
		jobs, changed = blocked, append(changed, homes...)
	}
	return s.syncPresent(append(changed, "."))
}

// syncPresent syncs the root, and those of the homes that no GC has emptied and removed.
func (s *Store) syncPresent(dirs []string) error {
	err := s.files.sync(dirs...)
	for i := 0; isMissing(err) && len(dirs) > 1 && i < len(dirs); i++ {
		if there, _ := s.files.exists(dirs[i]); !there {
			return s.syncPresent(slices.Delete(dirs, i, i+1))
		}
	}
	return err
}

// place renames a job to its key, unless something is there.
func (s *Store) place(job promotion) (placed bool, err error) {
	err = s.files.rename(job.dir, job.key)
	if err == nil || isTaken(err) {
		return err == nil, nil
	}
	// A stray file in the way gives another error on each system.
	if info, statErr := s.files.stat(job.key); statErr == nil && !info.IsDir() {
		return false, nil
	}
	return false, err
}

// makeHomes durably creates the directories that attempts are set aside in.
func (s *Store) makeHomes(homes []string) error {
	if len(homes) == 0 {
		return nil
	}
	for _, home := range homes {
		if err := s.files.mkdirAll(home); err != nil {
			return err
		}
	}
	return s.files.sync(attemptsDir, ".")
}

// setAside moves whatever is at a key into the key's home. The new name is
// random, since the attempt there can change up to the moment of the rename.
func (s *Store) setAside(key string) error {
	err := s.files.rename(key, path.Join(attemptsDir, key, owner.Random()))
	if isMissing(err) {
		return s.files.mkdirAll(path.Join(attemptsDir, key)) // another process moved it, or removed the home
	}
	return err
}
