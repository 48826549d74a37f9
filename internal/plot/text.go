package plot

import (
	"fmt"
	"image/color"
	"strings"
	"unicode"

	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/font/liberation"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

var fonts = font.NewCache(liberation.Collection())

func sans(size vg.Length) font.Font {
	return font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
}

// A typesetter measures and draws single lines of text.
type typesetter struct {
	// viewerHasFonts is set if characters that the font lacks will still show.
	viewerHasFonts bool
}

func newTypesetter(format string) typesetter { return typesetter{format == "svg"} }

// spell writes out what could not be drawn, and returns the width of the result.
func (t typesetter) spell(text string, size vg.Length) (string, vg.Length) {
	face := fonts.Lookup(sans(size), size)
	var b strings.Builder
	var extra vg.Length
	for _, r := range text {
		switch glyph, _ := face.Face.GlyphIndex(nil, r); {
		case !unicode.IsGraphic(r), glyph == 0 && !t.viewerHasFonts:
			fmt.Fprintf(&b, `\u%04x`, r)
		case glyph == 0:
			extra += size - face.Width(string(r)) // most such characters are square
			fallthrough
		default:
			b.WriteRune(r)
		}
	}
	return b.String(), face.Width(b.String()) + extra
}

func (t typesetter) width(text string, size vg.Length) vg.Length {
	_, width := t.spell(text, size)
	return width
}

// fit cuts the middle out of text that is too wide, since names tend to differ at their ends.
func (t typesetter) fit(text string, size, room vg.Length) string {
	runes := []rune(text)
	for keep := min(len(runes)-1, int(room)); keep >= 0 && t.width(text, size) > room; keep-- {
		text = string(runes[:(keep+1)/2]) + "…" + string(runes[len(runes)-keep/2:])
	}
	return text
}

func (t typesetter) wrap(text string, size, room vg.Length) (lines []string) {
	for word := range strings.SplitSeq(text, " ") {
		if last := len(lines) - 1; last >= 0 && t.width(lines[last]+" "+word, size) <= room {
			lines[last] += " " + word
		} else if word != "" {
			lines = append(lines, t.fit(word, size, room))
		}
	}
	return lines
}

// put draws text with its baseline through a point.
func (t typesetter) put(c draw.Canvas, text string, size vg.Length, at vg.Point, align draw.XAlignment) {
	if text, width := t.spell(text, size); text != "" {
		c.SetColor(color.Black)
		c.FillString(fonts.Lookup(sans(size), size), at.Add(vg.Point{X: width * vg.Length(align)}), text)
	}
}
