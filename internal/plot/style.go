package plot

import (
	"image/color"
	"slices"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"krum/internal/cell"
)

// A style tells one line from the others, also for a colour-blind reader.
type style struct {
	color   color.NRGBA
	variant int // picks the dashes, then the marker
}

func rgb(hex uint32) color.NRGBA {
	return color.NRGBA{R: uint8(hex >> 16), G: uint8(hex >> 8), B: uint8(hex), A: 255}
}

var (
	// Okabe and Ito's palette, without the yellow that fades on white.
	palette = []color.NRGBA{rgb(0x0072B2), rgb(0xD55E00), rgb(0x009E73), rgb(0xCC79A7), rgb(0xE69F00), rgb(0x56B4E9), rgb(0x000000)}
	// Evenly spaced stops of viridis, short of its yellow end.
	ramp = []color.NRGBA{rgb(0x440154), rgb(0x414487), rgb(0x2A788E), rgb(0x22A884), rgb(0x7AD151)}

	dashes  = [][]vg.Length{nil, {5, 2}, {1.2, 1.6}, {5, 1.6, 1.2, 1.6}}
	markers = []draw.GlyphDrawer{nil, draw.CircleGlyph{}, draw.BoxGlyph{}, draw.RingGlyph{}, draw.PlusGlyph{}, draw.SquareGlyph{}}
)

func (s style) stroke() draw.LineStyle {
	return draw.LineStyle{Color: s.color, Width: 1.1, Dashes: dashes[s.variant%len(dashes)]}
}

func (s style) marker() draw.GlyphStyle {
	return draw.GlyphStyle{Color: s.color, Radius: 2, Shape: markers[s.variant/len(dashes)%len(markers)]}
}

// styles gives each row a style. Where it can, the colour follows the first
// column and the dashes follow the others.
func (l legend) styles() []style {
	n := len(l.rows)
	columns := make([]factor, len(l.header))
	for c := range columns {
		for _, row := range l.rows {
			columns[c].values = append(columns[c].values, row[c])
		}
	}
	styles := make([]style, n)
	for i := range styles {
		styles[i] = style{palette[i%len(palette)], i / len(palette)}
	}
	if len(columns) == 0 {
		return styles
	}
	first := columns[0].values
	colorOf, colors := classes(n, columns[0])
	variantOf, variants := classes(n, columns[1:]...)
	numeric := !slices.ContainsFunc(first, func(v any) bool { return !cell.IsNumber(v) })
	isGrid := colors*variants <= 2*n && variants <= 3*len(dashes)
	if !isGrid || colors > len(palette) && !numeric {
		return styles
	}
	ordered := slices.CompactFunc(slices.SortedFunc(slices.Values(first), cell.Compare), func(a, b any) bool { return cell.Compare(a, b) == 0 })
	for i := range styles {
		styles[i] = style{palette[colorOf[i]%len(palette)], variantOf[i]}
		if colors > len(palette) {
			rank, _ := slices.BinarySearchFunc(ordered, first[i], cell.Compare)
			styles[i].color = shade(float64(rank) / float64(len(ordered)-1))
		}
	}
	return styles
}

// shade returns the colour a fraction of the way along the ramp.
func shade(fraction float64) color.NRGBA {
	at := fraction * float64(len(ramp)-1)
	i := min(int(at), len(ramp)-2)
	mix := func(a, b uint8) uint8 { return uint8(float64(a) + (at-float64(i))*(float64(b)-float64(a)) + 0.5) }
	a, b := ramp[i], ramp[i+1]
	return color.NRGBA{R: mix(a.R, b.R), G: mix(a.G, b.G), B: mix(a.B, b.B), A: 255}
}

// dot stands for a line of one point, whose dashes cannot show.
func (s style) dot() draw.GlyphStyle {
	return draw.GlyphStyle{Color: s.color, Radius: 2.4, Shape: markers[1+s.variant%(len(markers)-1)]}
}
