package krum

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/afero"
)

func TestRunSkipForce(t *testing.T) {
	onEachBackend(t, func(t *testing.T, store *Store, fsys afero.Fs) {
		grid := append(trials(2, 2), trial{2, 0})
		plan := must(Plan(t.Context(), store, countUp, grid, nil))
		wantEqual(t, plan.String(), "2 to run, 0 skipped")
		wantEqual(t, len(must(afero.ReadDir(fsys, "."))), 0)

		first := runOK(t, store, countUp, grid, nil, "2 done, 0 skipped")
		wantEqual(t, reasonsOf(first, 0), "no recorded result")
		wantEqual(t, first.Jobs[2].Key, plan.Jobs[0].Key)
		k0, k1 := first.Jobs[0].Key, first.Jobs[1].Key
		wantEqual(t, csvOf(t, must(first.Collect("loss"))),
			fmt.Sprintf("step,value,Rows,Seed,job_key\n0,0.0,2,0,%[1]s\n1,1.0,2,0,%[1]s\n0,1.0,2,1,%[2]s\n1,2.0,2,1,%[2]s\n", k0, k1))

		runOK(t, store, countUp, trials(3, 2), nil, "1 done, 2 skipped")
		forced := runOK(t, store, countUp, grid, &Options{Force: true}, "2 done, 0 skipped")
		wantEqual(t, reasonsOf(forced, 1), "forced")
		wantEqual(t, len(must(store.Attempts(k0))), 2)
		wantText(t, first.Jobs[0].Folder.Path(), ".attempts/"+k0)
		wantSlice(t, losses(t, first), "0 1", "1 2")
		wantEqual(t, len(losses(t, store)), 3)
		wantSound(t, store)
	})
}

func TestVersionsAndNamedSweeps(t *testing.T) {
	onEachBackend(t, func(t *testing.T, store *Store, _ afero.Fs) {
		var value float64
		job := func(ctx context.Context, _ int) error { NewMetric[float64](ctx, "loss").Push(0, value); return nil }
		run := func(version, name, summary string) *Sweep {
			value++
			return runOK(t, store, job, []int{0}, &Options{Version: version, Name: name}, summary)
		}
		run("a", "paper", "1 done, 0 skipped")
		wantEqual(t, reasonsOf(run("b", "", "1 done, 0 skipped"), 0), "version changed (a -> b)")
		wantSlice(t, losses(t, store), "2")
		run("a", "", "0 done, 1 skipped")
		wantSlice(t, losses(t, store), "1")
		runOK(t, store, job, []int{0}, &Options{Version: "a", Force: true}, "1 done, 0 skipped")
		wantSlice(t, losses(t, must(store.Sweep("paper"))), "1")
		_, err := store.Sweep("papre")
		wantError(t, err, `"papre"`, `"paper"`)
	})
}

func TestUnchangedSweepWritesNothing(t *testing.T) {
	fsys := diskFS(t)
	opts := &Options{Name: "n"}
	runOK(t, must(OpenFS(fsys)), countUp, trials(2, 1), opts, "2 done, 0 skipped")
	store := must(OpenFS(fsys))
	runOK(t, store, countUp, trials(2, 1), opts, "0 done, 2 skipped")
	wantEqual(t, store.recorded.Load(), 0)
}

