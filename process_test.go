//go:build linux

package krum

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

func init() {
	programs["force"] = func(args []string) error {
		sweep, err := Run(context.Background(), must(Open(args[0])), countUp, trials(5, 300), &Options{Version: "1", Force: true, Name: "n"})
		if err != nil {
			return err
		}
		if table, err := sweep.Collect("loss"); err != nil || table.Len() != 1500 {
			return fmt.Errorf("the rows are not whole: %w", err)
		}
		return nil
	}
	programs["loop"] = func(args []string) error {
		for fmt.Println("started"); ; {
			if err := programs["force"](args); err != nil {
				return err
			}
			if _, err := must(Open(args[0])).GC(context.Background(), &GCOptions{Remove: true}); err != nil {
				return err
			}
		}
	}
	programs["push"] = func(args []string) error {
		_, err := Run(context.Background(), must(Open(args[0])), func(ctx context.Context, _ int) error {
			loss := NewMetric[int](ctx, "loss")
			for step := 0; ; step++ {
				if loss.Push(step, step); step%1000 == 0 {
					fmt.Println(step)
				}
			}
		}, []int{0}, &Options{Compress: args[1] == "true"})
		return err
	}
	programs["many"] = func(args []string) error {
		noErr(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 256, Max: 256}))
		sweep, err := Run(context.Background(), must(Open(args[0])), func(ctx context.Context, _ int) error {
			for step := range 3 {
				for m := range 2000 {
					NewMetric[int](ctx, strconv.Itoa(m)).Push(step, m)
				}
			}
			return nil
		}, []int{0}, nil)
		if err == nil {
			fmt.Print(cells(must(sweep.Collect("1999"))))
		}
		return err
	}
	programs["limits"] = func(args []string) error {
		noErr(syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: 400 << 20, Max: 400 << 20}))
		_, err := must(Open(args[0])).Collect("loss")
		fmt.Print(err)
		return nil
	}
	programs["signal"] = func(args []string) error {
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
		defer stop()
		sweep, _ := Run(ctx, must(Open(args[0])), func(ctx context.Context, p trial) error {
			if p.Seed == 2 && args[1] == "wait" {
				fmt.Println(os.Getpid())
				<-ctx.Done()
			}
			return countUp(ctx, p)
		}, trials(4, 1), &Options{Version: "1", Isolate: args[2] == "true"})
		fmt.Println(sweep)
		return nil
	}
}

func noErr(err error) { must(0, err) }

func outputOf(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Errorf("%v: %s", err, out)
	}
	return string(out)
}

func start(t *testing.T, name string, args ...string) (*exec.Cmd, *bufio.Scanner) {
	cmd := programCommand(t, name, args...)
	cmd.Stderr = os.Stderr
	lines := bufio.NewScanner(must(cmd.StdoutPipe()))
	noError(t, cmd.Start())
	return cmd, lines
}

func kill(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	noError(t, cmd.Process.Kill())
	wantError(t, cmd.Wait(), "killed")
}

func TestDozenProcesses(t *testing.T) {
	dir := t.TempDir() + "/new"
	var wg sync.WaitGroup
	for range 12 {
		wg.Go(func() { outputOf(t, programCommand(t, "force", dir)) })
	}
	wg.Wait()
	store := must(Open(dir))
	wantEqual(t, len(must(store.allAttempts())), 60)
	wantEqual(t, len(losses(t, must(store.Sweep("n")))), 5)
	wantSound(t, store)
}

func TestKillLoop(t *testing.T) {
	dir, rng := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	outputOf(t, programCommand(t, "force", dir))
	for range 15 {
		cmd, lines := start(t, "loop", dir)
		lines.Scan()
		time.Sleep(time.Duration(rng.IntN(150_000)) * time.Microsecond)
		kill(t, cmd)
		store := must(Open(dir))
		wantSound(t, store)
		wantEqual(t, must(must(store.Sweep("n")).Collect("loss")).Len(), 1500)
		runOK(t, store, countUp, trials(5, 300), versioned(), "0 done, 5 skipped")
	}
}

