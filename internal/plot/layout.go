package plot

import (
	"cmp"
	"fmt"
	"image/color"
	"io"
	"math"
	"strings"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"krum/internal/cell"
)

// Sizes, in points. The default width is that of a paper's text.
const (
	largeText vg.Length = 9
	smallText vg.Length = 8
	rowHeight vg.Length = 10.5
	margin    vg.Length = 5
	gap       vg.Length = 8
	swatch    vg.Length = 26

	defaultWidth = 6.5
)

// write lays the figure out from the top: title, panels, x label, legend, notes.
// The legend stands beside the panels if it is small enough.
func (f *figure) write(w io.Writer) error {
	t := newTypesetter(f.Format)
	width := vg.Length(cmp.Or(f.Width, defaultWidth)) * vg.Inch
	across := min(len(f.panels), max(int(width/(2*vg.Inch)), 1))
	down := (len(f.panels) + across - 1) / across
	across = (len(f.panels) + down - 1) / down
	panelsHeight := min(max(width/vg.Length(across)*0.8, 1.6*vg.Inch), 3*vg.Inch) * vg.Length(down)
	if f.Height > 0 {
		panelsHeight = vg.Length(f.Height) * vg.Inch * vg.Length(down)
	}
	key := f.legend.layOut(t, width-2*margin, f.x.lo == f.x.hi)
	beside := across == 1 && key.blockWidth <= 0.4*width && key.height(1) <= panelsHeight
	blocks, below, right := max(int((width-2*margin+2*gap)/(key.blockWidth+2*gap)), 1), vg.Length(0), margin
	if beside && len(key.rows) > 0 {
		blocks, right = 1, margin+key.blockWidth+gap
	} else if len(key.rows) > 0 {
		below = key.height(blocks) + margin
	}
	notes := t.wrap(strings.Join(f.notes, " "), smallText, width-2*margin)
	top := margin
	if f.Title != "" {
		top += 2 * largeText
	}
	bottom := margin + vg.Length(len(notes))*rowHeight + below + 2*largeText
	height := top + panelsHeight + bottom

	out := newCanvas(f.Format, width, height)
	page := draw.New(out)
	page.SetColor(color.White)
	page.Fill(page.Path())
	area := draw.Crop(page, margin+1.5*largeText, -right, bottom, -top)
	tiles := draw.Tiles{Cols: across, Rows: down, PadX: gap, PadY: gap}
	for i, p := range f.panels {
		f.drawPanel(tiles.At(area, i%across, i/across), p, t)
	}
	centre, xLabel := area.Center(), f.XLabel
	if f.x.lo == f.x.hi {
		xLabel = fmt.Sprintf("at %s %g", xLabel, f.x.lo)
	}
	t.put(page, t.fit(cell.Printable(f.Title), largeText+1, area.Size().X), largeText+1, vg.Point{X: centre.X + gap, Y: height - margin - largeText}, draw.XCenter)
	t.put(page, t.fit(cell.Printable(xLabel), largeText, area.Size().X), largeText, vg.Point{X: centre.X + gap, Y: bottom - 1.3*largeText}, draw.XCenter)
	page.Push()
	page.Translate(vg.Point{X: margin + 0.8*largeText, Y: centre.Y + margin})
	page.Rotate(math.Pi / 2)
	t.put(page, t.fit(cell.Printable(f.YLabel), largeText, panelsHeight), largeText, vg.Point{}, draw.XCenter)
	page.Pop()
	if beside {
		key.draw(page, vg.Point{X: area.Max.X + gap, Y: area.Max.Y}, 1)
	} else {
		key.draw(page, vg.Point{X: (width - key.width(blocks)) / 2, Y: bottom - 2*largeText}, blocks)
	}
	for i, note := range notes {
		t.put(page, note, smallText, vg.Point{X: width / 2, Y: margin + vg.Length(len(notes)-1-i)*rowHeight + 1}, draw.XCenter)
	}
	_, err := out.WriteTo(w)
	return err
}

