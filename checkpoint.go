package krum

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/spf13/afero"

	"krum/internal/owner"
)

// A Checkpoint lets a job go on from where it was killed or interrupted. It
// belongs to one key and fingerprint, so new code or data never resumes old
// state, and it is removed once the job is done.
type Checkpoint struct {
	rec   *Recorder
	shelf *shelf
	home  string // this attempt's directory on the shelf

	mu    sync.Mutex
	saved savepoint
}

// A savepoint is the content of savepointFile, which is replaced last.
type savepoint struct {
	Format  int             `json:"format"`
	Number  int             `json:"number"` // names the directory of this state
	Time    time.Time       `json:"time"`
	Deps    Deps            `json:"deps"`
	Metrics []savedMetric   `json:"metrics"` // the rows of each are in a file named by its position
	Files   map[string]File `json:"files"`   // below the state's directory
	Outputs map[string]File `json:"outputs"`
}

type savedMetric struct {
	Name  []byte       `json:"name"`
	Kind  reflect.Kind `json:"kind"`
	Parts []File       `json:"parts"` // one for each Save that added rows
}

const savepointFile = "checkpoint.json"

// Resume returns the current job's checkpoint. If an earlier attempt saved one,
// Dir holds its state, and the job has the rows and outputs that it had then.
// Call it once, before the job pushes or writes anything.
func Resume(ctx context.Context) (*Checkpoint, error) {
	r := CurrentJob(ctx)
	if r == nil || r.observer.Load() == nil {
		return nil, errors.New("krum: only a job that Run or Memo runs can resume")
	}
	if r.resumable.Swap(true) || r.hasRecorded() {
		return nil, errors.New("krum: call Resume once, before the job pushes a row or writes an output")
	}
	c, err := resume(r)
	if err != nil {
		return nil, fmt.Errorf("krum: resume: %w", explainWrite(err))
	}
	return c, nil
}

func resume(r *Recorder) (*Checkpoint, error) {
	shelf, err := r.store.shelf()
	if err != nil {
		return nil, err
	}
	key := stagedKey(r.dir)
	c := &Checkpoint{rec: r, shelf: shelf, home: path.Base(r.dir)}
	earlier, err := shelf.homesOf(key)
	if err == nil {
		err = shelf.mkdirAll(c.stateDir(0))
	}
	if err != nil {
		return nil, err
	}
	home, point := shelf.latest(earlier, func(point *savepoint) bool {
		return len(r.inputs.watcher.stale(&point.Deps, r.observer.Load().required)) == 0
	})
	if point != nil {
		if err := c.restore(home, point); err != nil {
			return nil, err
		}
	}
	for _, home := range earlier {
		if inUse, _ := owner.InUse(path.Ext(home)[1:]); !inUse {
			_ = shelf.removeAll(home) // or else the job's end will
		}
	}
	return c, nil
}

func stateDir(home string, number int) string { return path.Join(home, strconv.Itoa(number), "state") }

func outputsOf(home string, number int) string {
	return path.Join(home, strconv.Itoa(number), outputsDir)
}

func rowsFile(home string, metric int) string { return path.Join(home, fmt.Sprint("rows-", metric)) }

func (c *Checkpoint) stateDir(number int) string { return stateDir(c.home, number) }

// Dir returns a real directory with what the last Save wrote, or an empty one.
// Read from it; each Save has another.
func (c *Checkpoint) Dir() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.shelf.real(c.stateDir(c.saved.Number))
}

// restore copies another attempt's checkpoint, which may still be alive.
func (c *Checkpoint) restore(home string, point *savepoint) error {
	for i, m := range point.Metrics {
		data, err := c.shelf.readRows(rowsFile(home, i), m)
		if err != nil {
			return err
		}
		c.rec.sink(string(m.Name), m.Kind).pushRows(data)
	}
	for name := range point.Outputs {
		out, err := c.rec.createOutput(name)
		if err == nil {
			_, err = copyFile(out, c.shelf.files, path.Join(outputsOf(home, point.Number), name))
		}
		if err != nil {
			return err
		}
	}
	c.rec.inputs.use(point.Deps)
	return c.save(func(dir string) error { return os.CopyFS(dir, os.DirFS(c.shelf.real(stateDir(home, point.Number)))) })
}

// Save calls write with a new, empty directory. If that succeeds, the directory
// becomes the checkpoint in one durable step, with the rows pushed so far and
// the outputs closed so far. Otherwise the last checkpoint stands.
func (c *Checkpoint) Save(write func(dir string) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.save(write)
	if there, statErr := c.shelf.exists(c.home); err == nil || !there && statErr == nil {
		return nil // If it is gone, another attempt has finished the job.
	}
	return fmt.Errorf("krum: save a checkpoint: %w", explainWrite(err))
}

