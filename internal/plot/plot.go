// Package plot draws the groups of a table: a line for each setting, and a band
// for the spread of its jobs.
package plot

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"krum"
)

// Bands are the values of Options.Band.
var Bands = []string{bandRange, bandDeviation, bandNone}

const bandRange, bandDeviation, bandNone = "range", "sd", "none"

// Options say what to draw, and how.
type Options struct {
	Format string // one of Formats
	Band   string // one of Bands

	Title, XLabel, YLabel string
	Over                  []string // what the groups were made over, for the caption
	Facets                []string // the parameters that each panel has one value of

	LogX, LogY bool
	// YMin and YMax replace the limits that the data gives, unless they are nil.
	YMin, YMax *float64
	// Width is the figure's and Height each row of panels', in inches. Zero is the default.
	Width, Height float64
}

// Past these, nobody could read the figure.
const mostPanels, mostLines = 60, 2000

// A figure is all that is to be drawn, before it has a size.
type figure struct {
	Options
	x, y   axis
	panels []panel
	legend legend
	notes  []string
}

type panel struct {
	title string
	lines []line
}

type line struct {
	style style
	trace
}

// Draw writes the figure of groups.
func Draw(w io.Writer, groups []krum.Group, opts Options) error {
	f, err := newFigure(groups, opts)
	if err != nil {
		return err
	}
	return f.write(w)
}

func newFigure(groups []krum.Group, opts Options) (*figure, error) {
	groups = slices.DeleteFunc(slices.Clone(groups), func(g krum.Group) bool { return len(g.Stats) == 0 })
	if len(groups) == 0 {
		return nil, errors.New("the metric has no rows to draw")
	}
	if len(groups) > mostLines {
		return nil, fmt.Errorf("%d lines are too many to read; choose some with --where, or average with --over", len(groups))
	}
	labels, err := labelsOf(groups, opts.Facets)
	if err != nil {
		return nil, err
	}
	if len(labels.titles) > mostPanels {
		return nil, fmt.Errorf("%d panels are too many to read; choose some with --where", len(labels.titles))
	}
	f := &figure{Options: opts, legend: labels.legend, panels: make([]panel, len(labels.titles))}
	if err := f.fitAxes(groups); err != nil {
		return nil, err
	}
	for i, title := range labels.titles {
		f.panels[i].title = title
	}
	styles := f.legend.styles()
	for i, g := range groups {
		t := f.traceOf(g.Stats)
		if f.x.lo == f.x.hi { // one step: set the settings side by side
			t.moveTo((float64(labels.rowOf[i]) + 0.5) / float64(len(styles)))
		}
		p := &f.panels[labels.panelOf[i]]
		p.lines = append(p.lines, line{styles[labels.rowOf[i]], t})
	}
	f.annotate(groups)
	return f, nil
}

// band returns the edges of the band at one step, which are NaN if there is none.
func (o Options) band(s krum.Stat) (lo, hi float64) {
	switch {
	case s.Count < 2 || o.Band == bandNone:
		return math.NaN(), math.NaN()
	case o.Band == bandDeviation:
		return s.Mean - s.StdDev, s.Mean + s.StdDev
	}
	return s.Min, s.Max
}

// annotate says what the lines stand for, and what they leave out.
func (f *figure) annotate(groups []krum.Group) {
	fewest, most, offLog := math.MaxInt, 0, false
	for _, g := range groups {
		for _, s := range g.Stats {
			fewest, most = min(fewest, s.Count+s.NaNs), max(most, s.Count+s.NaNs)
			offLog = offLog || f.LogY && s.Mean <= 0 || f.LogX && s.Step <= 0
		}
	}
	if most > 1 {
		note := fmt.Sprintf("Mean of %d jobs", most)
		if fewest < most {
			note = fmt.Sprintf("Mean of %d to %d jobs", fewest, most)
		}
		if len(f.Over) > 0 {
			note += " over " + strings.Join(f.Over, ", ")
		}
		f.notes = append(f.notes, note+map[string]string{
			bandRange: ", shaded from lowest to highest.", bandDeviation: ", shaded to one standard deviation.", bandNone: ".",
		}[f.Band])
	}
	var leaves, nan bool
	for _, p := range f.panels {
		for _, l := range p.lines {
			leaves, nan = leaves || l.exit != nil, nan || l.firstNaN != nil
		}
	}
	if leaves {
		f.notes = append(f.notes, "A triangle at the edge marks where a line leaves the axis.")
	}
	if nan {
		f.notes = append(f.notes, "A cross marks a line's first NaN; NaN is left out.")
	}
	if offLog {
		f.notes = append(f.notes, "What is zero or less is left off a log axis.")
	}
}
