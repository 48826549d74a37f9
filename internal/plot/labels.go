package plot

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"krum"
	"krum/internal/cell"
	"krum/internal/setting"
)

// A legend is a table with a column for each thing that tells lines apart.
type legend struct {
	header []string
	rows   [][]any
}

// labels puts each group in a panel, and in a row of the legend.
type labels struct {
	titles         []string
	legend         legend
	panelOf, rowOf []int
}

// A factor is something that groups may differ in, with its value in each.
type factor struct {
	name   string
	values []any
}

func factorsOf(groups []krum.Group, facets []string) (byPanel, byLine []factor, err error) {
	of := func(name string, value func(krum.Group) any) factor {
		f := factor{name, make([]any, len(groups))}
		for i, g := range groups {
			f.values[i] = value(g)
		}
		return f
	}
	param := func(name string) factor { return of(name, func(g krum.Group) any { return g.Params.Value(name) }) }
	names := setting.Names(setting.Of(groups, func(g krum.Group) krum.Params { return g.Params }))
	for _, name := range facets {
		if !slices.Contains(names, name) {
			return nil, nil, fmt.Errorf("facet: %w", cell.Unknown(name, names))
		}
		byPanel = append(byPanel, param(name))
	}
	byLine = append(byLine, of("function", func(g krum.Group) any { return path.Base(g.Callable.String()) }))
	for _, name := range names {
		if !slices.Contains(facets, name) {
			byLine = append(byLine, param(name))
		}
	}
	byLine = append(byLine, of("code", func(g krum.Group) any {
		if g.Outdated == "" {
			return "current"
		}
		return fmt.Sprintf("outdated (%.8s)", g.Outdated)
	}))
	return byPanel, byLine, nil
}

// classes numbers n groups by their values of the factors, in order of appearance.
func classes(n int, factors ...factor) (classOf []int, count int) {
	classOf = make([]int, n)
	seen := map[string]int{}
	for i := range classOf {
		var id []byte
		for _, f := range factors {
			id = fmt.Appendf(id, "%t%q", f.values[i] == nil, cell.Text(f.values[i]))
		}
		if _, ok := seen[string(id)]; !ok {
			seen[string(id)] = len(seen)
		}
		classOf[i] = seen[string(id)]
	}
	return classOf, len(seen)
}

func labelsOf(groups []krum.Group, facets []string) (l labels, err error) {
	byPanel, candidates, err := factorsOf(groups, facets)
	if err != nil {
		return l, err
	}
	n := len(groups)
	var panels, rows int
	l.panelOf, panels = classes(n, byPanel...)
	var byLine []factor
	for _, f := range candidates {
		_, values := classes(n, f)
		_, split := classes(n, append(slices.Clip(byPanel), f)...)
		switch {
		case values == 1:
		case split == panels: // it is the same throughout each panel
			byPanel = append(byPanel, f)
		default:
			byLine = append(byLine, f)
		}
	}
	if alike, count := classes(n, slices.Concat(byPanel, byLine)...); count < n {
		// Distinct values can show alike, as types of one name from two packages do.
		variant, seen := factor{"variant", make([]any, n)}, make([]int64, count)
		for i, class := range alike {
			seen[class]++
			variant.values[i] = seen[class]
		}
		byLine = append(byLine, variant)
	}
	l.rowOf, rows = classes(n, byLine...)
	l.titles, l.legend.rows = make([]string, panels), make([][]any, rows)
	for _, f := range byLine {
		l.legend.header = append(l.legend.header, f.name)
	}
	for i := range groups {
		var title []string
		for _, f := range byPanel {
			title = append(title, f.name+" = "+valueText(f.values[i]))
		}
		var row []any
		for _, f := range byLine {
			row = append(row, f.values[i])
		}
		l.titles[l.panelOf[i]], l.legend.rows[l.rowOf[i]] = strings.Join(title, ", "), row
	}
	return l, nil
}

func valueText(v any) string {
	if v == nil {
		return "none"
	}
	return cmp.Or(cell.Printable(cell.Text(v)), `""`)
}