func TestRowsSurviveKill(t *testing.T) {
	for round := range 6 {
		dir := t.TempDir()
		cmd, lines := start(t, "push", dir, strconv.FormatBool(round%2 == 0))
		for range 1 + 37*round {
			lines.Scan()
		}
		store := must(Open(dir))
		wantEqual(t, must(store.Prune()), 0)
		wantEqual(t, must(store.List())[0].Running, true)
		kill(t, cmd)
		values := must(Values[int](must(must(store.Staged())[0].Collect("loss")).Series[0]))
		if pushed := must(strconv.Atoi(lines.Text())); len(values) <= pushed || values[len(values)-1] != len(values)-1 {
			t.Errorf("%d rows were pushed, and %d are there", pushed+1, len(values))
		}
		wantEqual(t, must(store.Prune()), 1)
	}
}

func TestManyMetricsFewFiles(t *testing.T) {
	wantEqual(t, outputOf(t, programCommand(t, "many", t.TempDir())), "[1999 1999 1999]")
}

func TestExpansionUnderMemoryCap(t *testing.T) {
	if raceEnabled {
		t.Skip("the race detector needs more than the cap")
	}
	dir := t.TempDir()
	key := runOK(t, must(Open(dir)), countUp, trials(1, 1), &Options{Compress: true}, "1 done, 0 skipped").Jobs[0].Key
	rewrite(t, must(Open(dir)).files.fs, key+"/manifest.json", `"blake3"`, `"other"`)
	zeros := segmentEncoder().EncodeAll(make([]byte, 64<<20), nil)
	noError(t, os.WriteFile(dir+"/"+key+"/metrics/loss.csv.zst", append(encodeSegment([]byte("step,value\n")), strings.Repeat(string(zeros), 1000)...), 0o666))
	wantText(t, outputOf(t, programCommand(t, "limits", dir)), "loss.csv.zst", "longer than 16 MiB")
}

func TestSignalLosesNoJob(t *testing.T) {
	for _, isolate := range []string{"false", "true"} {
		dir := t.TempDir()
		cmd, lines := start(t, "signal", dir, "wait", isolate)
		lines.Scan()
		noError(t, cmd.Process.Signal(syscall.SIGTERM))
		lines.Scan()
		wantEqual(t, lines.Text(), "2 done, 0 skipped, 1 interrupted, 1 not run")
		noError(t, cmd.Wait())
		wantEqual(t, outputOf(t, programCommand(t, "signal", dir, "go on", isolate)), "2 done, 2 skipped\n")
	}
}

func TestNoChildOutlivesItsParent(t *testing.T) {
	cmd, lines := start(t, "signal", t.TempDir(), "wait", "true")
	lines.Scan()
	kill(t, cmd)
	for range 1000 {
		if stat, err := os.ReadFile("/proc/" + lines.Text() + "/stat"); err != nil || strings.Contains(string(stat), ") Z ") {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	t.Error("the child is still there")
}

func TestFullDisk(t *testing.T) {
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=1m"); err != nil {
		t.Skip("cannot mount a small disk; TestFailEachCall covers the error:", err)
	}
	defer func() { noError(t, syscall.Unmount(dir, syscall.MNT_DETACH)) }()
	store := must(Open(dir))
	for _, compress := range []bool{false, true} {
		opts := &Options{Compress: compress, Force: true}
		_, err := Run(t.Context(), store, twoMetrics, []trial{{Rows: 10}, {Rows: 200_000}}, opts)
		wantError(t, err, "disk is full")
		wantEqual(t, errors.Is(err, syscall.ENOSPC), true)
		runOK(t, store, twoMetrics, []trial{{Rows: 10}, {Rows: 2000}}, opts, "2 done, 0 skipped")
		wantSound(t, store)
	}
}