func TestFailure(t *testing.T) {
	cause := errors.New("diverged")
	for name, c := range map[string]struct {
		fail func() error
		want []string
	}{
		"error":  {func() error { return fmt.Errorf("step 3: %w", cause) }, []string{"step 3: diverged", "*errors.errorString: diverged"}},
		"panic":  {func() error { panic(cause) }, []string{"panic: diverged", "sweep_test.go"}},
		"Goexit": {func() error { runtime.Goexit(); return nil }, []string{"runtime.Goexit"}},
	} {
		t.Run(name, func(t *testing.T) {
			onEachBackend(t, func(t *testing.T, store *Store, _ afero.Fs) {
				failing := false
				job := func(ctx context.Context, p trial) error {
					if err := countUp(ctx, p); !failing || p.Seed != 1 {
						return err
					}
					return c.fail()
				}
				runOK(t, store, job, trials(2, 1), versioned(), "2 done, 0 skipped")
				failing = true
				sweep, err := Run(t.Context(), store, job, trials(3, 1), &Options{Version: "1", Force: true})
				wantError(t, err, "Seed=1")
				wantEqual(t, errors.Is(err, cause), name != "Goexit")
				wantEqual(t, sweep.String(), "1 done, 0 skipped, 1 failed, 1 not run")
				wantText(t, must(sweep.Jobs[1].Folder.Traceback()), c.want...)
				wantSlice(t, losses(t, sweep), "0")
				attempts := must(store.Attempts(sweep.Jobs[1].Key))
				wantEqual(t, attempts[0].Status(), StatusFailed)
				wantSlice(t, losses(t, attempts[1]), "1")
				failing = false
				wantEqual(t, reasonsOf(runOK(t, store, job, trials(3, 1), versioned(), "2 done, 1 skipped"), 1), "previous attempt failed")
			})
		})
	}
}

func TestCancelPromotesNothing(t *testing.T) {
	onEachBackend(t, func(t *testing.T, store *Store, _ afero.Fs) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		job := func(ctx context.Context, p trial) error {
			if p.Seed == 1 {
				defer cancel()
			}
			return countUp(ctx, p)
		}
		sweep, err := Run(ctx, store, job, trials(3, 2), versioned())
		wantEqual(t, errors.Is(err, context.Canceled), true)
		wantEqual(t, sweep.String(), "1 done, 0 skipped, 1 interrupted, 1 not run")
		wantEqual(t, must(store.Folder(sweep.Jobs[1].Key)).Status(), StatusAbsent)
		wantSlice(t, losses(t, must(store.Staged())[0]), "1 2")
		wantEqual(t, must(store.Prune()), 1)
		runOK(t, store, job, trials(3, 2), versioned(), "2 done, 1 skipped")
	})
}

func TestInputs(t *testing.T) {
	t.Chdir(t.TempDir())
	write := func(name, text string) {
		noError(t, os.MkdirAll(filepath.Dir(name), 0o777))
		noError(t, os.WriteFile(name, []byte(text), 0o666))
		noError(t, os.Chtimes(name, time.Unix(1, 0), time.Unix(1, 0)))
	}
	write("a.txt", "1")
	write("data/x", "1")
	store, during := must(Open("data/results")), func() {}
	job := func(ctx context.Context, name string) error { Input(ctx, name); during(); return nil }
	grid, opts := []string{"a.txt", "later.txt"}, &Options{Version: "1", Inputs: []string{"data"}}
	runOK(t, store, job, grid, opts, "2 done, 0 skipped")
	runOK(t, store, job, grid, opts, "0 done, 2 skipped")

	write("a.txt", "2")
	wantText(t, reasonsOf(runOK(t, store, job, grid, opts, "1 done, 1 skipped"), 0), "input a.txt changed")
	write("a.txt", "1")
	runOK(t, store, job, grid, opts, "0 done, 2 skipped")
	write("later.txt", "")
	wantText(t, reasonsOf(runOK(t, store, job, grid, opts, "1 done, 1 skipped"), 1), "(absent ->")

	write("data/y", "")
	during = func() { write("a.txt", "3") }
	runOK(t, store, job, grid, opts, "2 done, 0 skipped")
	during = func() {}
	wantText(t, reasonsOf(runOK(t, store, job, grid, opts, "1 done, 1 skipped"), 0), "changed while the job ran")

	_, err := Run(t.Context(), store, job, grid, &Options{Inputs: []string{"typo"}})
	wantError(t, err, `"typo"`, "does not exist")
}

