package krum

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/afero"

	krumfs "krum/fs"
	"krum/internal/filehash"
)

// A shape does some work of a size, and hands each part to be timed.
type shape func(b *testing.B, n int, timed func(part string, do func()))

// lifeOf is a store's life: run, skip, read, check, run again, collect the garbage.
func lifeOf[P any](empty func(testing.TB) afero.Fs, fn func(context.Context, P) error, grid func(n int) []P, opts Options, metric string) shape {
	return func(b *testing.B, n int, timed func(string, func())) {
		store, jobs, opts := must(OpenFS(empty(b))), grid(n), opts
		opts.Version = "1"
		timed("run", func() { must(Run(b.Context(), store, fn, jobs, &opts)) })
		readAll(b, store, fn, jobs, &opts, metric, timed)
		opts.Force = true
		timed("rerun", func() { must(Run(b.Context(), store, fn, jobs, &opts)) })
		timed("gc", func() { collectGarbage(b, store) })
	}
}

func readAll[P any](b *testing.B, store *Store, fn func(context.Context, P) error, jobs []P, opts *Options, metric string, timed func(string, func())) {
	timed("skip", func() { runOK(b, store, fn, jobs, opts, fmt.Sprintf("0 done, %d skipped", len(jobs))) })
	timed("collect", func() { must(store.Collect(metric)) })
	timed("check", func() { wantSound(b, store) })
}

func short(n int) []trial { return trials(n, 10) }

func packed(extension string) shape {
	return func(b *testing.B, n int, timed func(string, func())) {
		source, file := must(OpenFS(diskFS(b))), filepath.Join(b.TempDir(), "store"+extension)
		must(Run(b.Context(), source, twoMetrics, short(n), versioned()))
		timed("pack", func() { must(source.Copy(b.Context(), ArchiveFile(file), nil)) })
		var archive afero.Fs
		timed("open", func() { archive = must(krumfs.Archive(file)) })
		defer func() { noError(b, archive.(io.Closer).Close()) }()
		readAll(b, must(OpenFS(archive)), twoMetrics, short(n), versioned(), "loss", timed)
		timed("merge", func() { must(must(OpenFS(archive)).Copy(b.Context(), must(OpenFS(diskFS(b))), nil)) })
		timed("rerun", func() {
			must(Run(b.Context(), must(OpenFS(krumfs.Overlay(archive, diskFS(b)))), twoMetrics, short(n), &Options{Version: "1", Force: true}))
		})
	}
}

// slowFS takes a millisecond for each call on a name, as a network may.
type slowFS struct{ afero.Fs }

func pause[T any](v T) T { time.Sleep(time.Millisecond); return v }

func (s slowFS) Atomic()                                {}
func (s slowFS) Open(n string) (afero.File, error)      { return pause(s.Fs).Open(n) }
func (s slowFS) Stat(n string) (fs.FileInfo, error)     { return pause(s.Fs).Stat(n) }
func (s slowFS) Mkdir(n string, m fs.FileMode) error    { return pause(s.Fs).Mkdir(n, m) }
func (s slowFS) MkdirAll(n string, m fs.FileMode) error { return pause(s.Fs).MkdirAll(n, m) }
func (s slowFS) Remove(n string) error                  { return pause(s.Fs).Remove(n) }
func (s slowFS) RemoveAll(n string) error               { return pause(s.Fs).RemoveAll(n) }
func (s slowFS) Rename(from, to string) error           { return pause(s.Fs).Rename(from, to) }
func (s slowFS) OpenFile(n string, flag int, m fs.FileMode) (afero.File, error) {
	return pause(s.Fs).OpenFile(n, flag, m)
}

type (
	eight struct{ A, B, C, D, E, F, G, H float64 }
	forty struct{ V, W, X, Y, Z eight }
)

func inMemory(testing.TB) afero.Fs { return krumfs.Memory() }