// A key is a legend, measured. It is drawn in blocks side by side.
type key struct {
	t          typesetter
	header     []string
	rows       [][]string
	styles     []style
	dots       bool
	offsets    []vg.Length // of each column in a block
	blockWidth vg.Length
}

// mostRows is as long as a legend gets; its last row then counts the rest.
const mostRows = 100

func (l legend) layOut(t typesetter, room vg.Length, dots bool) key {
	k := key{t: t, styles: l.styles(), dots: dots}
	if len(l.header) == 0 {
		return k
	}
	table := [][]string{nil}
	for _, name := range l.header {
		table[0] = append(table[0], cell.Printable(name))
	}
	for _, row := range l.rows[:min(len(l.rows), mostRows)] {
		var texts []string
		for _, v := range row {
			texts = append(texts, valueText(v))
		}
		table = append(table, texts)
	}
	if len(l.rows) > mostRows {
		k.styles = k.styles[:mostRows-1]
		table[mostRows] = make([]string, len(l.header))
		table[mostRows][0] = fmt.Sprintf("and %d more", len(l.rows)-mostRows+1)
	}
	widths := make([]vg.Length, len(l.header))
	for _, row := range table {
		for c, text := range row {
			widths[c] = max(widths[c], t.width(text, smallText))
		}
	}
	// Narrow the widest columns until a block fits.
	for widest := room; ; widest *= 0.95 {
		k.offsets, k.blockWidth = nil, swatch
		for c := range widths {
			widths[c] = min(widths[c], widest)
			k.offsets, k.blockWidth = append(k.offsets, k.blockWidth+gap/2), k.blockWidth+widths[c]+gap
		}
		if k.blockWidth <= room || widest < smallText {
			break
		}
	}
	for _, row := range table {
		for c := range row {
			row[c] = t.fit(row[c], smallText, widths[c])
		}
	}
	k.header, k.rows = table[0], table[1:]
	return k
}

func (k key) perBlock(blocks int) int { return max((len(k.rows)+blocks-1)/blocks, 1) }

func (k key) height(blocks int) vg.Length { return vg.Length(k.perBlock(blocks)+1) * rowHeight }

func (k key) width(blocks int) vg.Length {
	used := (len(k.rows) + k.perBlock(blocks) - 1) / k.perBlock(blocks)
	return vg.Length(used)*(k.blockWidth+2*gap) - 2*gap
}

func (k key) draw(c draw.Canvas, topLeft vg.Point, blocks int) {
	perBlock := k.perBlock(blocks)
	put := func(texts []string, at vg.Point) {
		for i, text := range texts {
			k.t.put(c, text, smallText, at.Add(vg.Point{X: k.offsets[i], Y: -0.35 * smallText}), draw.XLeft)
		}
	}
	for i, row := range k.rows {
		at := topLeft.Add(vg.Point{X: vg.Length(i/perBlock) * (k.blockWidth + 2*gap), Y: -(vg.Length(i%perBlock) + 1.5) * rowHeight})
		if i == 0 || i%perBlock == 0 && len(k.header) > 1 {
			put(k.header, at.Add(vg.Point{Y: rowHeight + 1}))
			rule, length := at.Y+rowHeight/2+0.5, k.blockWidth
			if len(k.header) == 1 {
				length = k.width(blocks)
			}
			c.StrokeLine2(draw.LineStyle{Color: color.Gray{Y: 150}, Width: 0.4}, at.X, rule, at.X+length-gap/2, rule)
		}
		put(row, at)
		middle := at.Add(vg.Point{X: (swatch - gap/2) / 2})
		switch {
		case i >= len(k.styles):
		case k.dots:
			c.DrawGlyph(k.styles[i].dot(), middle)
		default:
			c.StrokeLine2(k.styles[i].stroke(), at.X, at.Y, at.X+swatch-gap/2, at.Y)
			c.DrawGlyph(k.styles[i].marker(), middle)
		}
	}
}
