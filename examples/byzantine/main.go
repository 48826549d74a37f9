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
	err := study(ctx, os.Stdout, *dir, 1, 2, 3)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// grid lists the jobs: each rule with no attack and under each attack.
func grid(seeds []uint64) ([]Params, error) {
	var p Params
	return krum.Grid(&p,
		krum.Vary[Rule](&p.Rule, Mean{}, Krum{}, MultiKrum{M: 14}, Median{}),
		krum.Zip(
			krum.Vary(&p.F, 0, 6, 6),
			krum.Vary[Attack](&p.Attack, nil, SignFlip{Scale: 10}, Gaussian{Sigma: 200}),
		),
		krum.Vary(&p.Seed, seeds...),
	)
}

// study runs the jobs that the store lacks, and reports on all of them.
func study(ctx context.Context, w io.Writer, dir string, seeds ...uint64) error {
	jobs, err := grid(seeds)
	if err != nil {
		return err
	}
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