var shapes = map[string]struct {
	size int // the usual one
	unit string
	shape
}{
	"Disk":           {1000, "job", lifeOf(diskFS, twoMetrics, short, Options{}, "loss")},
	"Memory":         {10_000, "job", lifeOf(inMemory, twoMetrics, short, Options{}, "loss")},
	"Compressed":     {1000, "job", lifeOf(diskFS, twoMetrics, short, Options{Compress: true}, "loss")},
	"Zip":            {300, "job", packed(".zip")},
	"TarZst":         {300, "job", packed(".tar.zst")},
	"SlowFS":         {50, "job", lifeOf(func(testing.TB) afero.Fs { return slowFS{krumfs.Memory()} }, twoMetrics, short, Options{}, "loss")},
	"LongCompressed": {100_000, "row", lifeOf(diskFS, twoMetrics, func(n int) []trial { return trials(1, n) }, Options{Compress: true}, "loss")},
	"Metrics": {1000, "metric", func(b *testing.B, n int, timed func(string, func())) {
		lifeOf(diskFS, withMetrics(n), func(int) []trial { return short(1) }, Options{}, "m7")(b, n, timed)
	}},
	"Strings": {100_000, "row", lifeOf(diskFS, func(ctx context.Context, n int) error {
		text := NewMetric[string](ctx, "text")
		for step := range n {
			text.Push(step, `a "quoted", longer value`)
		}
		return nil
	}, func(n int) []int { return []int{n} }, Options{}, "text")},
	"FortyParameters": {300, "job", lifeOf(diskFS, func(ctx context.Context, _ forty) error { return countUp(ctx, trial{Rows: 10}) }, func(n int) (grid []forty) {
		for i := range n {
			e := eight{1, 2, 3, 4, 5, 6, 7, float64(i)}
			grid = append(grid, forty{e, e, e, e, e})
		}
		return grid
	}, Options{}, "loss")},
	"LargeUses": {10, "job", func(b *testing.B, n int, timed func(string, func())) {
		lifeOf(diskFS, twoMetrics, short, Options{Uses: map[string]any{"data": randomFloats(100e6/8, 0)}}, "loss")(b, n, timed)
	}},
	"LargeInput": {500, "MB", func(b *testing.B, n int, timed func(string, func())) {
		file := filepath.Join(b.TempDir(), "input")
		noError(b, os.WriteFile(file, nil, 0o666))
		noError(b, os.Truncate(file, int64(n)*1e6))
		must(new(filehash.Cache).Snapshot(file)) // into the page cache
		store, opts := must(OpenFS(diskFS(b))), &Options{Inputs: []string{file}}
		timed("run", func() { runOK(b, store, twoMetrics, short(100), opts, "100 done, 0 skipped") })
		timed("skip", func() { runOK(b, store, twoMetrics, short(100), opts, "0 done, 100 skipped") })
	}},
	"TwentyVersions": {50, "job", func(b *testing.B, n int, timed func(string, func())) {
		store := must(OpenFS(diskFS(b)))
		for version := range 20 {
			must(Run(b.Context(), store, twoMetrics, short(n), &Options{Version: fmt.Sprint("v", version)}))
		}
		timed("run", func() { must(Run(b.Context(), store, twoMetrics, short(n), versioned())) })
		readAll(b, store, twoMetrics, short(n), versioned(), "loss", timed)
		timed("gc", func() { collectGarbage(b, store) })
	}},
	"Memo": {100, "call", func(b *testing.B, n int, timed func(string, func())) {
		store := must(OpenFS(diskFS(b)))
		for _, part := range []string{"run", "skip"} {
			timed(part, func() {
				for i := range n {
					must(Memo(b.Context(), store, func(_ context.Context, i int) (string, error) { return strings.Repeat("x", i), nil }, i, versioned()))
				}
			})
		}
	}},
}

// BenchmarkWide times each shape at its usual size and at ten times that. The
// figures are for one unit, so they stay level if the work grows linearly.
func BenchmarkWide(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		s := shapes[name]
		for _, n := range []int{s.size, 10 * s.size} {
			b.Run(fmt.Sprintf("%s/%d%ss", name, n, s.unit), func(b *testing.B) {
				for b.Loop() {
					s.shape(b, n, func(part string, do func()) {
						start := time.Now()
						do()
						b.ReportMetric(time.Since(start).Seconds()*1e6/float64(n), "µs-"+part)
					})
				}
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}
