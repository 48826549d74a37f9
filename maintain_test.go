package krum

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/spf13/afero"

	"krum/fs"
)

func TestCheckAndRepair(t *testing.T) {
	onEachBackend(t, func(t *testing.T, store *Store, fsys afero.Fs) {
		jobs := runOK(t, store, countUp, trials(4, 2), nil, "4 done, 0 skipped").Jobs
		rewrite(t, fsys, jobs[0].Key+"/metrics/loss.csv", "1,1", "1,7")
		noError(t, fsys.Remove(jobs[1].Key+"/deps.json"))
		rewrite(t, fsys, jobs[2].Key+"/manifest.json", "}", "")
		want := map[string]bool{jobs[0].Key + "/metrics/loss.csv": true, jobs[1].Key + "/deps.json": true, jobs[2].Key + "/manifest.json": true}
		for _, repair := range []bool{false, true} {
			faults := must(store.Check(t.Context(), &CheckOptions{Repair: repair}))
			wantEqual(t, len(faults), len(want))
			for _, f := range faults {
				wantEqual(t, want[f.File] && f.SetAside == repair && errors.Is(f.Err, ErrDamaged), true)
			}
		}
		wantSound(t, store)
		wantEqual(t, len(must(afero.ReadDir(fsys, damagedDir))), 3)
		wantSlice(t, losses(t, runOK(t, store, countUp, trials(4, 2), nil, "3 done, 1 skipped")), "0 1", "1 2", "2 3", "3 4")
	})
}

func collectGarbage(tb testing.TB, store *Store) []Garbage {
	return must(store.GC(context.Background(), &GCOptions{Remove: true}))
}

func TestGC(t *testing.T) {
	onEachBackend(t, func(t *testing.T, store *Store, fsys afero.Fs) {
		grid := trials(1, 1)
		run := func(opts Options, summary string) *Sweep { return runOK(t, store, countUp, grid, &opts, summary) }
		run(Options{Version: "paper", Name: "paper"}, "1 done, 0 skipped")
		run(Options{Version: "old"}, "1 done, 0 skipped")
		run(Options{Version: "old", Force: true}, "1 done, 0 skipped")
		run(Options{Version: "new"}, "1 done, 0 skipped")
		run(Options{Version: "old"}, "0 done, 1 skipped")
		must(put(store, "own", trial{Rows: 1}, nil))
		must(put(store, "own", trial{}, errors.New("failed")))
		must(store.NewWriter("dead", nil)).abandon()
		live := must(store.NewWriter("live", nil))

		before := len(must(store.List()))
		preview := must(store.GC(t.Context(), nil))
		wantEqual(t, len(must(store.List())), before)
		wantEqual(t, fmt.Sprint(len(collectGarbage(t, store))), fmt.Sprint(len(preview)))
		wantEqual(t, len(must(store.List())), before-3)
		wantEqual(t, len(collectGarbage(t, store)), 0)
		must(live.Finish(nil))
		wantSlice(t, losses(t, must(store.Sweep("paper"))), "0")
		wantSlice(t, losses(t, must(store.Attempts("own"))[1]), "0")
		run(Options{Version: "old"}, "0 done, 1 skipped")
		newest := run(Options{Version: "new"}, "1 done, 0 skipped")

		// An earlier result is not given up for a damaged one.
		rewrite(t, fsys, newest.Jobs[0].Key+"/metrics/loss.csv", "0,0", "0,1")
		run(Options{Version: "newer", Name: "paper"}, "1 done, 0 skipped")
		key := run(Options{Version: "new"}, "0 done, 1 skipped").Jobs[0].Key
		noError(t, fsys.Remove(namedFile("paper")))
		collectGarbage(t, store)
		wantEqual(t, key, newest.Jobs[0].Key)
		run(Options{Version: "newer"}, "0 done, 1 skipped")
	})
}

func TestGCBesideSweeps(t *testing.T) {
	fsys := fs.Memory()
	ctx, stop := context.WithCancel(t.Context())
	var collector sync.WaitGroup
	collector.Go(func() {
		for ctx.Err() == nil {
			collectGarbage(t, must(OpenFS(fsys)))
		}
	})
	defer collector.Wait()
	defer stop()
	for i := range 300 {
		sweep, err := Run(t.Context(), must(OpenFS(fsys)), countUp, trials(3, 1), &Options{Version: fmt.Sprint(i % 2), Force: i%7 == 0})
		noError(t, err)
		wantSlice(t, losses(t, sweep), "0", "1", "2")
	}
}

