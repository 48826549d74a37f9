// Package setting compares the parameters of several jobs, to label and order them.
package setting

import (
	"slices"

	"krum"
	"krum/internal/cell"
)

// Names returns each parameter that any of the jobs has, in a table's order.
func Names(jobs []krum.Params) []string {
	table := krum.Table{Series: make([]krum.Series, len(jobs))}
	for i, params := range jobs {
		table.Series[i].Params = params
	}
	columns := table.Columns()
	return columns[2 : len(columns)-1]
}

// Varying returns those of Names whose value is not the same in all jobs.
func Varying(jobs []krum.Params) []string {
	return slices.DeleteFunc(Names(jobs), func(name string) bool {
		first := jobs[0].Value(name)
		return !slices.ContainsFunc(jobs, func(params krum.Params) bool { return cell.Compare(params.Value(name), first) != 0 })
	})
}

// Compare orders two jobs by the named parameters.
func Compare(a, b krum.Params, names []string) int {
	for _, name := range names {
		if order := cell.Compare(a.Value(name), b.Value(name)); order != 0 {
			return order
		}
	}
	return 0
}

// Of returns the parameters of each job.
func Of[Job any](jobs []Job, params func(Job) krum.Params) []krum.Params {
	all := make([]krum.Params, len(jobs))
	for i, job := range jobs {
		all[i] = params(job)
	}
	return all
}

// OfSeries returns the parameters of each series.
func OfSeries(series []krum.Series) []krum.Params {
	return Of(series, func(s krum.Series) krum.Params { return s.Params })
}