func TestWitnessDrift(t *testing.T) {
	recorded := Witnesses{"go": "1.25", "module m": "v1.0.0", "input f": strings.Repeat("a", 64)}
	wantSlice(t, drift(recorded, Witnesses{"go": "1.26", "module m": "v1.0.0", "input f": strings.Repeat("b", 64)}),
		"go changed (1.25 -> 1.26)", "input f changed (aaaaaaaaaaaa -> bbbbbbbbbbbb)")
	wantSlice(t, drift(nil, recorded), "cannot verify: no witnesses were recorded")
	wantEqual(t, Environment{Go: "1.26.1"}.witnesses()["go"], Environment{Go: "1.26.9"}.witnesses()["go"])

	onEachBackend(t, func(t *testing.T, store *Store, fsys afero.Fs) {
		key := runOK(t, store, countUp, trials(1, 1), nil, "1 done, 0 skipped").Jobs[0].Key
		rewrite(t, fsys, key+"/deps.json", `"go": "1.`, `"go": "0.`)
		wantText(t, reasonsOf(runOK(t, store, countUp, trials(1, 1), nil, "1 done, 0 skipped"), 0), "go changed (0.")
		rewrite(t, fsys, key+"/deps.json", `{`, `}`)
		wantText(t, reasonsOf(runOK(t, store, countUp, trials(1, 1), nil, "1 done, 0 skipped"), 0), "cannot verify")
	})
}

func TestOpaqueClosures(t *testing.T) {
	store := memoryStore()
	job := func(context.Context, int) error { return nil }
	runOK(t, store, job, []int{0}, nil, "1 done, 0 skipped")
	wantText(t, reasonsOf(runOK(t, store, job, []int{0}, nil, "1 done, 0 skipped"), 0), "closure")
	uses := func(n int) *Options { return &Options{Uses: map[string]any{"n": n}} }
	runOK(t, store, job, []int{0}, uses(1), "1 done, 0 skipped")
	runOK(t, store, job, []int{0}, uses(1), "0 done, 1 skipped")
	sweep := runOK(t, store, job, []int{0}, uses(2), "1 done, 0 skipped")
	wantEqual(t, must(sweep.Jobs[0].Folder.Manifest()).Params.String(), "param=0 n=2")
}

func nothing[P any](context.Context, P) error { return nil }

func refusalOf(t *testing.T, opts *Options, entry any) error {
	store := memoryStore()
	_, err := Run(t.Context(), store, anything, []any{entry}, opts)
	wantEqual(t, len(must(store.List())), 0)
	return err
}

func anything(context.Context, any) error { return nil }

func TestBadInput(t *testing.T) {
	type nested struct{ In struct{ C chan int } }
	wantError(t, refusalOf(t, nil, nested{struct{ C chan int }{make(chan int)}}), ".In.C", "channel")
	wantError(t, refusalOf(t, nil, struct{ Log *os.File }{os.Stderr}), ".Log", "open file")
	wantError(t, refusalOf(t, nil, struct{ step int }{}), `"step"`)
	wantError(t, refusalOf(t, &Options{Uses: map[string]any{"job_key": 1}}, 0), `"job_key"`)
	wantError(t, refusalOf(t, &Options{Workers: -1}, 0), "Workers")
	wantError(t, refusalOf(t, &Options{Ignore: []string{"["}}, 0), "pattern")
	wantError(t, refusalOf(t, &Options{Shard: Shard{2, 2}}, 0), "no shard 2 of 2")
	_, err := Run(t.Context(), memoryStore(), nothing[int], []int{0}, nil)
	wantError(t, err, "generic", "named function")
	_, err = Run(t.Context(), nil, countUp, nil, nil)
	wantError(t, err, "nil")

	shared := []int{0}
	_, err = Run(t.Context(), memoryStore(), func(_ context.Context, p [2][]int) error { p[0][0]++; return nil }, [][2][]int{{shared}, {shared, {1}}}, nil)
	wantError(t, err, "grid[1]", "changed between hashing")

	_, err = Run(t.Context(), memoryStore(), func(ctx context.Context, _ int) error {
		NewMetric[int](ctx, "m")
		NewMetric[string](ctx, "m")
		return nil
	}, []int{0}, nil)
	wantError(t, err, `"m"`, "two types")

	_, err = runOK(t, memoryStore(), countUp, trials(1, 1), nil, "1 done, 0 skipped").Collect("los")
	wantError(t, err, `"los"`, `"loss"`)
	wantEqual(t, errors.Is(err, ErrUnknownMetric), true)
}

