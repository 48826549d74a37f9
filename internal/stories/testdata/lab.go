// Package lab runs a story's sweeps, and prints what became of each job.
package lab

import (
	"context"
	"fmt"
	"os"
	"strings"

	"krum"
	"krum/fs"
)

// Put records a job's result.
func Put(ctx context.Context, v ...any) error {
	krum.NewMetric[string](ctx, "v").Push(0, fmt.Sprint(v...))
	return nil
}

// One runs a job that has no parameters to speak of.
func One(name string, fn func(context.Context, int) error) { Sweep(name, fn, nil, 0) }

// Sweep runs a sweep, and notes a check of its results for Check.
func Sweep[P any](name string, fn func(context.Context, P) error, opts *krum.Options, grid ...P) {
	store, _ := krum.Open("results")
	sweep, err := krum.Run(context.Background(), store, fn, grid, opts)
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		return
	}
	for i, job := range sweep.Jobs {
		label := name
		if len(grid) > 1 {
			label = fmt.Sprint(name, i)
		}
		fmt.Printf("job %s\t%s\t%s\t%s\t%s\n", label, job.Outcome, job.Key, valueOf(job), strings.Join(job.Reasons, "; "))
	}
	checks = append(checks, func() {
		empty, _ := krum.OpenFS(fs.Memory())
		fresh, _ := krum.Run(context.Background(), empty, fn, grid, opts)
		for i, job := range sweep.Jobs {
			if job.Outcome == krum.Skipped && valueOf(job) != valueOf(fresh.Jobs[i]) {
				fmt.Println("STALE", name, i, valueOf(job), valueOf(fresh.Jobs[i]))
			}
		}
	})
}

var checks []func()

// Check runs every sweep again in an empty store, and compares the results.
func Check() {
	for _, check := range checks {
		check()
	}
}

func valueOf(job krum.Job) string {
	table, err := job.Folder.Collect("v")
	if err != nil {
		return err.Error()
	}
	return strings.TrimSpace(table.Series[0].Text(0))
}
