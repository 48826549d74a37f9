package krum

import (
	"io"
	"math"
	"strconv"
	"strings"

	"krum/internal/rows"
)

// A Table is one metric over several jobs. It is held by column, with each
// job's parameters stored once.
type Table struct {
	Series []Series // one for each job that has the metric
}

// A Series is one job's part of a Table, with its rows in the order pushed.
type Series struct {
	Key    string
	Params Params

	rows *rows.Columns
}

// Len returns the number of rows.
func (s Series) Len() int { return s.rows.Steps.Len() }

// Type returns the type of the values: "float", "int", "bool" or "str".
func (s Series) Type() string { return s.rows.Type }

// Step returns the step of row i. Only Python's stores have fractional ones.
func (s Series) Step(i int) float64 { return s.rows.Steps.Float(i) }

// Float returns the value of row i as a number. A bool is 0 or 1, and a string is NaN.
func (s Series) Float(i int) float64 {
	if s.Type() == rows.String {
		return math.NaN()
	}
	return s.rows.Numbers.Float(i)
}

// Text returns the value of row i exactly, even an integer too large for Float.
func (s Series) Text(i int) string {
	if s.Type() == rows.String {
		return s.rows.Strings[i]
	}
	return string(s.appendNumber(nil, i))
}

func (s Series) appendNumber(b []byte, i int) []byte {
	if s.Type() == rows.Bool {
		return strconv.AppendBool(b, s.Float(i) != 0)
	}
	return s.rows.Numbers.Append(b, i)
}

// Len returns the number of rows over all jobs.
func (t *Table) Len() int {
	n := 0
	for _, s := range t.Series {
		n += s.Len()
	}
	return n
}

// Columns returns the header of WriteCSV: step, value, each parameter that any
// job has, and job_key.
func (t *Table) Columns() []string {
	columns := []string{stepColumn, valueColumn}
	seen := map[string]bool{}
	for _, s := range t.Series {
		for _, p := range s.Params {
			if !seen[p.Name] {
				seen[p.Name], columns = true, append(columns, p.Name)
			}
		}
	}
	return append(columns, keyColumn)
}

// WriteCSV writes the table with a header. A parameter that a job lacks is an
// empty cell. Text that a spreadsheet would run as a formula gets an apostrophe
// in front; Series.Text and Params.Text give it as it was.
func (t *Table) WriteCSV(w io.Writer) error {
	const flushAt = 64 << 10
	columns := t.Columns()
	var b []byte
	for _, name := range columns {
		b = append(appendText(b, name), ',')
	}
	b[len(b)-1] = '\n'
	for _, s := range t.Series {
		tail := s.csvTail(columns[2 : len(columns)-1])
		for i := range s.Len() {
			b = append(s.rows.Steps.Append(b, i), ',')
			if s.Type() == rows.String {
				b = appendText(b, s.rows.Strings[i])
			} else {
				b = s.appendNumber(b, i)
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

// csvTail returns what follows the value in each of a job's lines.
func (s Series) csvTail(params []string) []byte {
	var b []byte
	for _, name := range params {
		b = appendText(append(b, ','), s.Params.Text(name))
	}
	return append(appendText(append(b, ','), s.Key), '\n')
}

// appendText appends a cell that stays text in a spreadsheet, unless it is a number.
func appendText(b []byte, s string) []byte {
	if rest := strings.TrimLeft(s, " \t\r\n"); rest != "" && strings.IndexByte("=+-@", rest[0]) >= 0 {
		if _, err := strconv.ParseFloat(s, 64); err != nil {
			s = "'" + s
		}
	}
	return rows.AppendString(b, s)
}
