package krum

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/spf13/afero"
	"github.com/zeebo/blake3"
)

// outputsDir holds a job's named files, in its folder.
const outputsDir = "outputs"

// Output creates a file that belongs to the current job's result, such as a
// model or a picture. The name may have slashes. The file is committed and
// digested with the job, and Folder.Output reads it back.
//
// Like os.Create, it replaces what the job wrote under that name before. A
// write error fails the job, and the job's end closes the file.
func Output(ctx context.Context, name string) (io.WriteCloser, error) {
	r := CurrentJob(ctx)
	if r == nil {
		return nil, fmt.Errorf("krum: output %q is outside a job: use the context that Run gives the job, or WithJob", name)
	}
	if strings.EqualFold(name, logOutput) {
		return nil, fmt.Errorf("krum: output %q: that name is kept for what an isolated job prints", name)
	}
	o, err := r.createOutput(name)
	if err != nil {
		return nil, err
	}
	return o, nil
}

// An output is one named file of a running job.
type output struct {
	rec  *Recorder
	name string

	mu   sync.Mutex
	file afero.File // nil once closed
	hash *blake3.Hasher
	sum  File
}

// outputs are the named files of one job. The zero value has none.
type outputs struct {
	mu     sync.Mutex
	byName map[string]*output // by name in lower case, as macOS and Windows compare them
	closed bool
}