func (c *Checkpoint) save(write func(dir string) error) error {
	next := savepoint{Format: format, Number: c.saved.Number + 1, Time: time.Now().UTC(), Files: map[string]File{}}
	state := c.stateDir(next.Number)
	err := errors.Join(c.shelf.removeAll(path.Dir(state)), c.shelf.mkdir(path.Dir(state)), c.shelf.mkdir(state))
	if err == nil {
		err = write(c.shelf.real(state))
	}
	if err == nil {
		next.Outputs, err = c.saveOutputs(outputsOf(c.home, next.Number))
	}
	if err != nil {
		return err
	}
	toSync, err := c.saveRows()
	if err != nil {
		return err
	}
	err = afero.Walk(c.shelf.fs, path.Dir(state), func(name string, info fs.FileInfo, err error) error {
		name = filepath.ToSlash(name)
		if rel, _ := filepath.Rel(state, name); err == nil && !info.IsDir() && filepath.IsLocal(rel) {
			next.Files[filepath.ToSlash(rel)], err = copyFile(nopCloser{io.Discard}, c.shelf.files, name)
		}
		toSync = append(toSync, name)
		return err
	})
	if err != nil {
		return err
	}
	c.rec.observer.Load().settle()
	next.Deps, next.Metrics = c.rec.inputs.soFar(), c.saved.Metrics
	next.Deps.merge(Deps{Witnesses: environment(nil, c.rec.observer.Load().modules).witnesses()})
	if err := c.shelf.commit(c.home, &next, toSync); err != nil {
		return err
	}
	_ = c.shelf.removeAll(path.Dir(c.stateDir(c.saved.Number))) // or else the job's end will
	c.saved = next
	return nil
}

// saveRows appends the rows since the last Save to their files, and returns those.
func (c *Checkpoint) saveRows() (written []string, err error) {
	c.rec.mu.Lock()
	sinks := maps.Clone(c.rec.sinks)
	c.rec.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(sinks)) {
		i := slices.IndexFunc(c.saved.Metrics, func(m savedMetric) bool { return string(m.Name) == name })
		if i < 0 {
			i, c.saved.Metrics = len(c.saved.Metrics), append(c.saved.Metrics, savedMetric{Name: []byte(name), Kind: sinks[name].kind})
		}
		data := sinks[name].takeKept()
		if len(data) == 0 {
			continue
		}
		if err := c.shelf.write(rowsFile(c.home, i), os.O_CREATE|appendTo, data); err != nil {
			c.rec.fail(err) // No later checkpoint could have these rows.
			return nil, err
		}
		c.saved.Metrics[i].Parts, written = append(c.saved.Metrics[i].Parts, fileOf(data)), append(written, rowsFile(c.home, i))
	}
	return written, nil
}

func (c *Checkpoint) saveOutputs(dir string) (map[string]File, error) {
	closed, open := c.rec.outputs.finished()
	if len(open) > 0 {
		return nil, fmt.Errorf("close the output %s first; a resumed job could not go on with it", quoteAll(open))
	}
	for name := range closed {
		to, err := c.shelf.create(path.Join(dir, name))
		if err == nil {
			_, err = copyFile(to, c.rec.store.files, path.Join(c.rec.dir, outputsDir, name))
		}
		if err != nil {
			return nil, err
		}
	}
	return closed, nil
}

type nopCloser struct{ io.Writer }

func (nopCloser) Close() error { return nil }

// copyFile copies a file to a writer, which it closes, and returns the digest.
func copyFile(to io.WriteCloser, in files, name string) (sum File, err error) {
	from, err := in.open(name, os.O_RDONLY)
	if err == nil {
		sum, err = digestOf(io.TeeReader(from, to))
		err = errors.Join(err, from.Close())
	}
	return sum, errors.Join(err, to.Close())
}

// pushRows appends rows that are already encoded.
func (s *sink) pushRows(data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for start, end, quotes := 0, 0, 0; end < len(data); {
		line := data[end : end+bytes.IndexByte(data[end:], '\n')+1]
		if end, quotes = end+len(line), quotes+bytes.Count(line, []byte(`"`)); quotes%2 == 0 {
			at := len(s.unhashed)
			s.unhashed, start = append(s.unhashed, data[start:end]...), end
			s.writeRow(at)
		}
	}
}

func (s *sink) takeKept() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	kept := s.kept
	s.kept = nil
	return kept
}

func (r *Recorder) hasRecorded() bool {
	r.mu.Lock()
	sinks := slices.Collect(maps.Values(r.sinks))
	r.mu.Unlock()
	closed, open := r.outputs.finished()
	return len(closed)+len(open) > 0 || slices.ContainsFunc(sinks, func(s *sink) bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.rows > 0
	})
}