func TestSpecialValues(t *testing.T) {
	onEachBackend(t, func(t *testing.T, store *Store, _ afero.Fs) {
		texts := []string{"", "a,b", "say \"x\"", "line\r\nend\n", "\x00\xff", "=1+1"}
		job := func(ctx context.Context, v float64) error {
			NewMetric[float64](ctx, "loss").Push(-1, v)
			NewMetric[uint64](ctx, "big").Push(0, math.MaxUint64)
			NewMetric[bool](ctx, "ok").Push(0, true)
			for i, text := range texts {
				NewMetric[string](ctx, "text").Push(i, text)
			}
			return nil
		}
		grid := []float64{math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1), 0}
		runOK(t, store, job, grid, versioned(), "5 done, 0 skipped")
		sweep := runOK(t, store, job, grid, versioned(), "0 done, 5 skipped")
		wantSlice(t, losses(t, sweep), "NaN", "+Inf", "-Inf", "-0", "0")
		wantEqual(t, math.IsNaN(must(sweep.Collect("loss")).Series[0].Params.Value("param").(float64)), true)
		wantSlice(t, must(Values[string](must(sweep.Collect("text")).Series[0])), texts...)
		wantSlice(t, must(Values[uint64](must(sweep.Collect("big")).Series[0])), math.MaxUint64)
		wantSlice(t, must(Values[bool](must(sweep.Collect("ok")).Series[0])), true)
		wantText(t, csvOf(t, must(sweep.Collect("text"))), ",'=1+1,")
	})
}

func TestMetricNames(t *testing.T) {
	names := []string{"train/loss", "..", ".", "", "Loss", "loss", "CON", "a%2Fb", "x.csv.zst", "\xff", strings.Repeat("損", 100), strings.Repeat("損", 101)}
	for _, compress := range []bool{false, true} {
		onEachBackend(t, func(t *testing.T, store *Store, _ afero.Fs) {
			sweep := runOK(t, store, func(ctx context.Context, _ int) error {
				for i, name := range names {
					NewMetric[int](ctx, name).Push(0, i)
				}
				return nil
			}, []int{0}, &Options{Compress: compress}, "1 done, 0 skipped")
			files := map[string]bool{}
			for i, name := range names {
				wantSlice(t, cells(must(sweep.Collect(name))), fmt.Sprint(i))
				files[strings.ToLower(must(sweep.Jobs[0].Folder.MetricPath(name)))] = true
			}
			wantEqual(t, len(files), len(names))
		})
	}
}

func TestPushFromGoroutines(t *testing.T) {
	onEachBackend(t, func(t *testing.T, store *Store, _ afero.Fs) {
		sweep := runOK(t, store, func(ctx context.Context, _ int) error {
			var wg sync.WaitGroup
			for range 8 {
				wg.Go(func() { _ = countUp(ctx, trial{Rows: 500}) })
			}
			wg.Wait()
			return nil
		}, []int{0}, nil, "1 done, 0 skipped")
		wantEqual(t, must(sweep.Collect("loss")).Len(), 4000)
	})
}

func panicOf(do func()) (text string) {
	defer func() { text = fmt.Sprint(recover()) }()
	do()
	return ""
}

func TestPushIsNeverLost(t *testing.T) {
	wantText(t, panicOf(func() { NewMetric[int](t.Context(), "m") }), "outside a job")
	var kept *Metric[int]
	job := func(ctx context.Context, n int) error {
		if n == 1 {
			kept.Push(0, 0)
		}
		kept = NewMetric[int](ctx, "m")
		return nil
	}
	store := memoryStore()
	sweep, err := Run(t.Context(), store, job, []int{0, 1}, versioned())
	wantError(t, err, "after job", "had ended")
	wantEqual(t, must(store.Folder(sweep.Jobs[0].Key)).Status(), StatusFailed)
	wantText(t, panicOf(func() { kept.Push(0, 0) }), "had ended")
}

func TestPushDoesNotAllocate(t *testing.T) {
	w := must(must(OpenFS(diskFS(t))).NewWriter("k", nil))
	defer func() { noError(t, w.Discard()) }()
	m := NewMetric[float64](WithJob(t.Context(), w.Recorder), "m")
	wantEqual(t, testing.AllocsPerRun(20_000, func() { m.Push(1000, math.Pi) }), 0)
}
