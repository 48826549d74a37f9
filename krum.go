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
// [Plan] says what would run, and why. A [Folder] reads one job, and a [Writer]
// stores one under a key of your own, without Run.
package krum

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"testing"
)

// Options adjust a sweep. Nil, like the zero value, gives the defaults.
type Options struct {
	// Name lets Store.Sweep read the sweep back, without its code.
	Name string

	// Force runs every job. Earlier results are set aside, not deleted.
	Force bool

	// Uses names values that every job depends on, beside its parameters. They
	// are hashed as parameters are, and become columns.
	Uses map[string]any

	// Ignore names what the jobs capture or read that does not affect their results.
	Ignore []string

	// Inputs are files and directories that every job reads. See Input.
	Inputs []string

	// Version, if set, stands for the jobs' code: results are reused until you
	// change it, whatever happens to the source.
	Version string

	// Compress keeps the rows of metrics as zstd. It changes no key.
	Compress bool

	// Workers is how many jobs run at a time.
	Workers int

	// Isolate runs each job in a fresh process of the same executable.
	Isolate bool

	// Progress is told of each notice and each job that ends, one call at a time.
	// If it is nil, notices go to standard error, except under go test.
	Progress func(Event)
}

// An Event is a notice, or the end of a job that ran.
type Event struct {
	Notice string // something that the user should know, such as a dirty tree
	Job    *Job   // nil for a notice
	Ended  int    // how many jobs have ended so far
	Total  int    // how many the sweep has to run
}

func printNotices(e Event) {
	if e.Notice != "" && !testing.Testing() {
		fmt.Fprintln(os.Stderr, "krum:", e.Notice)
	}
}

// Run calls fn, in order, for each entry of the grid that has no valid result
// in the store. When it returns, every finished job is durable.
//
// An entry may be any value without channels, open files or closures. The
// fields of a struct become the columns of a table.
//
// A job that returns an error or panics leaves a FAILED folder and stops the
// sweep. A job whose ctx is cancelled is not promoted. In both cases Run returns
// the Sweep with the error, and the jobs that finished can be read from it.
func Run[P any](ctx context.Context, store *Store, fn func(context.Context, P) error, grid []P, opts *Options) (*Sweep, error) {
	p, err := planGrid(ctx, store, fn, grid, opts)
	if err != nil {
		return nil, err
	}
	err = p.execute(ctx)
	return p.sweep(), err
}

// Plan decides as Run does, but runs nothing and writes nothing to the store.
// The jobs that would run are Pending, with their reasons.
func Plan[P any](ctx context.Context, store *Store, fn func(context.Context, P) error, grid []P, opts *Options) (*Sweep, error) {
	p, err := planGrid(ctx, store, fn, grid, opts)
	if err != nil {
		return nil, err
	}
	p.announce()
	sweep := p.sweep()
	sweep.planned = true
	return sweep, nil
}

func planGrid[P any](ctx context.Context, store *Store, fn func(context.Context, P) error, grid []P, opts *Options) (*plan, error) {
	if store == nil || fn == nil {
		return nil, errors.New("krum: a sweep needs a store and a function, and one of them is nil")
	}
	grid = slices.Clone(grid)
	p := &plan{
		store: store,
		grid:  reflect.ValueOf(grid),
		call:  func(ctx context.Context, entry int) error { return fn(ctx, grid[entry]) },
	}
	if opts != nil {
		p.opts = *opts
	}
	if p.opts.Progress == nil {
		p.opts.Progress = printNotices
	}
	if err := p.make(ctx, fn); err != nil {
		return nil, fmt.Errorf("krum: %w", err)
	}
	return p, nil
}
