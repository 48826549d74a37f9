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
	var settings []string
	finals := map[string][]float64{}
	for _, s := range accuracy.Series {
		setting := s.Params.Text("Rule") + "\t" + s.Params.Text("F") + "\t" + s.Params.Text("Attack")
		if finals[setting] == nil {
			settings = append(settings, setting)
		}
		finals[setting] = append(finals[setting], s.Float(s.Len()-1))
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%v\n\nRule\tF\tAttack\taccuracy by seed\n", sweep)
	for _, setting := range settings {
		fmt.Fprintf(table, "%s\t%.3f\n", setting, finals[setting])
	}
	return table.Flush()
}