func checkOutputName(name string) error {
	if !fs.ValidPath(name) || name == "." || strings.Contains(name, `\`) || strings.ContainsFunc(name, unicode.IsControl) {
		return errors.New(`the name must be a relative path of printable text, with forward slashes and no ".."`)
	}
	return nil
}

func (r *Recorder) createOutput(name string) (*output, error) {
	o, err := r.outputs.create(r, name)
	if errors.Is(err, fs.ErrClosed) {
		r.tooLate(fmt.Sprintf("output %q was created", name))
	}
	if err != nil {
		err = fmt.Errorf("output %q: %w", name, err)
		r.fail(err)
		return nil, fmt.Errorf("krum: %w", explainWrite(err))
	}
	return o, nil
}

func (all *outputs) create(r *Recorder, name string) (*output, error) {
	if err := checkOutputName(name); err != nil {
		return nil, err
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	switch earlier := all.byName[strings.ToLower(name)]; {
	case all.closed:
		return nil, fs.ErrClosed
	case earlier != nil && earlier.name != name:
		return nil, fmt.Errorf("some systems cannot tell it from the output %q", earlier.name)
	case earlier != nil && earlier.isOpen():
		return nil, errors.New("it is already open")
	}
	o := &output{rec: r, name: name, hash: blake3.New()}
	err := r.store.files.mkdirAll(path.Dir(o.path()))
	if err == nil {
		o.file, err = r.store.files.open(o.path(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	}
	if err != nil {
		return nil, err
	}
	all.add(o)
	return o, nil
}

func (all *outputs) add(o *output) {
	if all.byName == nil {
		all.byName = map[string]*output{}
	}
	all.byName[strings.ToLower(o.name)] = o
}

func (o *output) path() string { return path.Join(o.rec.dir, outputsDir, o.name) }

func (o *output) isOpen() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.file != nil
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	if o.file == nil {
		o.mu.Unlock()
		if o.rec.outputs.ended() {
			o.rec.tooLate(fmt.Sprintf("output %q was written", o.name))
		}
		return 0, o.report(fs.ErrClosed)
	}
	defer o.mu.Unlock()
	n, err := o.file.Write(data)
	if err == nil && n < len(data) {
		err = io.ErrShortWrite
	}
	_, _ = o.hash.Write(data[:n])
	o.sum.Size += int64(n)
	return n, o.report(err)
}

func (o *output) Close() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.file == nil {
		return nil
	}
	err := o.file.Close()
	o.sum.BLAKE3 = hex.EncodeToString(o.hash.Sum(nil))
	o.file, o.hash = nil, nil
	return o.report(err)
}

func (o *output) report(err error) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("output %q: %w", o.name, err)
	o.rec.fail(err)
	return fmt.Errorf("krum: %w", explainWrite(err))
}

func (all *outputs) ended() bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.closed
}

// finished describes the closed outputs by name, and names those still open.
func (all *outputs) finished() (closed map[string]File, open []string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	closed = map[string]File{}
	for _, o := range all.byName {
		if o.isOpen() {
			open = append(open, o.name)
		} else {
			closed[o.name] = o.sum
		}
	}
	slices.Sort(open)
	return closed, open
}

// close ends every output, and describes them by name.
func (all *outputs) close() map[string]File {
	all.mu.Lock()
	all.closed = true // from here on, byName does not change
	all.mu.Unlock()
	if len(all.byName) == 0 {
		return nil
	}
	for _, o := range all.byName {
		_ = o.Close() // which fails the job if need be
	}
	closed, _ := all.finished()
	return closed
}

// adopt takes on the outputs that an attached Recorder wrote.
func (all *outputs) adopt(r *Recorder, written map[string]File) error {
	all.mu.Lock()
	defer all.mu.Unlock()
	for name, sum := range written {
		if err := checkOutputName(name); err != nil {
			return fmt.Errorf("output %q: %w", name, err)
		}
		all.add(&output{rec: r, name: name, sum: sum})
	}
	return nil
}

// list adds the outputs of a closed job, staged at dir, to its manifest's
// files. It returns the files and directories that its commit has to sync.
func (all *outputs) list(dir string, files map[string]File) []string {
	toSync := map[string]bool{}
	for name, sum := range all.close() {
		files[outputsDir+"/"+name] = sum
		for entry := outputsDir + "/" + name; entry != "."; entry = path.Dir(entry) {
			toSync[dir+"/"+entry] = true
		}
	}
	return slices.Sorted(maps.Keys(toSync))
}

func outputNames(m *Manifest) []string {
	var names []string
	for file := range m.Files {
		if name, ok := strings.CutPrefix(file, outputsDir+"/"); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// OutputNames returns the names of the files that the job wrote through Output, sorted.
func (f *Folder) OutputNames() ([]string, error) {
	m, err := f.Manifest()
	if err != nil {
		return nil, err
	}
	return outputNames(m), nil
}

// Output opens a file that the job wrote, after checking all of it against its
// digest. If there is no such file, the error wraps fs.ErrNotExist.
func (f *Folder) Output(name string) (io.ReadCloser, error) {
	var file afero.File
	err := f.inside(func(dir string, m *Manifest) (err error) {
		sum, ok := m.Files[outputsDir+"/"+name]
		if names := outputNames(m); len(names) == 0 {
			return fmt.Errorf("output %q: %w; the job wrote none", name, fs.ErrNotExist)
		} else if !ok || checkOutputName(name) != nil {
			return fmt.Errorf("output %q: %w; there are %s", name, fs.ErrNotExist, quoteAll(names))
		}
		file, err = openChecked(f.store.files, path.Join(dir, outputsDir, name), sum)
		return err
	})
	if err != nil {
		return nil, f.wrap(err)
	}
	return file, nil
}

// openChecked opens a file that is known to match its digest, since a reader
// may stop before the end.
func openChecked(in files, name string, want File) (afero.File, error) {
	file, err := in.open(name, os.O_RDONLY)
	if isMissing(err) {
		return nil, damaged(name, err)
	} else if err != nil {
		return nil, err
	}
	got, err := digestOf(io.LimitReader(file, want.Size+1))
	if err == nil && got != want {
		err = mismatch(name, got.Size, want.Size, false)
		if path.Base(name) == depsFile {
			data, _ := in.read(name)
			err = want.verify(name, data) // which can tell if only its line ends differ
		}
	}
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

var copyBuffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

func digestOf(r io.Reader) (File, error) {
	hash := blake3.New()
	buffer := copyBuffers.Get().(*[64 << 10]byte)
	defer copyBuffers.Put(buffer)
	size, err := io.CopyBuffer(struct{ io.Writer }{hash}, struct{ io.Reader }{r}, buffer[:])
	return File{size, hex.EncodeToString(hash.Sum(nil))}, err
}

// logOutput is what an isolated job printed.
const logOutput = "krum.log"
