package plot

import (
	"math"

	"krum"
)

// A point is a place in a panel, which runs from 0 to 1 each way.
type point struct{ x, y float64 }

// A slice is a band's edges at one place.
type slice struct{ x, lo, hi float64 }

// A trace is one group's line and band, in pieces that gaps set apart.
type trace struct {
	mean     [][]point
	band     [][]slice
	exit     *point // where the line first leaves the panel
	firstNaN *point
}

// columns is how finely a trace resolves the x axis: finer than print does. The
// steps within a column become their lowest and highest, so no spike is lost.
const columns = 1000

func (f *figure) traceOf(stats []krum.Stat) (t trace) {
	var c column
	lineGoesOn, bandGoesOn := false, false
	flush := func() {
		if c.steps == 0 {
			return
		}
		if c.means > 0 {
			t.mean = extend(t.mean, lineGoesOn, c.points()...)
		}
		if c.slices > 0 {
			t.band = extend(t.band, bandGoesOn, c.band)
		}
		lineGoesOn, bandGoesOn, c = c.means > 0, c.slices > 0, column{}
	}
	var previous *point
	for _, s := range stats {
		if !f.x.holds(s.Step) {
			continue
		}
		p := point{f.x.place(s.Step), f.y.place(s.Mean)}
		if index := int(p.x * columns); index != c.index {
			flush()
			c.index = index
		}
		c.steps++
		if lo, hi := f.band(s); !math.IsNaN(lo) && !math.IsNaN(hi) {
			c.addSlice(slice{p.x, onPanel(f.y.place(lo)), onPanel(f.y.place(hi))})
		}
		if !math.IsNaN(s.Mean) && (!f.LogY || s.Mean > 0) {
			c.addMean(p)
			if t.exit == nil && p.y != onPanel(p.y) {
				t.exit = crossing(previous, p)
			}
			if previous == nil {
				previous = new(point)
			}
			*previous = p
		}
		if s.NaNs > 0 && t.firstNaN == nil {
			if t.firstNaN = (&point{p.x, 0}); previous != nil {
				t.firstNaN.y = onPanel(previous.y)
			}
		}
	}
	flush()
	return t
}

func onPanel(y float64) float64 { return min(max(y, 0), 1) }

// crossing returns where the way to a point off the panel meets its edge.
func crossing(from *point, to point) *point {
	edge := onPanel(to.y)
	if from == nil {
		return &point{to.x, edge}
	}
	return &point{from.x + (to.x-from.x)*(edge-from.y)/(to.y-from.y), edge}
}

func extend[T any](pieces [][]T, goesOn bool, more ...T) [][]T {
	if !goesOn {
		pieces = append(pieces, nil)
	}
	pieces[len(pieces)-1] = append(pieces[len(pieces)-1], more...)
	return pieces
}

// moveTo puts a trace of one step at another place on the x axis.
func (t *trace) moveTo(x float64) {
	for _, piece := range t.mean {
		piece[0].x = x
	}
	for _, piece := range t.band {
		piece[0].x = x
	}
	for _, mark := range []*point{t.exit, t.firstNaN} {
		if mark != nil {
			mark.x = x
		}
	}
}

// A column gathers the steps that fall in one.
type column struct {
	index                int
	steps, means, slices int
	lowest, highest      point
	band                 slice
}

func (c *column) addMean(p point) {
	if c.means == 0 || p.y < c.lowest.y {
		c.lowest = p
	}
	if c.means == 0 || p.y >= c.highest.y {
		c.highest = p
	}
	c.means++
}

func (c *column) addSlice(s slice) {
	if c.slices > 0 {
		s = slice{c.band.x, min(s.lo, c.band.lo), max(s.hi, c.band.hi)}
	}
	c.band = s
	c.slices++
}

func (c *column) points() []point {
	switch {
	case c.lowest == c.highest:
		return []point{c.lowest}
	case c.lowest.x < c.highest.x:
		return []point{c.lowest, c.highest}
	}
	return []point{c.highest, c.lowest}
}
