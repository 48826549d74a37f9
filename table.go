package krum

import (
	"fmt"
	"iter"
	"math"
	"slices"

	"krum/internal/cell"
	"krum/internal/rows"
)

// A Table is one metric over several jobs. It is held by column, with each
// job's parameters stored once. Its methods leave it as it is.
type Table struct {
	Series []Series // one for each job that has the metric
}

// Len returns the number of rows over all jobs.
func (t *Table) Len() int {
	n := 0
	for _, s := range t.Series {
		n += s.Len()
	}
	return n
}

// Rows yields each row as its series and its index there.
func (t *Table) Rows() iter.Seq2[*Series, int] {
	return func(yield func(*Series, int) bool) {
		for j := range t.Series {
			for i := range t.Series[j].Len() {
				if !yield(&t.Series[j], i) {
					return
				}
			}
		}
	}
}

// Columns returns the header of WriteCSV: step, value, each parameter that any
// job has, and job_key.
func (t *Table) Columns() []string {
	return slices.Concat([]string{stepColumn, valueColumn}, paramNames(t.Series), []string{keyColumn})
}

func paramNames(series []Series) []string {
	var names []string
	seen := map[string]bool{}
	for _, s := range series {
		for _, p := range s.Params {
			if !seen[p.Name] {
				seen[p.Name], names = true, append(names, p.Name)
			}
		}
	}
	return names
}

// Value returns the named parameter's Value, or nil if there is none.
func (ps Params) Value(name string) any {
	for i := range ps {
		if ps[i].Name == name {
			return ps[i].Value
		}
	}
	return nil
}

// Where keeps the jobs whose parameters meet every condition, such as
// "Rule=Krum" or "F>=6". The operators are = != < <= > >=. A value is written as
// the table shows it, and a type's name stands for any value of that type.
// Several conditions with = on one parameter are alternatives.
//
// A parameter, or a value after = or !=, that no job has is an error that lists
// what there is.
func (t *Table) Where(conditions ...string) (*Table, error) {
	series, err := cell.Where(t.Series, conditions, paramNames(t.Series), func(s Series, name string) any { return s.Params.Value(name) })
	if err != nil {
		return nil, fmt.Errorf("krum: %w", err)
	}
	return &Table{series}, nil
}

// Filter keeps the jobs for which keep returns true.
func (t *Table) Filter(keep func(Series) bool) *Table {
	return &Table{slices.DeleteFunc(slices.Clone(t.Series), func(s Series) bool { return !keep(s) })}
}

// Last keeps the row that each job pushed last, even if its value is NaN.
// Like Min and Max, it drops a job with no rows.
func (t *Table) Last() *Table { return t.reduce(func(s Series) int { return s.Len() - 1 }) }

// Min keeps each job's first row with its lowest value. That is NaN only if
// the job has nothing else.
func (t *Table) Min() *Table { return t.reduce(func(s Series) int { return s.extreme(-1) }) }

// Max keeps each job's first row with its highest value. That is NaN only if
// the job has nothing else.
func (t *Table) Max() *Table { return t.reduce(func(s Series) int { return s.extreme(+1) }) }

func (t *Table) reduce(pick func(Series) int) *Table {
	reduced := t.Filter(func(s Series) bool { return s.Len() > 0 })
	for i, s := range reduced.Series {
		s.rows, s.reduced = s.rows.Row(pick(s)), true
		reduced.Series[i] = s
	}
	return reduced
}

func (s Series) extreme(sign int) (best int) {
	isNaN := func(i int) bool { return s.Type() == rows.Float && math.IsNaN(s.Float(i)) }
	for i := range s.Len() {
		if !isNaN(i) && (isNaN(best) || s.rows.Compare(i, best) == sign) {
			best = i
		}
	}
	return best
}
