package krum

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/spf13/afero"

	"krum/internal/faultfs"
)

// A scenario is some work on a store that is prepared without faults. The sweep
// that prepare returns must stay whole, whatever happens to the work.
type scenario struct {
	prepare func(*testing.T, *Store) *Sweep
	work    func(*Store) (*Sweep, error)
}

var faultGrid = trials(2, 3)

func sweepWith(opts Options) func(*Store) (*Sweep, error) {
	return func(s *Store) (*Sweep, error) { return Run(context.Background(), s, countUp, faultGrid, &opts) }
}

func ranOnce(_ *testing.T, s *Store) *Sweep { return must(sweepWith(Options{Version: "1"})(s)) }

var scenarios = map[string]scenario{
	"first run":  {func(*testing.T, *Store) *Sweep { return nil }, sweepWith(Options{Version: "1", Name: "n"})},
	"compressed": {func(*testing.T, *Store) *Sweep { return nil }, sweepWith(Options{Version: "1", Compress: true})},
	"replace":    {ranOnce, sweepWith(Options{Version: "1", Force: true})},
	"recovery": {func(t *testing.T, s *Store) *Sweep {
		sweep := ranOnce(t, s) // and then a crash between the two renames of a replace
		home := attemptsDir + "/" + sweep.Jobs[0].Key
		noError(t, errors.Join(s.makeHomes([]string{home}), s.setAside(sweep.Jobs[0].Key), s.files.sync(home, ".")))
		return sweep
	}, sweepWith(Options{Version: "1", Force: true})},
	"prune": {func(t *testing.T, s *Store) *Sweep {
		must(s.NewWriter("dead", nil)).abandon()
		return ranOnce(t, s)
	}, func(s *Store) (*Sweep, error) { _, err := s.Prune(); return nil, err }},
	"merge": {ranOnce, func(s *Store) (*Sweep, error) {
		other := memoryStore()
		must(sweepWith(Options{Version: "1"})(other))
		sweep := must(sweepWith(Options{Version: "1", Force: true, Name: "n"})(other))
		_, err := other.Copy(context.Background(), s, nil)
		return sweep, err
	}},
	"gc": {func(t *testing.T, s *Store) *Sweep {
		must(sweepWith(Options{Version: "0"})(s))
		ranOnce(t, s)
		return must(sweepWith(Options{Version: "1", Force: true})(s))
	}, func(s *Store) (*Sweep, error) {
		_, err := s.GC(context.Background(), &GCOptions{Remove: true})
		return nil, err
	}},
}

// holdsWhole says what is wrong with a store that should have the sweeps' attempts.
func holdsWhole(fsys afero.Fs, acknowledged ...*Sweep) error {
	store, err := OpenFS(fsys)
	if err != nil {
		return err
	}
	if faults, err := store.Check(context.Background(), nil); err != nil || len(faults) > 0 {
		return fmt.Errorf("faults %v: %w", faults, err)
	}
	if named, err := store.Sweep("n"); err == nil {
		acknowledged = append(acknowledged, named)
	}
	next, err := sweepWith(Options{Version: "1"})(store)
	if err != nil {
		return fmt.Errorf("the next run: %w", err)
	}
	for _, sweep := range append(acknowledged, next) {
		for i := 0; sweep != nil && i < len(sweep.Jobs); i++ {
			if job := sweep.Jobs[i]; job.Outcome == Done || job.Outcome == Skipped {
				table, err := recordEntry{Key: job.Key, Attempt: job.Folder.attempt, Status: StatusDone}.folder(store).Collect("loss")
				if err != nil || cells(table)[0] != fmt.Sprint(i, i+1, i+2) {
					return fmt.Errorf("job %d is lost or wrong: %w", i, err)
				}
			}
		}
	}
	return nil
}

func TestFailEachCall(t *testing.T) {
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for n, reached := 0, true; reached; n++ {
				fsys := faultfs.New()
				before := s.prepare(t, must(OpenFS(fsys)))
				store, calls, failed := must(OpenFS(fsys)), 0, ""
				fsys.Before = func(op, name string) error {
					if calls++; calls == n+1 {
						failed = op + " " + name
						return []error{syscall.EIO, syscall.ENOSPC}[n%2]
					}
					return nil
				}
				sweep, err := s.work(store)
				if fsys.Before, reached = nil, failed != ""; err != nil && name == "merge" {
					sweep = nil
				}
				if err != nil && !errors.Is(err, syscall.EIO) && !errors.Is(err, syscall.ENOSPC) {
					t.Errorf("%s: the error hides its cause: %v", failed, err)
				}
				if err := errors.Join(holdsWhole(fsys.Crash(rand.New(rand.NewPCG(1, uint64(n)))), before, sweep), holdsWhole(fsys, before, sweep)); err != nil {
					t.Fatalf("after call %d, %s: %v", n, failed, err)
				}
			}
		})
	}
}

