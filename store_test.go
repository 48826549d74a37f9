package krum

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/afero"

	krumfs "krum/fs"
)

// put stores a job under a key of its own.
func put(store *Store, key string, p trial, cause error) (*Folder, error) {
	w, err := store.NewWriter(key, p)
	if err != nil {
		return nil, err
	}
	_ = countUp(WithJob(context.Background(), w.Recorder), p)
	return w.Finish(cause)
}

func TestWriter(t *testing.T) {
	onEachBackend(t, func(t *testing.T, store *Store, _ afero.Fs) {
		w := must(store.NewWriter("mine", trial{Rows: 2}))
		attached := must(store.Attach(w.Path()))
		ctx := WithJob(t.Context(), attached)
		noError(t, countUp(ctx, trial{Rows: 2}))
		must(io.WriteString(must(Output(ctx, "models/best.bin")), "weights"))
		noError(t, w.Adopt(must(attached.Close())))
		w.RecordCalled(map[string]string{})
		wantEqual(t, must(store.Folder("mine")).Status(), StatusAbsent)
		wantEqual(t, must(store.Prune()), 0)
		f := must(w.Finish(nil))
		noError(t, w.Discard())

		wantSlice(t, losses(t, f), "0 1")
		rows, known, _ := f.MetricRows("loss")
		wantEqual(t, rows == 2 && known, true)
		_, traced, _ := f.Called()
		wantEqual(t, traced, true)
		_, traced, _ = must(put(store, "other", trial{}, nil)).Called()
		wantEqual(t, traced, false)
		wantSlice(t, f.Drift())
		wantSlice(t, must(f.OutputNames()), "models/best.bin")
		wantEqual(t, string(must(readOutput(f, "models/best.bin"))), "weights")
		_, err := f.Output("best.bin")
		wantError(t, err, `"models/best.bin"`)
		wantEqual(t, errors.Is(err, fs.ErrNotExist), true)

		noError(t, must(store.NewWriter("dropped", nil)).Discard())
		wantEqual(t, len(must(store.Staged())), 0)
		wantSound(t, store)
	})
}

func TestNamesStayInside(t *testing.T) {
	store := memoryStore()
	for _, key := range []string{"", "..", "../x", "a/b", `a\b`, "/abs", ".staging", "a\x00", strings.Repeat("k", 300)} {
		_, err := store.NewWriter(key, nil)
		wantError(t, err, "invalid job key")
	}
	for _, name := range []string{"../x", "/x", "", "a//b", "krum.log"} {
		_, err := Output(WithJob(t.Context(), must(store.NewWriter("k", nil)).Recorder), name)
		wantError(t, err, "output")
	}
	_, err := store.Attach("../x")
	wantError(t, err, "not the Path")
}

func TestNewerFormat(t *testing.T) {
	onEachBackend(t, func(t *testing.T, store *Store, fsys afero.Fs) {
		key := runOK(t, store, countUp, trials(1, 1), nil, "1 done, 0 skipped").Jobs[0].Key
		rewrite(t, fsys, key+"/manifest.json", `"format": 1`, `"format": 2`)
		_, err := Run(t.Context(), store, countUp, trials(1, 1), nil)
		wantEqual(t, errors.Is(err, ErrNewerFormat), true)
		rewrite(t, fsys, formatFile, "1", "2")
		_, err = OpenFS(fsys)
		wantError(t, err, "format version 2", "upgrade krum")
	})
}

