package krum

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestWorkers(t *testing.T) {
	var together sync.WaitGroup
	together.Add(4)
	job := func(ctx context.Context, p trial) error {
		if p.Seed < 4 {
			together.Done()
			together.Wait()
		}
		return countUp(ctx, p)
	}
	var events []Event
	parallel := runOK(t, memoryStore(), job, trials(50, 3), &Options{Workers: 4, Progress: func(e Event) {
		if e.Job != nil {
			events = append(events, e)
		}
	}}, "50 done, 0 skipped")
	wantSlice(t, losses(t, parallel), losses(t, runOK(t, memoryStore(), countUp, trials(50, 3), nil, "50 done, 0 skipped"))...)
	wantEqual(t, fmt.Sprint(len(events), events[49].Ended, events[49].Total), "50 50 50")
}

func TestKeepGoingRetriesTimeout(t *testing.T) {
	var tries [4]atomic.Int32
	job := func(ctx context.Context, n int) error {
		switch try := tries[n].Add(1); {
		case n == 0 && try < 3:
			return errors.New("flaky")
		case n == 1:
			return errors.New("broken")
		case n == 2:
			<-ctx.Done()
		}
		return nil
	}
	store := memoryStore()
	sweep, err := Run(t.Context(), store, job, []int{0, 1, 2, 3}, &Options{KeepGoing: true, Retries: 2, Timeout: 200 * time.Millisecond, Workers: 2})
	wantEqual(t, sweep.String(), "2 done, 0 skipped, 2 failed")
	wantError(t, err, "broken\nkrum: job", "timed out after 200ms")
	wantEqual(t, errors.Is(sweep.Jobs[2].Err, context.DeadlineExceeded), true)
	for n, want := range []int{3, 3, 3, 1} {
		wantEqual(t, len(must(store.Attempts(sweep.Jobs[n].Key))), want)
	}
}

var isolatedCalls int

func fragile(ctx context.Context, how string) error {
	isolatedCalls++
	NewMetric[int](ctx, "loss").Push(0, isolatedCalls)
	switch how {
	case "exit":
		fmt.Println("last words")
		os.Exit(0)
	case "goroutine":
		go panic("elsewhere")
		select {}
	case "hang":
		time.Sleep(time.Hour)
	case "error":
		return errors.New("diverged")
	case "output":
		out, err := Output(ctx, "model")
		fmt.Fprint(out, "weights")
		return err
	}
	return nil
}

func TestIsolate(t *testing.T) {
	testIsolate(t, false)
}

func TestIsolateCompressed(t *testing.T) { testIsolate(t, true) }

func testIsolate(t *testing.T, compress bool) {
	store := must(Open(t.TempDir()))
	runOK(t, store, countUp, trials(2, 1), nil, "2 done, 0 skipped")
	grid := []string{"fine", "exit", "goroutine", "error", "output"}
	sweep, err := Run(t.Context(), store, fragile, grid, &Options{Isolate: true, KeepGoing: true, Workers: 2, Compress: compress})
	wantError(t, err, "exit status 0", "panic: elsewhere", "diverged")
	wantEqual(t, sweep.String(), "2 done, 0 skipped, 3 failed")
	for _, job := range sweep.Jobs {
		wantSlice(t, losses(t, job.Folder), "1")
	}
	wantEqual(t, string(must(readOutput(sweep.Jobs[1].Folder, "krum.log"))), "last words\n")
	wantText(t, must(sweep.Jobs[2].Folder.Traceback()), "execute_test.go")
	wantText(t, must(sweep.Jobs[3].Folder.Traceback()), "*errors.errorString")
	wantEqual(t, string(must(readOutput(sweep.Jobs[4].Folder, "model"))), "weights")
	wantSound(t, store)
	runOK(t, store, fragile, grid[:1], nil, "0 done, 1 skipped")
}

