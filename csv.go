package krum

import (
	"io"
	"iter"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"krum/internal/cell"
	"krum/internal/rows"
)

// WriteCSV writes the table with a header. A parameter that a job lacks is an
// empty cell, and a whole float ends in ".0". Text that a spreadsheet would run
// as a formula gets an apostrophe in front.
func (t *Table) WriteCSV(w io.Writer) error { return writeCSV(w, t.Series, t.parts, appendText) }

// WriteRawCSV is WriteCSV with all text as it was, for programs to read.
func (t *Table) WriteRawCSV(w io.Writer) error {
	return writeCSV(w, t.Series, t.parts, rows.AppendString)
}

func (t *Table) parts(yield func(Series, error) bool) {
	for _, s := range t.Series {
		if !yield(s, nil) {
			return
		}
	}
}

type textAppender func([]byte, string) []byte

func writeCSV(w io.Writer, jobs []Series, parts iter.Seq2[Series, error], text textAppender) error {
	const flushAt = 64 << 10
	columns := (&Table{jobs}).Columns()
	var b []byte
	for _, name := range columns {
		b = append(text(b, name), ',')
	}
	b[len(b)-1] = '\n'
	for s, err := range parts {
		if err != nil {
			return err
		}
		tail := s.csvTail(columns[2:len(columns)-1], text)
		for i := range s.Len() {
			b = append(appendNumber(b, &s.rows.Steps, i), ',')
			switch s.Type() {
			case rows.String:
				b = text(b, s.rows.Strings[i])
			case rows.Bool:
				b = strconv.AppendBool(b, s.Float(i) != 0)
			default:
				b = appendNumber(b, &s.rows.Numbers, i)
			}
			if b = append(b, tail...); len(b) >= flushAt {
				if err := writeAll(w, b); err != nil {
					return err
				}
				b = b[:0]
			}
		}
	}
	return writeAll(w, b)
}

func appendNumber(b []byte, column *rows.Numbers, i int) []byte {
	if column.IsFloat(i) {
		return rows.AppendDecimal(b, column.Float(i))
	}
	return column.Append(b, i)
}

// csvTail returns what follows the value in each of a job's lines.
func (s Series) csvTail(params []string, text textAppender) []byte {
	var b []byte
	for _, name := range params {
		b = append(b, ',')
		switch v := s.Params.Value(name).(type) {
		case string:
			b = text(b, v)
		case float64:
			b = rows.AppendDecimal(b, v)
		default:
			b = append(b, cell.Text(v)...)
		}
	}
	return append(text(append(b, ','), s.Key), '\n')
}

// appendText appends a cell that stays text in a spreadsheet.
func appendText(b []byte, s string) []byte {
	first, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(s, func(r rune) bool { return r <= ' ' || unicode.IsSpace(r) }))
	if strings.ContainsRune("=+-@＝＋－＠", first) {
		s = "'" + s
	}
	return rows.AppendString(b, s)
}
