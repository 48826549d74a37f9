package krum

import (
	"context"
	"embed"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"krum/fs"
)

// programs are what the test binary runs in place of the tests, when
// programCommand starts it. A test file adds its own in init.
var programs = map[string]func(args []string) error{}

const programVariable = "KRUM_TEST_PROGRAM"

func TestMain(m *testing.M) {
	name := os.Getenv(programVariable)
	if name == "" && ownTicket() != nil {
		os.Exit(m.Run())
	} else if name == "" {
		cache := must(os.MkdirTemp("", "krum-cache-"))
		_ = os.Setenv("KRUM_CACHE", cache)
		status := m.Run()
		_ = os.RemoveAll(cache)
		os.Exit(status)
	}
	if err := programs[name](os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// programCommand prepares a process that runs one of programs.
func programCommand(tb testing.TB, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(tb.Context(), must(os.Executable()), args...)
	cmd.Env = append(os.Environ(), programVariable+"="+name, "GORACE=atexit_sleep_ms=0")
	return cmd
}

// must is for a step that a test relies on, but is not about.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func noError(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// wantError checks that err has each of the parts in its message.
func wantError(tb testing.TB, err error, parts ...string) {
	tb.Helper()
	if err == nil {
		tb.Fatalf("no error; want one with %q", parts)
	}
	wantText(tb, err.Error(), parts...)
}

func wantText(tb testing.TB, text string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			tb.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func wantEqual[T comparable](tb testing.TB, got, want T) {
	tb.Helper()
	if got != want {
		tb.Errorf("got %v, want %v", got, want)
	}
}

func wantSlice[T comparable](tb testing.TB, got []T, want ...T) {
	tb.Helper()
	if !slices.Equal(got, want) {
		tb.Errorf("got %v, want %v", got, want)
	}
}

func diskFS(tb testing.TB) afero.Fs {
	fsys := must(fs.Disk(tb.TempDir()))
	tb.Cleanup(func() { _ = fsys.(io.Closer).Close() })
	return fsys
}

// backends make the empty, writable filesystems that a store must behave alike on.
var backends = map[string]func(testing.TB) afero.Fs{
	"Disk":          diskFS,
	"Memory":        func(testing.TB) afero.Fs { return fs.Memory() },
	"MemMapFs":      func(testing.TB) afero.Fs { return afero.NewMemMapFs() },
	"BasePathFs":    func(tb testing.TB) afero.Fs { return afero.NewBasePathFs(afero.NewOsFs(), tb.TempDir()) },
	"CopyOnWriteFs": func(testing.TB) afero.Fs { return afero.NewCopyOnWriteFs(fs.Memory(), fs.Memory()) },
	"Overlay":       func(tb testing.TB) afero.Fs { return fs.Overlay(afero.FromIOFS{FS: embed.FS{}}, diskFS(tb)) },
}

// onEachBackend runs a test on a new store in each of backends.
func onEachBackend(t *testing.T, test func(t *testing.T, store *Store, fsys afero.Fs)) {
	for name, empty := range backends {
		t.Run(name, func(t *testing.T) {
			fsys := empty(t)
			test(t, must(OpenFS(fsys)), fsys)
		})
	}
}

func memoryStore() *Store { return must(OpenFS(fs.Memory())) }

// A trial is the parameters of countUp.
type trial struct {
	Rows int
	Seed int
}

// countUp pushes Seed+step as "loss", Rows times.
func countUp(ctx context.Context, p trial) error {
	loss := NewMetric[float64](ctx, "loss")
	for step := range p.Rows {
		loss.Push(step, float64(p.Seed+step))
	}
	return nil
}

// trials returns n jobs of the given length, with seeds from 0.
func trials(n, rows int) []trial {
	grid := make([]trial, n)
	for i := range grid {
		grid[i] = trial{Rows: rows, Seed: i}
	}
	return grid
}

// versioned lets closures, and other processes, reuse a test's results.
func versioned() *Options { return &Options{Version: "1"} }

// runOK runs a sweep that must succeed with the given summary.
func runOK[P any](tb testing.TB, store *Store, fn func(context.Context, P) error, grid []P, opts *Options, summary string) *Sweep {
	tb.Helper()
	sweep, err := Run(tb.Context(), store, fn, grid, opts)
	noError(tb, err)
	if sweep.String() != summary {
		var report strings.Builder
		noError(tb, sweep.WriteReport(&report))
		tb.Fatalf("got %q, want %q:\n%s", sweep, summary, &report)
	}
	return sweep
}

// cells returns each series' values as text, joined by spaces.
func cells(table *Table) []string {
	var all []string
	for _, s := range table.Series {
		values := make([]string, s.Len())
		for i := range values {
			values[i] = s.Text(i)
		}
		all = append(all, strings.Join(values, " "))
	}
	return all
}

func csvOf(tb testing.TB, table *Table) string {
	var b strings.Builder
	noError(tb, table.WriteCSV(&b))
	return b.String()
}

func losses(tb testing.TB, from interface{ Collect(string) (*Table, error) }) []string {
	tb.Helper()
	table, err := from.Collect("loss")
	noError(tb, err)
	return cells(table)
}

// wantSound checks every digest and record in a store.
func wantSound(tb testing.TB, store *Store) {
	tb.Helper()
	faults, err := store.Check(context.Background(), nil)
	if err != nil || len(faults) > 0 {
		tb.Fatalf("the store has faults: %v, %v", faults, err)
	}
}

func reasonsOf(sweep *Sweep, i int) string { return strings.Join(sweep.Jobs[i].Reasons, "; ") }

func rewrite(tb testing.TB, fsys afero.Fs, name, old, replacement string) {
	tb.Helper()
	text := string(must(afero.ReadFile(fsys, name)))
	if !strings.Contains(text, old) {
		tb.Fatalf("%s lacks %q", name, old)
	}
	noError(tb, afero.WriteFile(fsys, name, []byte(strings.ReplaceAll(text, old, replacement)), 0o666))
}