func TestDamageHidesNothing(t *testing.T) {
	onEachBackend(t, func(t *testing.T, store *Store, fsys afero.Fs) {
		sweep := runOK(t, store, countUp, trials(3, 2), nil, "3 done, 0 skipped")
		noError(t, afero.WriteFile(fsys, "notes.txt", nil, 0o666))
		noError(t, fsys.Mkdir("lost+found", 0o777))
		rewrite(t, fsys, sweep.Jobs[0].Key+"/manifest.json", `"params"`, `"params`)
		table, err := store.Collect("loss")
		wantError(t, err, sweep.Jobs[0].Key+"/manifest.json", "damaged")
		wantEqual(t, len(table.Series), 2)

		sweep = runOK(t, store, countUp, trials(3, 2), nil, "1 done, 2 skipped")
		for _, change := range [][2]string{{"1,2", "1,3"}, {"1,3\n", ""}, {"\n", "\r\n"}} {
			rewrite(t, fsys, sweep.Jobs[1].Key+"/metrics/loss.csv", change[0], change[1])
			table, err = sweep.Collect("loss")
			wantError(t, err, sweep.Jobs[1].Key+"/metrics/loss.csv")
			wantEqual(t, table, nil)
		}
		wantError(t, err, "line ends")
	})
}

func TestLimits(t *testing.T) {
	dir, outside := t.TempDir(), filepath.Join(t.TempDir(), "secret.csv")
	noError(t, os.WriteFile(outside, []byte("step,value\n0,0\n"), 0o666))
	store, fsys := must(Open(dir)), must(krumfs.Disk(dir))
	refused := func(key string, spoil func(), parts ...string) {
		t.Helper()
		must(put(store, key, trial{Rows: 1}, nil))
		spoil()
		f, err := store.Folder(key)
		if err == nil {
			_, err = f.Collect("loss")
		}
		wantError(t, err, parts...)
	}
	refused("link", func() {
		noError(t, os.Remove(dir+"/link/metrics/loss.csv"))
		noError(t, os.Symlink(outside, dir+"/link/metrics/loss.csv"))
	}, "escapes")
	refused("name", func() { rewrite(t, fsys, "name/manifest.json", `"loss.csv"`, `"../../link/DONE"`) }, "does not name a file")
	refused("large", func() { noError(t, os.Truncate(dir+"/large/manifest.json", 1<<40)) }, "larger than 256 MiB")
	refused("deep", func() {
		rewrite(t, fsys, "deep/manifest.json", `"Seed": 0`, `"Seed": `+strings.Repeat("[", 1e6)+strings.Repeat("]", 1e6))
	}, "max depth")
	refused("row", func() {
		rewrite(t, fsys, "row/manifest.json", `"blake3"`, `"other"`)
		noError(t, os.Truncate(dir+"/row/metrics/loss.csv", 1<<40))
	}, "longer than 16 MiB")

	_, err := Run(t.Context(), store, func(ctx context.Context, _ int) error {
		NewMetric[string](ctx, "m").Push(0, strings.Repeat("x", 17<<20))
		return nil
	}, []int{0}, nil)
	wantError(t, err, "longer than 16 MiB")
}

func goList(t *testing.T, format string) []string {
	return slices.Compact(slices.Sorted(slices.Values(strings.Fields(string(must(exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", format, "krum").Output()))))))
}

// The library's own modules are never a job's witnesses, and no program gets the command's.
func TestWhatTheLibraryLinks(t *testing.T) {
	for _, module := range goList(t, "{{with .Module}}{{.Path}}{{end}}") {
		if !slices.Contains(libraryModules, module) {
			t.Errorf("libraryModules lacks %s", module)
		}
	}
	for _, module := range libraryModules {
		if strings.Contains(module, "plot") || strings.Contains(module, "parquet") || strings.Contains(module, "cobra") {
			t.Errorf("the library links %s", module)
		}
	}
}

func TestProvenance(t *testing.T) {
	store := must(Open(t.TempDir()))
	m := must(runOK(t, store, countUp, trials(1, 1), nil, "1 done, 0 skipped").Jobs[0].Folder.Manifest())
	wantEqual(t, m.Callable.String(), "krum.countUp")
	wantEqual(t, filepath.Base(m.Environment.GoSum.Path), "go.sum")
	commit, err := exec.CommandContext(t.Context(), "git", "rev-parse", "HEAD").Output()
	if err == nil && m.Git.Commit != strings.TrimSpace(string(commit)) && m.Git.Unknown == "" {
		t.Errorf("got %+v, want commit %s", m.Git, commit)
	}
}
