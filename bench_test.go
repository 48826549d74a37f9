package krum

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"krum/internal/paired"
)

// The benchmarks here time default options on a disk, each beside the bare Go
// loop that is its floor.

func randomFloats(n int, seed int) []float64 {
	rng := rand.New(rand.NewPCG(1, uint64(seed)))
	values := make([]float64, n)
	for i := range values {
		values[i] = rng.Float64()
	}
	return values
}

func appendRow(b []byte, step int, v float64) []byte {
	b = append(strconv.AppendInt(b, int64(step), 10), ',')
	return append(strconv.AppendFloat(b, v, 'g', -1, 64), '\n')
}

// twoMetrics pushes Rows random floats to each of two metrics.
func twoMetrics(ctx context.Context, p trial) error {
	loss, accuracy := NewMetric[float64](ctx, "loss"), NewMetric[float64](ctx, "accuracy")
	for step, v := range randomFloats(p.Rows, p.Seed) {
		loss.Push(step, v)
		accuracy.Push(step, 1-v)
	}
	return nil
}

// The floor buffers its rows, and would lose them to a kill.
func BenchmarkPush(b *testing.B) {
	values := randomFloats(1_000_000, 0)
	store := must(OpenFS(diskFS(b)))
	file := filepath.Join(b.TempDir(), "floor.csv")
	paired.Run(b, len(values), "row", func() func() {
		w := must(store.NewWriter("push", nil))
		b.Cleanup(func() { noError(b, w.Discard()) })
		return func() {
			loss := NewMetric[float64](WithJob(b.Context(), w.Recorder), "loss")
			for step, v := range values {
				loss.Push(step, v)
			}
			must(w.Close())
		}
	}, func() func() {
		noError(b, os.RemoveAll(file))
		return func() {
			f := must(os.Create(file))
			out := bufio.NewWriterSize(f, 64<<10)
			for step, v := range values {
				must(out.Write(appendRow(out.AvailableBuffer(), step, v)))
			}
			noError(b, out.Flush())
			noError(b, f.Close())
		}
	})
}

// The floor writes the same files, and syncs once for each 100 jobs.
func BenchmarkFirstRun(b *testing.B) {
	grid := trials(1000, 10)
	sample := must(OpenFS(diskFS(b)))
	key := runOK(b, sample, twoMetrics, grid[:1], versioned(), "1 done, 0 skipped").Jobs[0].Key
	files := map[string][]byte{doneMarker: nil}
	for _, name := range []string{manifestFile, depsFile, "metrics/loss.csv", "metrics/accuracy.csv"} {
		files[name] = must(sample.files.read(key + "/" + name))
	}
	empty := func() (*Store, string) {
		store := must(OpenFS(diskFS(b)))
		noError(b, store.files.fs.(syncFS).SyncAll(wholeDisk))
		return store, store.files.fs.(dirFS).Dir()
	}
	paired.Run(b, len(grid), "job", func() func() {
		store, _ := empty()
		return func() { runOK(b, store, twoMetrics, grid, versioned(), "1000 done, 0 skipped") }
	}, func() func() {
		store, root := empty()
		return func() {
			const batch = 100
			for first := 0; first < len(grid); first += batch {
				for i := first; i < first+batch; i++ {
					dir := fmt.Sprint(root, "/.", i, "/")
					noError(b, os.Mkdir(dir, 0o777))
					noError(b, os.Mkdir(dir+metricsDir, 0o777))
					for name, data := range files {
						noError(b, os.WriteFile(dir+name, data, 0o666))
					}
				}
				noError(b, store.files.fs.(syncFS).SyncAll(wholeDisk))
				for i := first; i < first+batch; i++ {
					noError(b, os.Rename(fmt.Sprint(root, "/.", i), fmt.Sprint(root, "/", i)))
				}
			}
			noError(b, store.files.sync("."))
		}
	})
}

// wholeDisk is enough names for fs.Disk to flush the filesystem in one call.
var wholeDisk = func() (names []string) {
	for range 51 {
		names = append(names, ".")
	}
	return names
}()

// The floor is a stat and a small read for each job.
func BenchmarkSkip(b *testing.B) {
	grid := trials(10_000, 10)
	dir := b.TempDir()
	sweep := runOK(b, must(Open(dir)), twoMetrics, grid, versioned(), "10000 done, 0 skipped")
	paired.Run(b, len(grid), "job", paired.Just(func() {
		runOK(b, must(Open(dir)), twoMetrics, grid, versioned(), "0 done, 10000 skipped")
	}), paired.Just(func() {
		for _, job := range sweep.Jobs {
			must(os.Stat(dir + "/" + job.Key + "/" + doneMarker))
			must(os.ReadFile(dir + "/" + job.Key + "/" + depsFile))
		}
	}))
}

// The floor parses the same files with strconv on two goroutines, and checks nothing.
func BenchmarkCollect(b *testing.B) {
	grid := trials(1000, 1000)
	dir := b.TempDir()
	sweep := runOK(b, must(Open(dir)), twoMetrics, grid, versioned(), "1000 done, 0 skipped")
	paired.Run(b, len(grid)*1000, "row", paired.Just(func() {
		wantEqual(b, must(sweep.Collect("loss")).Len(), 1_000_000)
	}), paired.Just(func() {
		steps, values := make([][]int, len(grid)), make([][]float64, len(grid))
		var wg sync.WaitGroup
		for half := range 2 {
			wg.Go(func() {
				for i := half; i < len(grid); i += 2 {
					steps[i], values[i] = make([]int, 0, 1000), make([]float64, 0, 1000)
					_, data, _ := bytes.Cut(must(os.ReadFile(dir+"/"+sweep.Jobs[i].Key+"/metrics/loss.csv")), []byte("\n"))
					for line := range bytes.Lines(data) {
						comma := bytes.IndexByte(line, ',')
						steps[i] = append(steps[i], must(strconv.Atoi(string(line[:comma]))))
						values[i] = append(values[i], must(strconv.ParseFloat(string(line[comma+1:len(line)-1]), 64)))
					}
				}
			})
		}
		wg.Wait()
	}))
}
