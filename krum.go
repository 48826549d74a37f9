// Package krum runs a function over a grid of parameters, and keeps each job's
// metrics and provenance in a folder of its own. Run the program again, and
// only the jobs that a change affects run, each with its reason.
//
// It makes three promises, in this order: never a stale result; never a partial
// or lost one; never a needless re-run.
//
// A job is an ordinary function, which records through [NewMetric]:
//
//	func train(ctx context.Context, p Params) error {
//		loss := krum.NewMetric[float64](ctx, "loss")
//		for step := range 300 {
//			loss.Push(step, ...)
//		}
//		return nil
//	}
//
// [Open] a [Store], [Run] the function over a slice of parameters, and read a
// metric back as a [Table]:
//
//	store, err := krum.Open("results")
//	sweep, err := krum.Run(ctx, store, train, grid, nil)
//	table, err := sweep.Collect("loss")
//	err = table.WriteCSV(os.Stdout)
//
// [Plan] says what would run, and why. [Grid] builds the parameters, [Output]
// stores a file with a job, and [Memo] shares a step between jobs. A [Folder]
// reads one job, and a [Writer] stores one under a key of your own, without Run.
//
// The command "go tool krum" lists, exports and plots a store. It also builds
// traced programs, in which a job runs again only if code that it entered changed.
package krum

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"time"

	"krum/internal/remote"
)

// Options adjust a sweep. Nil, like the zero value, gives the defaults.
type Options struct {
	// Name lets Store.Sweep read the sweep back, without its code.
	Name string

	// Force runs every job. Earlier results are set aside, not deleted.
	Force bool

	// Uses names values that every job depends on, beside its parameters. They
	// are hashed as parameters are, and become columns. A variable that the job
	// captures, or that is set at run time, is declared by its name here.
	Uses map[string]any

	// Ignore lists what cannot affect a result: variables, functions whose reads
	// krum cannot follow, and patterns for files and environment variables.
	Ignore []string

	// Inputs are files and directories that every job reads. See Input.
	Inputs []string

	// Version, if set, stands for the jobs' code: results are reused until you
	// change it, whatever happens to the source.
	Version string

	// Compress keeps the rows of metrics as zstd. It changes no key.
	Compress bool

	// Workers is how many jobs run at a time. The default is one.
	Workers int

	// Isolate runs each job in a fresh process of the same executable, so that a
	// crash fails that job alone. The process runs main up to this sweep, where
	// earlier sweeps return their recorded results, and exits after its job.
	Isolate bool

	// KeepGoing runs the other jobs after one has failed.
	KeepGoing bool

	// Timeout, if set, fails a job that takes longer. Its context ends then, and
	// under Isolate its process is killed.
	Timeout time.Duration

	// Retries is how many more times a failed job is tried.
	Retries int

	// Shard runs one part of the sweep, and leaves the rest to other processes.
	// If it is zero, the environment can set it, as in KRUM_SHARD=0/4.
	Shard Shard

	// Progress is told of each notice and each job that ends, one call at a time.
	// If it is nil, progress is shown on standard error, except under go test.
	Progress func(Event)
}

// Run calls fn, in order, for each entry of the grid that has no valid result
// in the store. When it returns, every finished job is durable.
//
// An entry may be any value without channels, open files or closures. The
// fields of a struct become the columns of a table.
//
// Run refuses to start if a job depends on a variable whose value its source
// does not show. The error says how to declare it.
//
// A job that returns an error or panics leaves a FAILED folder and stops the
// sweep. A job whose ctx is cancelled is not promoted. In both cases Run returns
// the Sweep with the error, and the jobs that finished can be read from it.
func Run[P any](ctx context.Context, store *Store, fn func(context.Context, P) error, grid []P, opts *Options) (*Sweep, error) {
	p, err := newPlan(ctx, store, fn, fn == nil, grid, opts, fn)
	if err != nil {
		return nil, err
	}
	if err = p.run(ctx); !p.decided {
		return nil, err
	}
	sweep := p.sweep()
	return sweep, errors.Join(err, passOn(ctx, sweep.answers()...))
}

// Plan decides as Run does, but runs nothing and writes nothing to the store.
// The jobs that would run are Pending, with their reasons.
func Plan[P any](ctx context.Context, store *Store, fn func(context.Context, P) error, grid []P, opts *Options) (*Sweep, error) {
	p, err := newPlan(ctx, store, fn, fn == nil, grid, opts, fn)
	if err != nil {
		return nil, err
	}
	if err := p.decide(ctx); err != nil {
		return nil, fmt.Errorf("krum: %w", err)
	}
	p.announce()
	sweep := p.sweep()
	sweep.planned = true
	return sweep, nil
}

// newPlan prepares a sweep that is identified by fn, and whose jobs are run by call.
func newPlan[P any](ctx context.Context, store *Store, fn any, isNil bool, grid []P, opts *Options, call func(context.Context, P) error) (*plan, error) {
	if store == nil || isNil {
		return nil, errors.New("krum: a sweep needs a store and a function, and one of them is nil")
	}
	grid = slices.Clone(grid)
	p := &plan{
		store: store, grid: reflect.ValueOf(grid), nested: CurrentJob(ctx) != nil,
		call: func(ctx context.Context, entry int) error { return call(ctx, grid[entry]) },
	}
	if opts != nil {
		p.opts = *opts
	}
	if p.nested && p.opts.Isolate {
		return nil, errors.New("krum: a sweep inside a job cannot use Isolate; isolate the outer one")
	}
	if err := p.examine(fn); err != nil {
		return nil, fmt.Errorf("krum: %w", err)
	}
	return p, nil
}

// run does what this process is there for: usually to run the pending jobs.
func (p *plan) run(ctx context.Context) error {
	isChild := seeksJob() && !p.nested && !p.memo
	if isChild {
		p.serveTicket(ctx)
	}
	if err := p.decide(ctx); err != nil {
		return fmt.Errorf("krum: %w", err)
	}
	p.decided = true
	if isChild {
		if replayed, err := p.replay(); replayed {
			return err
		}
		p.opts.Isolate = false
	}
	submitted := os.Getenv(remote.SubmitVariable) != ""
	if p.nested || p.memo && submitted {
		return p.execute(ctx)
	}
	if file := os.Getenv(remote.PlanVariable); file != "" {
		p.reportPlan(file)
		return nil
	}
	if submitted && p.unfinished() {
		err := p.execute(ctx)
		fmt.Println(p.sweep())
		exit(err)
	}
	return p.execute(ctx)
}
