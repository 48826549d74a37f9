package fs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/spf13/afero"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newDisk(t *testing.T) afero.Fs {
	d := must(Disk(t.TempDir()))
	t.Cleanup(func() { _ = d.(io.Closer).Close() })
	return d
}

// dump spells out all that a filesystem holds.
func dump(fsys afero.Fs) string {
	var b strings.Builder
	must(0, afero.Walk(fsys, ".", func(name string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			data, err := afero.ReadFile(fsys, name)
			fmt.Fprintf(&b, "%s=%s%v ", name, data, map[bool]error{true: err}[err != nil])
		} else if err == nil {
			fmt.Fprintf(&b, "%s/ ", name)
		}
		return err
	}))
	return strings.ReplaceAll(b.String(), "<nil>", "")
}

// randomChange returns an operation on a few names, so that they often meet.
func randomChange(rng *rand.Rand) (string, func(afero.Fs) error) {
	pick := func() string { return []string{"a", "b", "a/x", "a/y", "b/x", "a/x/z", "/b", "./a"}[rng.IntN(8)] }
	name, other, text := pick(), pick(), fmt.Sprint(rng.IntN(100))
	write := func(flag int) func(afero.Fs) error {
		return func(fsys afero.Fs) error {
			file, err := fsys.OpenFile(name, os.O_WRONLY|flag, 0o666)
			if err != nil {
				return err
			}
			_, err = file.WriteString(text)
			return errors.Join(err, file.Close())
		}
	}
	changes := []func(afero.Fs) error{
		write(os.O_CREATE | os.O_EXCL), write(os.O_APPEND), write(os.O_CREATE | os.O_TRUNC),
		func(fsys afero.Fs) error { return fsys.Mkdir(name, 0o777) },
		func(fsys afero.Fs) error { return fsys.MkdirAll(name, 0o777) },
		func(fsys afero.Fs) error { return fsys.Remove(name) },
		func(fsys afero.Fs) error { _ = fsys.RemoveAll(name); return nil },
		func(fsys afero.Fs) error { return fsys.Rename(name, other) },
	}
	i := rng.IntN(len(changes))
	return fmt.Sprint("change ", i, " of ", name, " and ", other), changes[i]
}

func TestAllBehaveAsDisk(t *testing.T) {
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 0))
		disk, memory, base, layer := newDisk(t), Memory(), Memory(), Memory()
		for range 25 {
			_, change := randomChange(rng)
			_, _, _ = change(disk), change(memory), change(base)
		}
		before := dump(base)
		for range 40 {
			what, change := randomChange(rng)
			want := change(disk)
			// A new overlay each time finds all that it knows in the layer.
			for _, other := range []afero.Fs{memory, Overlay(base, layer)} {
				if err := change(other); (err == nil) != (want == nil) || dump(other) != dump(disk) {
					t.Fatalf("seed %d, %s: %s gives %v and %s\nwant %v and %s", seed, what, other.Name(), err, dump(other), want, dump(disk))
				}
			}
		}
		if dump(base) != before {
			t.Fatalf("seed %d: the base has changed", seed)
		}
	}
}

func TestOverlayOnAnIOFS(t *testing.T) {
	o := Overlay(afero.FromIOFS{FS: fstest.MapFS{"job/a": {Data: []byte("1")}}}, newDisk(t))
	must(0, errors.Join(o.Rename("job", "old"), o.Mkdir("job", 0o777), afero.WriteFile(o, "job/b", []byte("2"), 0o666)))
	if got, want := dump(o), "./ job/ job/b=2 old/ old/a=1 "; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNothingLeadsOut(t *testing.T) {
	parent := t.TempDir()
	must(0, errors.Join(os.Mkdir(parent+"/store", 0o777), os.WriteFile(parent+"/secret", nil, 0o666), os.Symlink(parent, parent+"/store/link")))
	d := must(Disk(parent + "/store"))
	for _, fsys := range []afero.Fs{d, Memory(), Overlay(d, Memory())} {
		for _, name := range []string{"../secret", "link/secret", "a/../../secret"} {
			if _, err := fsys.Open(name); err == nil {
				t.Errorf("%s opens %s", fsys.Name(), name)
			}
		}
	}
}

func TestDiskCreatesNothingUntilAsked(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a", "b")
	d := must(Disk(dir))
	if _, err := os.Stat(filepath.Dir(dir)); err == nil {
		t.Error("the directory is there")
	}
	for range 2 {
		must(0, errors.Join(d.MkdirAll(".", 0o777), afero.WriteFile(d, "f", nil, 0o666)))
		must(os.Stat(dir + "/f"))
		must(0, os.RemoveAll(dir))
	}
}

func TestMapAppend(t *testing.T) {
	d := newDisk(t).(*disk)
	must(0, afero.WriteFile(d, "f", []byte("head"), 0o666))
	w, err := d.MapAppend("f")
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	}
	want := "head"
	for _, size := range []int{1, 70_000, 3, 5 << 20, 1} {
		piece := strings.Repeat(fmt.Sprint(size%7), size)
		must(w.Write([]byte(piece)))
		if want += piece; strings.TrimRight(string(must(d.ReadFile("f"))), "\x00") != want {
			t.Fatalf("the file is wrong after %d more bytes", size)
		}
	}
	if must(0, w.Close()); string(must(d.ReadFile("f"))) != want {
		t.Error("the padding is still there")
	}
}
