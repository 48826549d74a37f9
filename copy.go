package krum

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"time"

	"krum/fs"
	"krum/internal/pack"
)

// A Destination is where Store.Copy can copy to: another *Store, or an ArchiveFile.
type Destination interface{ receiver() (receiver, error) }

// An ArchiveFile is the path of a new .zip, .tar, .tar.gz or .tar.zst file.
type ArchiveFile string

// CopyOptions adjust Store.Copy. Nil gives the defaults.
type CopyOptions struct {
	Sweep    string // copy only the sweep with this name
	Progress func(done, total int)
}

// A receiver takes attempts, then the files beside them. It is for one goroutine.
type receiver interface {
	add(f *Folder, current bool) error
	addFile(name string, data []byte, modified time.Time) error
	commit() error
	close()
}

// Copy packs the store's finished attempts and its sweeps into an archive, or
// merges them into another store, and returns how many attempts there are. Each
// file is checked on the way, and a damaged one ends the copy.
//
// A merge deletes nothing. Of two attempts under one key the later takes the
// key, and of two sweeps with one name the later takes the name.
func (s *Store) Copy(ctx context.Context, to Destination, opts *CopyOptions) (int, error) {
	if opts == nil {
		opts = new(CopyOptions)
	}
	n, err := s.copy(ctx, to, opts)
	if err != nil {
		return 0, fmt.Errorf("krum: copy: %w", explainWrite(err))
	}
	return n, nil
}

func (s *Store) copy(ctx context.Context, to Destination, opts *CopyOptions) (int, error) {
	if to == nil {
		return 0, errors.New("the destination is nil")
	}
	// The records come first, so that every attempt that they name is listed.
	names, err := []string{namedFile(opts.Sweep)}, error(nil)
	if opts.Sweep == "" {
		names, err = s.recordFiles()
	}
	extras := map[string][]byte{}
	for _, name := range names {
		if data, err := s.files.read(name); err == nil {
			extras[name] = data
		} else if !isMissing(err) {
			return 0, err
		}
	}
	attempts, listErr := s.attemptsOf(opts.Sweep)
	if err := errors.Join(err, listErr); err != nil {
		return 0, err
	}
	r, err := to.receiver()
	if err != nil {
		return 0, err
	}
	defer r.close()
	for i, f := range attempts {
		if ctx.Err() != nil {
			return 0, interruption(ctx)
		}
		if err := r.add(f, opts.Sweep != "" || f.dir == f.key); err != nil {
			return 0, err
		}
		if name := codeFile(Code{Hash: f.key[min(len(f.key), halfKey):]}); isRunKey(f.key) {
			if _, known := extras[name]; !known {
				extras[name], _ = s.files.read(name) // It only explains a change.
			}
		}
		if opts.Progress != nil {
			opts.Progress(i+1, len(attempts))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(extras)) {
		if info, err := s.files.stat(name); err == nil && extras[name] != nil {
			if err := r.addFile(name, extras[name], info.ModTime()); err != nil {
				return 0, err
			}
		}
	}
	return len(attempts), r.commit()
}

// copyFiles writes each of an attempt's files to what create returns.
func (f *Folder) copyFiles(create func(name string, size int64) (io.WriteCloser, error)) error {
	dir, m, err := f.locate()
	if err != nil {
		return err
	}
	sums := map[string]File{manifestFile: {}, markerOf(m.Status): {}}
	if there, _ := f.store.files.exists(path.Join(dir, depsFile)); there {
		sums[depsFile] = File{}
	}
	maps.Copy(sums, m.Files)
	for _, info := range m.Metrics {
		sums[path.Join(metricsDir, info.Name)] = info.File
	}
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		err := f.store.withFile(path.Join(dir, name), func(file io.Reader, size int64) error {
			to, err := create(name, size)
			if err != nil {
				return err
			}
			got, err := digestOf(io.TeeReader(io.LimitReader(file, size), to))
			if want := sums[name]; err == nil && want.BLAKE3 != "" && got != want {
				err = mismatch(path.Join(dir, name), got.Size, want.Size, false)
			}
			return errors.Join(err, to.Close())
		})
		if err != nil {
			return err
		}
	}
	if f.store.openFolder(f.key, dir).attempt != f.attempt {
		return fmt.Errorf("job %s was replaced while it was copied; copy again", f.key)
	}
	return nil
}

type packer struct{ *pack.Writer }

func (a ArchiveFile) receiver() (receiver, error) {
	w, err := pack.Create(string(a))
	if err != nil {
		return nil, err
	}
	return packer{w}, nil
}

func (p packer) add(f *Folder, current bool) error {
	dir := f.dir
	if current {
		dir = f.key
	}
	return f.copyFiles(func(name string, size int64) (io.WriteCloser, error) {
		w, err := p.Add(path.Join(dir, name), size, f.finished)
		return nopCloser{w}, err
	})
}

func (p packer) addFile(name string, data []byte, modified time.Time) error {
	w, err := p.Add(name, int64(len(data)), modified)
	if err != nil {
		return err
	}
	return writeAll(w, data)
}

func (p packer) commit() error {
	for _, file := range append(gitFiles(nil), formatText) {
		if err := p.addFile(file.name, []byte(file.text), time.Now()); err != nil {
			return err
		}
	}
	return p.Commit(func(file string) error {
		// Very repetitive files can expand beyond what a reader accepts.
		if info, err := os.Stat(file); err != nil || p.Unpacked() < info.Size()*100 {
			return err
		}
		packed, err := fs.Archive(file)
		if err != nil {
			return fmt.Errorf("the archive could not be read back, so use .tar: %w", err)
		}
		return packed.(io.Closer).Close()
	})
}

func (p packer) close() { p.Abort() }