func TestPackAndOverlay(t *testing.T) {
	source := memoryStore()
	runOK(t, source, countUp, trials(2, 2), &Options{Version: "0", Name: "old"}, "2 done, 0 skipped")
	runOK(t, source, twoMetrics, trials(2, 2), &Options{Version: "1", Compress: true}, "2 done, 0 skipped")
	runOK(t, source, countUp, trials(2, 2), &Options{Version: "0", Force: true}, "2 done, 0 skipped")
	layers := map[string]func(base afero.Fs) afero.Fs{
		"Overlay":       func(base afero.Fs) afero.Fs { return fs.Overlay(base, diskFS(t)) },
		"OverMemMapFs":  func(base afero.Fs) afero.Fs { return fs.Overlay(afero.NewReadOnlyFs(base), afero.NewMemMapFs()) },
		"CopyOnWriteFs": func(base afero.Fs) afero.Fs { return afero.NewCopyOnWriteFs(base, diskFS(t)) },
	}
	for _, extension := range []string{".zip", ".tar", ".tar.gz", ".tar.zst"} {
		file := filepath.Join(t.TempDir(), "store"+extension)
		wantEqual(t, must(source.Copy(t.Context(), ArchiveFile(file), nil)), 6)
		_, err := source.Copy(t.Context(), ArchiveFile(file), nil)
		wantEqual(t, errors.Is(err, os.ErrExist), true)
		base := must(fs.Archive(file))
		packed := must(OpenFS(base))
		wantSound(t, packed)
		wantSlice(t, losses(t, must(packed.Sweep("old"))), "0 1", "1 2")
		runOK(t, packed, countUp, trials(1, 2), &Options{Version: "0", Name: "new"}, "0 done, 1 skipped")
		_, err = Run(t.Context(), packed, func(context.Context, int) error { panic("ran") }, []int{0}, nil)
		wantError(t, err, "read-only", "fs.Overlay")

		for name, layer := range layers {
			store := must(OpenFS(layer(base)))
			runOK(t, store, countUp, trials(3, 2), &Options{Version: "0"}, "1 done, 2 skipped")
			key := must(store.Sweep("old")).Jobs[0].Key
			for attempts := 3; attempts <= 4; attempts++ {
				failed := must(put(store, key, trial{Rows: 1, Seed: attempts}, errors.New("failed")))
				wantEqual(t, must(store.Folder(key)).Status(), StatusFailed)
				wantSlice(t, losses(t, failed), fmt.Sprint(attempts))
				wantEqual(t, len(must(store.Attempts(key))), attempts)
			}
			runOK(t, store, countUp, trials(3, 2), &Options{Version: "0"}, "1 done, 2 skipped")
			if name != "CopyOnWriteFs" {
				wantEqual(t, must(afero.Exists(store.files.fs, key+"/FAILED")), false)
				collectGarbage(t, store)
				wantEqual(t, len(must(store.Attempts(key))), 3) // the answer, the named sweep's, and the last under a key of one's own
			}
			wantSlice(t, losses(t, must(store.Sweep("old"))), "0 1", "1 2")
			wantSound(t, store)
		}
		wantEqual(t, len(must(packed.List())), 6)
		noError(t, base.(io.Closer).Close())
	}
}

func TestMerge(t *testing.T) {
	onEachBackend(t, func(t *testing.T, store *Store, _ afero.Fs) {
		for i := range 2 {
			part := memoryStore()
			runOK(t, part, countUp, trials(4, 1), &Options{Name: "n", Shard: Shard{i, 2}}, "2 done, 0 skipped, 2 not run")
			must(put(part, "own", trial{1, i}, nil))
			must(part.Copy(t.Context(), store, nil))
			must(part.Copy(t.Context(), store, nil))
		}
		wantSlice(t, losses(t, must(store.Sweep("n"))), "0", "1", "2", "3")
		wantSlice(t, losses(t, must(store.Folder("own"))), "1")
		wantEqual(t, len(must(store.List())), 6)
		wantSound(t, store)

		onlyNamed := memoryStore()
		wantEqual(t, must(store.Copy(t.Context(), onlyNamed, &CopyOptions{Sweep: "n"})), 4)
		runOK(t, onlyNamed, countUp, trials(4, 1), nil, "0 done, 4 skipped")

		rewrite(t, store.files.fs, "own/metrics/loss.csv", "0,1", "0,2")
		dir := t.TempDir()
		_, err := store.Copy(t.Context(), ArchiveFile(dir+"/a.zip"), nil)
		wantError(t, err, "own/metrics/loss.csv")
		wantEqual(t, len(must(os.ReadDir(dir))), 0)
	})
}
