// Byzantine reproduces the finding of Blanchard et al., "Machine Learning with
// Adversaries" (NeurIPS 2017): distributed training that averages its workers'
// gradients fails when some of them lie, and training with Krum does not.
//
// Run it twice. The second run finds every job done, and only reads the results.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"

	"krum"
)

func main() {
	dir := flag.String("store", "results", "the `directory` that keeps the results")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := study(ctx, os.Stdout, *dir, grid(1, 2, 3))
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// grid lists the jobs: each rule with no attack and under each attack.
func grid(seeds ...uint64) []Params {
	var jobs []Params
	for _, rule := range []Rule{Mean{}, Krum{}, MultiKrum{M: 14}, Median{}} {
		for _, p := range []Params{
			{Rule: rule},
			{Rule: rule, F: 6, Attack: SignFlip{Scale: 10}},
			{Rule: rule, F: 6, Attack: Gaussian{Sigma: 200}},
		} {
			for _, seed := range seeds {
				p.Seed = seed
				jobs = append(jobs, p)
			}
		}
	}
	return jobs
}

// study runs the jobs that the store lacks, and reports on all of them.
func study(ctx context.Context, w io.Writer, dir string, jobs []Params) error {
	store, err := krum.Open(dir)
	if err != nil {
		return err
	}
	sweep, err := krum.Run(ctx, store, train, jobs, &krum.Options{Name: "byzantine"})
	if err != nil {
		return err
	}
	table, err := sweep.Collect("accuracy")
	if err != nil {
		return err
	}
	return report(w, sweep, table)
}
