package krum

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/spf13/afero"
)

// resumable saves at step 10, calls at15, and ends at step 20.
func resumable(ctx context.Context, input string, at15 func() error) (began int, err error) {
	cp, err := Resume(ctx)
	if err != nil {
		return 0, err
	}
	Input(ctx, input)
	state, _ := os.ReadFile(filepath.Join(cp.Dir(), "step"))
	began, _ = strconv.Atoi(string(state))
	for step := began; step < 20 && err == nil; step++ {
		NewMetric[int](ctx, "loss").Push(step, step)
		NewMetric[string](ctx, "note").Push(step, "two\n\"lines\"")
		switch step {
		case 5:
			out := must(Output(ctx, "early"))
			fmt.Fprint(out, "kept")
			err = out.Close()
		case 7, 10:
			err = cp.Save(func(dir string) error {
				return os.WriteFile(filepath.Join(dir, "step"), []byte(strconv.Itoa(step+1)), 0o666)
			})
		case 15:
			err = at15()
		}
	}
	return began, err
}

const twenty = "0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19"

func TestCheckpoint(t *testing.T) {
	onEachBackend(t, func(t *testing.T, store *Store, _ afero.Fs) {
		input := filepath.Join(t.TempDir(), "input")
		var began int
		var cause error
		job := func(ctx context.Context, _ string) (err error) {
			began, err = resumable(ctx, input, func() error { return cause })
			return err
		}
		attempt := func(opts Options, fails bool, wantBegan int) *Sweep {
			t.Helper()
			if cause = nil; fails {
				cause = errors.New("preempted")
			}
			sweep, err := Run(t.Context(), store, job, []string{t.Name()}, &opts)
			wantEqual(t, err != nil, fails)
			wantEqual(t, began, wantBegan)
			return sweep
		}
		attempt(Options{Version: "1"}, true, 0)
		attempt(Options{Version: "2"}, true, 0)
		attempt(Options{Version: "1", Force: true}, true, 0)
		noError(t, os.WriteFile(input, nil, 0o666))
		attempt(Options{Version: "1"}, true, 0)
		attempt(Options{Version: "1"}, true, 11)
		sweep := attempt(Options{Version: "1", Compress: true}, false, 11)
		wantSlice(t, losses(t, sweep), twenty)
		wantEqual(t, must(sweep.Collect("note")).Len(), 20)
		wantEqual(t, string(must(readOutput(sweep.Jobs[0].Folder, "early"))), "kept")
		shelf := must(store.shelf())
		wantEqual(t, len(must(shelf.homesOf(sweep.Jobs[0].Key))), 0)

		// A checkpoint that is not as it was saved is not resumed.
		key := attempt(Options{Version: "3"}, true, 0).Jobs[0].Key
		rewrite(t, shelf.fs, must(shelf.homesOf(key))[0]+"/2/state/step", "11", "12")
		wantSlice(t, losses(t, attempt(Options{Version: "3"}, false, 0)), twenty)
	})
}

// dying is killed in its first attempt.
func dying(ctx context.Context, _ int) error {
	began, err := resumable(ctx, "no such input", func() error {
		if len(must(CurrentJob(ctx).store.Folders())) == 0 {
			return must(os.FindProcess(os.Getpid())).Kill()
		}
		return nil
	})
	NewMetric[int](ctx, "began").Push(0, began)
	return err
}

func TestCheckpointOutlivesAKill(t *testing.T) {
	sweep := runOK(t, must(Open(t.TempDir())), dying, []int{0}, &Options{Isolate: true, Retries: 1}, "1 done, 0 skipped")
	wantSlice(t, losses(t, sweep), twenty)
	wantSlice(t, cells(must(sweep.Collect("began"))), "11")
}

func TestResumeComesFirst(t *testing.T) {
	_, err := Run(t.Context(), memoryStore(), func(ctx context.Context, p trial) error {
		_ = countUp(ctx, p)
		_, err := Resume(ctx)
		return err
	}, trials(1, 1), nil)
	wantError(t, err, "before the job pushes")
}
