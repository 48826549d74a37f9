package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/term"
	"golang.org/x/text/width"

	"krum"
	"krum/internal/cell"
	"krum/internal/export"
)

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// An escaper spells out what a terminal would obey, other than newlines and
// tabs, in a way that is also valid inside a JSON string.
type escaper struct {
	w       io.Writer
	partial []byte // the start of a character that the next write ends
}

func escaping(w io.Writer) io.Writer { return &escaper{w: w} }

func (e *escaper) Write(p []byte) (int, error) {
	text, b := append(e.partial, p...), make([]byte, 0, len(p))
	for utf8.FullRune(text) {
		r, size := utf8.DecodeRune(text)
		if text = text[size:]; r == '\n' || r == '\t' || strconv.IsGraphic(r) {
			b = utf8.AppendRune(b, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			b = fmt.Appendf(b, `\u%04x`, unit)
		}
	}
	e.partial = text
	_, err := e.w.Write(b)
	return len(p), err
}

func writeJSON(w io.Writer, v any) error {
	enc := json.NewEncoder(escaping(w))
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	return enc.Encode(v)
}

// plainParams are parameters in JSON as a table shows them, rather than as stored.
type plainParams krum.Params

func (ps plainParams) MarshalJSON() ([]byte, error) {
	b := []byte{'{'}
	for i, p := range ps {
		if i > 0 {
			b = append(b, ',')
		}
		b = export.AppendJSON(append(export.AppendJSON(b, p.Name), ':'), p.Value)
	}
	return append(b, '}'), nil
}

// writeColumns aligns rows of cells, each made printable, after an indent.
func writeColumns(w io.Writer, indent string, rows [][]string) error {
	var widths []int
	for _, row := range rows {
		for i := range row {
			if row[i] = cell.Printable(row[i]); i == len(widths) {
				widths = append(widths, 0)
			}
			// One long value pushes its own line out, and no other.
			const widest = 60
			if n := textWidth(row[i]); n <= widest {
				widths[i] = max(widths[i], n)
			}
		}
	}
	out := bufio.NewWriterSize(w, 64<<10)
	for _, row := range rows {
		line, gap := append(out.AvailableBuffer(), indent...), 0
		for i, text := range row {
			for ; gap > 0 && text != ""; gap-- {
				line = append(line, ' ')
			}
			line = append(line, text...)
			gap += max(widths[i]-textWidth(text), 0) + 2
		}
		if _, err := out.Write(append(line, '\n')); err != nil {
			return err
		}
	}
	return out.Flush()
}

// textWidth counts an East Asian wide character as the two columns that it takes.
func textWidth(s string) (n int) {
	for _, r := range s {
		if n++; r >= utf8.RuneSelf {
			if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
				n++
			}
		}
	}
	return n
}

// briefly writes a duration in its one most telling unit.
func briefly(d time.Duration) string {
	n, unit := max(d, 0).Seconds(), "s"
	switch {
	case d >= 48*time.Hour:
		n, unit = d.Hours()/24, "d"
	case d >= 100*time.Minute:
		n, unit = d.Hours(), "h"
	case d >= 100*time.Second:
		n, unit = d.Minutes(), "m"
	case d < time.Second:
		n, unit = n*1000, "ms"
	}
	tenths := int(n*10 + 0.5)
	if tenths >= 100 {
		return strconv.Itoa(int(n+0.5)) + unit
	}
	return strconv.Itoa(tenths/10) + "." + strconv.Itoa(tenths%10) + unit
}

func sizeText(bytes int64) string {
	n, units := float64(bytes), []string{"B", "kB", "MB", "GB", "TB"}
	for n >= 999.5 && len(units) > 1 {
		n, units = n/1000, units[1:]
	}
	return fmt.Sprintf("%.3g %s", n, units[0])
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func indented(text string) string {
	return "  " + strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n  ") + "\n"
}
