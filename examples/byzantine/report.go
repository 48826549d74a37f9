package main

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"krum"
)

// report writes why each job ran, the sweep's summary, and the final accuracy
// of each setting.
func report(w io.Writer, sweep *krum.Sweep, accuracy *krum.Table) error {
	ran := &krum.Sweep{Jobs: slices.DeleteFunc(slices.Clone(sweep.Jobs), func(job krum.Job) bool {
		return job.Outcome == krum.Skipped
	})}
	if err := ran.WriteReport(w); err != nil {
		return err
	}
	settings, err := accuracy.Last().Group("Seed")
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%v\n\nRule\tF\tAttack\tfinal accuracy\n", sweep)
	for _, s := range settings {
		p, final := s.Params, s.Stats[0]
		fmt.Fprintf(table, "%s\t%s\t%s\t%.3f ± %.3f\n", p.Text("Rule"), p.Text("F"), p.Text("Attack"), final.Mean, final.StdDev)
	}
	return table.Flush()
}