func TestIsolateTimeoutKills(t *testing.T) {
	sweep, err := Run(t.Context(), must(Open(t.TempDir())), fragile, []string{"hang"}, &Options{Isolate: true, Timeout: 100 * time.Millisecond})
	wantError(t, err, "timed out")
	wantEqual(t, sweep.Jobs[0].Folder.Status(), StatusFailed)
}

func TestIsolateNeedsADisk(t *testing.T) {
	_, err := Run(t.Context(), memoryStore(), countUp, trials(1, 1), &Options{Isolate: true})
	wantError(t, err, "cannot reach the store", "in memory")
}

func init() {
	programs["sweeps"] = func(args []string) error {
		store, opts := must(Open(args[0])), &Options{Isolate: true, Force: true}
		first, err := Run(context.Background(), store, countUp, trials(2, 1), opts)
		if err != nil {
			return err
		}
		fmt.Println("between")
		seed := int(must(first.Collect("loss")).Series[1].Float(0)) + 10
		if args[1] == "unsteady" {
			seed = os.Getpid()
		}
		second, err := Run(context.Background(), store, countUp, []trial{{1, seed}}, opts)
		if err == nil {
			fmt.Println(cells(must(second.Collect("loss"))))
		}
		return err
	}
}

func TestIsolateSeveralSweeps(t *testing.T) {
	t.Parallel()
	wantEqual(t, string(must(programCommand(t, "sweeps", t.TempDir(), "steady").CombinedOutput())), "between\n[11]\n")
	out, _ := programCommand(t, "sweeps", t.TempDir(), "unsteady").CombinedOutput()
	wantText(t, string(out), "before main reached the job's sweep", "computes other keys")
}

func TestShards(t *testing.T) {
	store := memoryStore()
	grid := trials(10, 1)
	shard := func(i int, summary string) *Sweep {
		return runOK(t, store, countUp, grid, &Options{Name: "n", Shard: Shard{i, 3}}, summary)
	}
	_, err := shard(0, "4 done, 0 skipped, 6 not run").Collect("loss")
	wantEqual(t, errors.Is(err, ErrIncomplete), true)
	_, err = must(store.Sweep("n")).Collect("loss")
	wantError(t, err, "6 of its 10 jobs")
	grid[0], grid[9] = grid[9], grid[0]
	shard(0, "0 done, 4 skipped, 6 not run")
	t.Setenv("KRUM_SHARD", "2/3")
	runOK(t, store, countUp, grid, nil, "3 done, 4 skipped, 3 not run")
	wantEqual(t, strings.Join(losses(t, shard(1, "3 done, 7 skipped")), ""), "9123456780")
	wantEqual(t, len(losses(t, must(store.Sweep("n")))), 10)
	t.Setenv("KRUM_SHARD", "2")
	_, err = Run(t.Context(), store, countUp, grid, nil)
	wantError(t, err, "KRUM_SHARD", "i/n")
}

func TestGrid(t *testing.T) {
	p := struct {
		A, B, C int
		Shared  *int
	}{C: 7, Shared: new(0)}
	grid := must(Grid(&p, Zip(Vary(&p.A, 1, 2), Vary(&p.B, 3, 4)), Vary(&p.C, 5, 6), Where(func() bool { return p.A+p.C != 8 })))
	var got []int
	for _, e := range grid {
		got = append(got, e.A*100+e.B*10+e.C)
	}
	wantSlice(t, got, 135, 136, 245)
	wantEqual(t, p.C, 7)
	for text, axes := range map[string][]Axis{
		"not inside the template": {Vary(p.Shared, 1)},
		"varied already":          {Vary(&p.A, 1), Vary(&p.A, 2)},
		"no values":               {Vary(&p.A)},
		"of 1 and of 2":           {Zip(Vary(&p.A, 1), Vary(&p.B, 1, 2))},
	} {
		_, err := Grid(&p, axes...)
		wantError(t, err, text)
	}
}
