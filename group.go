package krum

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"krum/internal/cell"
	"krum/internal/rows"
	"krum/internal/stats"
)

// Names for Table.Group that are not parameters.
const (
	AnyFunction = "@function" // average the results of different functions, whatever their code
	AnyCode     = "@code"     // average the results of outdated and current code
)

// A Group is the jobs of one setting, and what they give together.
type Group struct {
	Callable Callable // zero under AnyFunction
	Params   Params   // those that the jobs share
	// Outdated is the second half of the jobs' keys if later code has answered
	// other jobs of this setting, and otherwise empty.
	Outdated string
	Series   []Series
	// Stats has an element for each step that any of the jobs has, in order.
	// After Last, Min or Max it has just one, whatever the jobs' steps.
	Stats []Stat
}

// A Stat sums up the jobs of a Group at one step. A job with no row there is
// left out, never interpolated, and one with several counts once, with its
// last. NaN is counted and left out; an infinity is a value like any other.
type Stat struct {
	Step     float64 // NaN after Last, Min or Max, if the jobs' steps differ
	Mean     float64
	StdDev   float64 // of the sample: NaN for fewer than two values
	Min, Max float64
	Count    int // the values behind these figures, which are NaN if there are none
	NaNs     int // the jobs whose value is NaN
}

// Group gathers the jobs that differ only in the named parameters, such as
// "Seed", in the order of each group's first job. A name covers the dotted
// names below it. A bool counts as 0 or 1.
//
// Different functions stay apart unless AnyFunction is among the names. So do
// outdated and current code, unless AnyCode is. The answers of one sweep all
// count as current, whichever version ran them.
func (t *Table) Group(over ...string) ([]Group, error) {
	if err := t.checkGrouping(over); err != nil {
		return nil, fmt.Errorf("krum: group: %w", err)
	}
	anyFunction := slices.Contains(over, AnyFunction)
	var settings []Group
	index := map[string]int{}
	for _, s := range t.Series {
		g := Group{Params: slices.DeleteFunc(slices.Clone(s.Params), func(p Param) bool {
			return slices.ContainsFunc(over, func(name string) bool { return covers(name, p.Name) })
		})}
		if !anyFunction {
			g.Callable = s.Callable
		}
		id := g.identity()
		i, ok := index[id]
		if !ok {
			i, index[id], settings = len(settings), len(settings), append(settings, g)
		}
		settings[i].Series = append(settings[i].Series, s)
	}
	groups := settings
	if !anyFunction && !slices.Contains(over, AnyCode) {
		groups = nil
		for _, g := range settings {
			groups = append(groups, g.byCode()...)
		}
	}
	for i := range groups {
		groups[i].Stats = statsOf(groups[i].Series)
	}
	return groups, nil
}

func covers(name, param string) bool {
	rest, ok := strings.CutPrefix(param, name)
	return ok && (rest == "" || rest[0] == '.')
}

func (t *Table) checkGrouping(over []string) error {
	if len(t.Series) == 0 {
		return nil
	}
	if slices.ContainsFunc(t.Series, func(s Series) bool { return s.Type() == rows.String }) {
		return errors.New("the metric holds text, which has no mean")
	}
	names := paramNames(t.Series)
	for _, name := range over {
		if name != AnyFunction && name != AnyCode && !slices.ContainsFunc(names, func(param string) bool { return covers(name, param) }) {
			return cell.Unknown(name, names)
		}
	}
	return nil
}

// identity tells settings apart by their stored form, since two values may show alike.
func (g Group) identity() string {
	parts := make([]string, len(g.Params))
	for i, p := range g.Params {
		var stored bytes.Buffer
		if json.Compact(&stored, p.encoded) != nil {
			fmt.Fprintf(&stored, "%#v", p.Value) // the caller added this parameter
		}
		parts[i] = p.Name + "=" + stored.String()
	}
	slices.Sort(parts)
	return fmt.Sprintf("%q %q", g.Callable, parts)
}

// byCode splits a setting into its current jobs, then those of each outdated
// version. Current is whatever code answered the setting's latest sweep.
func (g Group) byCode() []Group {
	latest := slices.MaxFunc(g.Series, func(a, b Series) int { return cmp.Compare(a.source.sweep, b.source.sweep) })
	part := map[string]int{}
	for _, s := range g.Series {
		if s.source.sweep == latest.source.sweep {
			part[s.source.code] = 0
		}
	}
	groups := []Group{{Callable: g.Callable, Params: g.Params}}
	for _, s := range g.Series {
		i, ok := part[s.source.code]
		if !ok {
			i, part[s.source.code] = len(groups), len(groups)
			groups = append(groups, Group{Callable: g.Callable, Params: g.Params, Outdated: cmp.Or(s.source.code, "unknown")})
		}
		groups[i].Series = append(groups[i].Series, s)
	}
	return groups
}

func statsOf(series []Series) []Stat {
	if !slices.ContainsFunc(series, func(s Series) bool { return !s.reduced }) {
		step, values := series[0].Step(0), make([]float64, len(series))
		for i, s := range series {
			if values[i] = s.Float(0); s.Step(0) != step {
				step = math.NaN()
			}
		}
		return []Stat{statOf(step, values)}
	}
	columns, longest := make([]*rows.Columns, len(series)), 0
	for i, s := range series {
		columns[i], longest = s.rows, max(longest, s.Len())
	}
	all := make([]Stat, 0, longest)
	for step, values := range stats.ByStep(columns) {
		all = append(all, statOf(step, values))
	}
	return all
}

func statOf(step float64, values []float64) Stat {
	numbers := slices.DeleteFunc(values, math.IsNaN)
	s := Stat{Step: step, Count: len(numbers), NaNs: len(values) - len(numbers)}
	s.Mean, s.StdDev, s.Min, s.Max = stats.Describe(numbers)
	return s
}
