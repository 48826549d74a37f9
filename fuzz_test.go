package krum

import (
	"context"
	"io"
	"io/fs"
	"slices"
	"testing"

	"github.com/spf13/afero"

	krumfs "krum/fs"
)

// FuzzStore puts anything in place of any one file of a store, and reads it all.
// That may fail, but it may not panic, nor pass off other rows as the job's.
func FuzzStore(f *testing.F) {
	sample := krumfs.Memory()
	store := must(OpenFS(sample))
	runOK(f, store, countUp, trials(1, 2), &Options{Version: "1", Name: "n"}, "1 done, 0 skipped")
	runOK(f, store, countUp, trials(2, 2), &Options{Version: "1", Compress: true}, "1 done, 1 skipped")
	w := must(store.NewWriter("staged", nil))
	noError(f, countUp(WithJob(context.Background(), w.Recorder), trial{Rows: 1}))
	var names []string
	noError(f, afero.Walk(sample, ".", func(name string, info fs.FileInfo, err error) error {
		if !info.IsDir() {
			f.Add(uint8(len(names)), must(afero.ReadFile(sample, name)))
			f.Add(uint8(len(names)), []byte(`{"jobs":[{"job_key":""}],"params":{"a":{"$kind":1}},"metrics":{"loss":{"rows":-1}}}`))
			names = append(names, name)
		}
		return err
	}))
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		name, fsys := names[int(which)%len(names)], krumfs.Overlay(sample, krumfs.Memory())
		noError(t, afero.WriteFile(fsys, name, data, 0o666))
		store, err := OpenFS(fsys)
		if err != nil {
			return
		}
		entries, _ := store.List()
		for _, e := range entries {
			e.Folder.Drift()
			if table, err := e.Folder.Collect("loss"); err == nil {
				noError(t, table.WriteCSV(io.Discard))
				if got := cells(table)[0]; e.Folder.status == StatusDone && !slices.Contains([]string{"0 1", "1 2"}, got) {
					t.Errorf("%s: got the rows %q", name, got)
				}
			}
		}
		_, _ = store.Sweep("n")
		_, _ = store.Check(t.Context(), &CheckOptions{Repair: true})
		_, _ = Run(t.Context(), store, countUp, trials(2, 2), versioned())
		_, _ = store.GC(t.Context(), &GCOptions{Remove: true})
	})
}
