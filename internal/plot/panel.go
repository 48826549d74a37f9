package plot

import (
	"image/color"
	"math"

	gonum "gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// drawPanel draws a panel's axes, and what they hold.
func (f *figure) drawPanel(c draw.Canvas, p panel, t typesetter) {
	chart := gonum.New()
	chart.BackgroundColor = nil
	size := c.Size()
	xTicks, yTicks := f.x.ticks(min(max(int(size.X/40), 4), 7), f.wholeSteps()), f.y.ticks(min(max(int(size.Y/20), 4), 7), false)
	if f.x.lo == f.x.hi {
		xTicks = nil
	}
	for a, ticks := range map[*gonum.Axis][]gonum.Tick{&chart.X: xTicks, &chart.Y: yTicks} {
		a.Min, a.Max, a.Padding = 0, 1, 2
		a.Tick.Marker, a.Tick.Length, a.Tick.Label.Font = gonum.ConstantTicks(ticks), 3, sans(smallText)
	}
	chart.Add(p)
	if p.title != "" {
		c.Max.Y -= 1.6 * smallText
		data := chart.DataCanvas(c)
		t.put(c, t.fit(p.title, smallText, size.X), smallText, vg.Point{X: within(data.Center().X, t.width(p.title, smallText), c), Y: c.Max.Y + 0.6*smallText}, draw.XCenter)
	}
	chart.Draw(c)
}

// within moves the centre of something wide until it fits on the canvas, if it can.
func within(centre, width vg.Length, c draw.Canvas) vg.Length {
	return max(min(centre, c.Max.X-width/2), c.Center().X)
}

func (f *figure) wholeSteps() bool {
	return f.x.lo == math.Trunc(f.x.lo) && f.x.hi == math.Trunc(f.x.hi)
}

// Plot implements gonum's Plotter.
func (p panel) Plot(c draw.Canvas, chart *gonum.Plot) {
	at := func(p point) vg.Point { return vg.Point{X: c.X(p.x), Y: c.Y(p.y)} }
	for _, tick := range chart.Y.Tick.Marker.Ticks(0, 1) {
		if !tick.IsMinor() {
			c.StrokeLine2(draw.LineStyle{Color: color.Gray{Y: 230}, Width: 0.4}, c.Min.X, c.Y(tick.Value), c.Max.X, c.Y(tick.Value))
		}
	}
	for _, l := range p.lines {
		tint := l.style.color
		tint.A = uint8(min(50, 20+240/len(p.lines))) // many bands would add up to mud
		for _, piece := range l.band {
			outline := make([]vg.Point, 2*len(piece))
			for i, s := range piece {
				outline[i], outline[len(outline)-1-i] = at(point{s.x, s.lo}), at(point{s.x, s.hi})
			}
			if len(piece) == 1 {
				tint := tint
				tint.A = 90
				c.StrokeLines(draw.LineStyle{Color: tint, Width: 3}, outline)
			} else {
				c.FillPolygon(tint, outline)
			}
		}
	}
	for i, l := range p.lines {
		marker := l.style.marker()
		const markerEvery = 0.2
		nextMarker := markerEvery * (float64(i%7) + 0.5) / 7 // staggered, so that they do not pile up
		for _, piece := range l.mean {
			points := make([]vg.Point, len(piece))
			for i, p := range piece {
				if points[i] = at(p); p.x >= nextMarker && marker.Shape != nil {
					c.DrawGlyph(marker, points[i])
					nextMarker = p.x + markerEvery
				}
			}
			if len(points) == 1 {
				c.DrawGlyph(l.style.dot(), points[0])
			}
			for _, part := range clip(piece) {
				points = points[:0]
				for _, p := range part {
					points = append(points, at(p))
				}
				c.StrokeLines(l.style.stroke(), points)
			}
		}
	}
	for _, l := range p.lines {
		if l.exit != nil {
			tip, back := at(*l.exit), vg.Length(5-10*l.exit.y)
			c.FillPolygon(l.style.color, []vg.Point{tip, tip.Add(vg.Point{X: -3, Y: back}), tip.Add(vg.Point{X: 3, Y: back})})
		}
		if l.firstNaN != nil {
			mark, pen := at(*l.firstNaN), draw.LineStyle{Color: l.style.color, Width: 1.2}
			c.StrokeLine2(pen, mark.X-3, mark.Y-3, mark.X+3, mark.Y+3)
			c.StrokeLine2(pen, mark.X-3, mark.Y+3, mark.X+3, mark.Y-3)
		}
	}
}

// clip returns the parts of a line that are on the panel.
func clip(line []point) (parts [][]point) {
	for i := 1; i < len(line); i++ {
		a, b := line[i-1], line[i]
		if min(a.y, b.y) > 1 || max(a.y, b.y) < 0 {
			continue
		}
		from, to := a, b
		if a.y != onPanel(a.y) {
			from = *crossing(&b, a)
		}
		if b.y != onPanel(b.y) {
			to = *crossing(&a, b)
		}
		if len(parts) == 0 || from != a {
			parts = append(parts, []point{from})
		}
		parts = extend(parts, true, to)
	}
	return parts
}
