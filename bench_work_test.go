package krum

import (
	"context"
	"fmt"
	"math"
	"os"
	"regexp"
	"strconv"
	"testing"

	"krum/internal/paired"
)

func spin(ctx context.Context, seed int) error {
	x := float64(seed)
	for range 5_000_000 {
		x = math.Sqrt(x + 2)
	}
	NewMetric[float64](ctx, "x").Push(0, x)
	return nil
}

// The floor is one worker, so 0.5 is perfect.
func BenchmarkTwoWorkers(b *testing.B) {
	grid := make([]int, 40)
	for i := range grid {
		grid[i] = i
	}
	with := func(workers int) paired.Side {
		return func() func() {
			store := must(OpenFS(diskFS(b)))
			return func() { runOK(b, store, spin, grid, &Options{Workers: workers}, "40 done, 0 skipped") }
		}
	}
	paired.Run(b, len(grid), "job", with(2), with(1))
}

func init() {
	programs["nothing"] = func([]string) error { return nil }
	programs["isolated"] = func(args []string) error {
		_, err := Run(context.Background(), must(Open(args[0])), twoMetrics, trials(200, 10), &Options{Isolate: true})
		return err
	}
	peak := func(work func(store *Store) error) func([]string) error {
		return func(args []string) error {
			err := work(must(Open(args[0])))
			status, _ := os.ReadFile("/proc/self/status")
			fmt.Print(string(status))
			return err
		}
	}
	programs["Plan100000Jobs"] = peak(func(store *Store) error {
		_, err := Plan(context.Background(), store, twoMetrics, trials(100_000, 10), nil)
		return err
	})
	programs["Compress1000Metrics"] = peak(func(store *Store) error {
		_, err := Run(context.Background(), store, withMetrics(1000), trials(1, 5000), &Options{Compress: true})
		return err
	})
	programs["Collect1000000Rows"] = peak(func(store *Store) error {
		_, err := store.Collect("loss")
		return err
	})
}

func withMetrics(n int) func(context.Context, trial) error {
	return func(ctx context.Context, p trial) error {
		metrics := make([]*Metric[float64], n)
		for m := range metrics {
			metrics[m] = NewMetric[float64](ctx, "m"+strconv.Itoa(m))
		}
		for step, v := range randomFloats(p.Rows, p.Seed) {
			for _, m := range metrics {
				m.Push(step, v)
			}
		}
		return nil
	}
}

// The floor starts the executable once for each job.
func BenchmarkIsolate(b *testing.B) {
	const jobs = 200
	paired.Run(b, jobs, "job", func() func() {
		cmd := programCommand(b, "isolated", b.TempDir())
		return func() { noError(b, cmd.Run()) }
	}, paired.Just(func() {
		for range jobs {
			noError(b, programCommand(b, "nothing").Run())
		}
	}))
}

// Each reports the peak resident size of a process of its own.
func BenchmarkMemory(b *testing.B) {
	for _, name := range []string{"Plan100000Jobs", "Compress1000Metrics", "Collect1000000Rows"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				dir := b.TempDir()
				if name == "Collect1000000Rows" {
					runOK(b, must(Open(dir)), twoMetrics, trials(1000, 1000), nil, "1000 done, 0 skipped")
				}
				peak := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(must(programCommand(b, name, dir).Output()))
				if peak == nil {
					b.Skip("this system has no /proc")
				}
				b.ReportMetric(float64(must(strconv.Atoi(string(peak[1]))))*1024/1e6, "MB")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

func BenchmarkCompressedSize(b *testing.B) {
	const rows = 1_000_000
	for b.Loop() {
		sweep := runOK(b, memoryStore(), twoMetrics, trials(1, rows), &Options{Compress: true}, "1 done, 0 skipped")
		b.ReportMetric(float64(must(sweep.Jobs[0].Folder.Manifest()).Metrics["loss"].Size)/rows, "bytes/row")
	}
	b.ReportMetric(0, "ns/op")
}
