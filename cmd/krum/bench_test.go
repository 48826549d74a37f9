package main

import (
	"context"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"krum"
	"krum/internal/paired"
)

type size struct{ Rows, Seed int }

func noise(ctx context.Context, p size) error {
	loss, rng := krum.NewMetric[float64](ctx, "loss"), rand.New(rand.NewPCG(0, uint64(p.Seed)))
	for step := range p.Rows {
		loss.Push(step, rng.Float64())
	}
	return nil
}

func storeOf(b *testing.B, jobs, rows int) string {
	dir, grid := b.TempDir(), make([]size, jobs)
	for i := range grid {
		grid[i] = size{rows, i}
	}
	must(krum.Run(b.Context(), must(krum.Open(dir)), noise, grid, &krum.Options{Workers: 2}))
	return dir
}

// The floor reads each manifest, and does nothing with it.
func BenchmarkLs(b *testing.B) {
	const jobs = 10_000
	dir := storeOf(b, jobs, 10)
	paired.Run(b, jobs, "job", paired.Just(func() {
		if execute(b.Context(), []string{"ls", dir}, io.Discard, io.Discard) != 0 {
			b.Fatal("ls failed")
		}
	}), paired.Just(func() {
		for _, e := range must(os.ReadDir(dir)) {
			_, _ = os.ReadFile(filepath.Join(dir, e.Name(), "manifest.json"))
		}
	}))
}

// The command runs as a process of its own, whose peak resident size is sampled.
func BenchmarkExport50MillionRows(b *testing.B) {
	const rows = 50_000_000
	dir, exe := storeOf(b, 5, rows/5), filepath.Join(b.TempDir(), "krum")
	must(exec.Command("go", "build", "-o", exe, ".").Output())
	for _, format := range exportFormats {
		b.Run(format, func(b *testing.B) {
			for b.Loop() {
				start, cmd, ended := time.Now(), exec.Command(exe, "export", dir, "loss", "--format", format), make(chan error)
				must(0, cmd.Start())
				go func() { ended <- cmd.Wait() }()
				for running := true; running; {
					status, _ := os.ReadFile("/proc/" + strconv.Itoa(cmd.Process.Pid) + "/status")
					if peak := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status); peak != nil {
						b.ReportMetric(float64(must(strconv.Atoi(string(peak[1]))))*1024/1e6, "MB")
					}
					select {
					case err := <-ended:
						running = must(false, err)
					case <-time.After(50 * time.Millisecond):
					}
				}
				b.ReportMetric(float64(time.Since(start))/rows, "ns/row")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}