// crashes returns the first thing that a power cut breaks, at any call of the work or after it.
func crashes(t *testing.T, s scenario, samples int, skipSync func(string) bool) error {
	fsys, chance := faultfs.New(), rand.New(rand.NewPCG(7, 7))
	before := s.prepare(t, must(OpenFS(fsys)))
	var images []afero.Fs
	var calls []string
	fsys.SkipSync, fsys.Before = skipSync, func(op, name string) error {
		for i := 0; i < samples && op != "stat" && op != "read" && op != "close"; i++ {
			images, calls = append(images, fsys.Crash(chance)), append(calls, op+" "+name)
		}
		return nil
	}
	sweep := must(s.work(must(OpenFS(fsys))))
	for i, image := range images {
		if err := holdsWhole(image, before); err != nil {
			return fmt.Errorf("at %s: %w", calls[i], err)
		}
	}
	return errors.Join(holdsWhole(fsys.Crash(nil), before, sweep), holdsWhole(fsys.Crash(chance), before, sweep))
}

func TestCrashAtEachCall(t *testing.T) {
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			noError(t, crashes(t, s, 3, nil))
		})
	}
}

func TestEverySyncOfACommitIsNeeded(t *testing.T) {
	t.Parallel()
	var key string
	replace := scenario{
		func(t *testing.T, s *Store) *Sweep { sweep := ranOnce(t, s); key = sweep.Jobs[0].Key; return sweep },
		func(s *Store) (*Sweep, error) {
			f, err := put(s, key, faultGrid[0], nil)
			return &Sweep{Jobs: []Job{{Key: key, Outcome: Done, Folder: f}}}, err
		},
	}
	var syncs []string
	noError(t, crashes(t, replace, 20, func(name string) bool { syncs = append(syncs, name); return false }))
	wantEqual(t, len(syncs), 10) // four files, two directories, two for the home, two for the renames
	for skipped, name := range syncs {
		var n atomic.Int32
		if crashes(t, replace, 20, func(string) bool { return int(n.Add(1)) == skipped+1 }) == nil {
			t.Errorf("nothing breaks without sync %d, of %s", skipped, name)
		}
	}
}

// The model is what the store must answer for each question: the value last
// computed or reused, and those that a rerun of each version may reuse.
func TestAgainstAModel(t *testing.T) {
	for seed := range uint64(20) {
		rng, store := rand.New(rand.NewPCG(seed, 0)), memoryStore()
		type version struct{ question, code int }
		stored, failed, answer, named := map[version]int{}, map[version]bool{}, map[int]version{}, []string(nil)
		clock, fails := 0, -1
		job := func(ctx context.Context, question int) error {
			if NewMetric[int](ctx, "loss").Push(0, clock); question == fails {
				return errors.New("failed")
			}
			return nil
		}
		for clock = range 40 {
			if rng.IntN(6) == 0 {
				collectGarbage(t, store)
				for v := range stored {
					if answer[v.question] != v {
						stored[v] = -1 // It may be gone, or held by the named sweep.
					}
				}
				continue
			}
			code, grid := rng.IntN(3), rng.Perm(4)[:1+rng.IntN(4)]
			opts := &Options{Version: fmt.Sprint(code), Force: rng.IntN(5) == 0, KeepGoing: true, Workers: rng.IntN(3), Compress: rng.IntN(2) == 0, Name: []string{"", "n"}[rng.IntN(2)]}
			fails = rng.IntN(12)
			sweep, _ := Run(t.Context(), store, job, grid, opts)
			var want []string
			for i, question := range grid {
				v, outcome := version{question, code}, sweep.Jobs[i].Outcome
				value, known := stored[v]
				if mustRun := opts.Force || failed[v] || !known; value >= 0 && (outcome != Skipped) != mustRun && (!failed[v] || answer[question] == v) {
					t.Fatalf("seed %d, step %d: job %v is %s", seed, clock, v, outcome)
				}
				if failed[v] = outcome == Failed; outcome == Failed {
					continue
				} else if outcome == Done {
					stored[v] = clock
				} else if value < 0 {
					stored[v] = int(must(sweep.Jobs[i].Folder.Collect("loss")).Series[0].Float(0))
				}
				answer[question], want = v, append(want, fmt.Sprint(stored[v]))
			}
			if opts.Name != "" {
				named = want
			}
			if len(want) > 0 {
				wantSlice(t, losses(t, sweep), want...)
				for _, s := range must(store.Collect("loss")).Series {
					wantEqual(t, s.Text(0), fmt.Sprint(stored[answer[int(s.Params.Value("param").(int64))]]))
				}
			}
			if len(named) > 0 && !slices.Equal(losses(t, must(store.Sweep("n"))), named) {
				t.Fatalf("seed %d, step %d: the named sweep is not %s", seed, clock, strings.Join(named, " "))
			}
		}
		wantSound(t, store)
	}
}
