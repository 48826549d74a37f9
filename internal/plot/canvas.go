package plot

import (
	"bytes"
	"image/color"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/image/font/sfnt"
	"golang.org/x/image/math/fixed"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgpdf"
	"gonum.org/v1/plot/vg/vgsvg"
)

// Formats are the values of Options.Format.
var Formats = []string{"svg", "png", "pdf"}

func newCanvas(format string, width, height vg.Length) vg.CanvasWriterTo {
	switch format {
	case "png":
		return vgimg.PngCanvas{Canvas: vgimg.NewWith(vgimg.UseWH(width, height), vgimg.UseDPI(300))}
	case "pdf":
		return pdfCanvas{vgpdf.New(width, height)}
	}
	return svgCanvas{vgsvg.New(width, height)}
}

// svgCanvas names fonts of the same metrics, for a viewer that lacks Liberation.
type svgCanvas struct{ *vgsvg.Canvas }

func (c svgCanvas) WriteTo(w io.Writer) (int64, error) {
	var svg bytes.Buffer
	if _, err := c.Canvas.WriteTo(&svg); err != nil {
		return 0, err
	}
	const family = `style="font-family:Liberation Sans` // a label's own quotes are escaped
	n, err := w.Write(bytes.ReplaceAll(svg.Bytes(), []byte(family), []byte(family+",Arial,Helvetica,sans-serif")))
	return int64(n), err
}

// pdfCanvas makes up for two faults of vgpdf: it darkens a translucent colour
// by applying the alpha twice, and it garbles text that is not ASCII.
type pdfCanvas struct{ *vgpdf.Canvas }

func (c pdfCanvas) SetColor(clr color.Color) {
	c.Canvas.SetColor(color.RGBA(color.NRGBAModel.Convert(clr).(color.NRGBA)))
}

func (c pdfCanvas) FillString(face font.Face, at vg.Point, text string) {
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		c.Canvas.FillString(face, at, text)
		return
	}
	em := fixed.I(int(face.Face.UnitsPerEm()))
	scale := face.Font.Size / vg.Length(em)
	for _, r := range text {
		glyph, _ := face.Face.GlyphIndex(nil, r)
		segments, _ := face.Face.LoadGlyph(nil, glyph, em, nil)
		var outline vg.Path
		var pen vg.Point
		for _, s := range segments {
			var p [3]vg.Point
			for i, arg := range s.Args {
				p[i] = at.Add(vg.Point{X: vg.Length(arg.X) * scale, Y: -vg.Length(arg.Y) * scale})
			}
			switch s.Op {
			case sfnt.SegmentOpMoveTo:
				outline.Move(p[0])
				pen = p[0]
			case sfnt.SegmentOpLineTo:
				outline.Line(p[0])
				pen = p[0]
			case sfnt.SegmentOpQuadTo: // PDF has only cubic curves, as TrueType has only quadratic ones
				outline.CubeTo(pen.Add(p[0].Sub(pen).Scale(2.0/3)), p[1].Add(p[0].Sub(p[1]).Scale(2.0/3)), p[1])
				pen = p[1]
			}
		}
		if len(outline) > 0 {
			c.Fill(outline)
		}
		at.X += face.Width(string(r))
	}
}
