package rows

import (
	"cmp"
	"math"
	"strings"
)

// Int returns row i, if an int64 holds it exactly.
func (c *Numbers) Int(i int) (int64, bool) {
	if c.kindAt(i) != floating {
		n := int64(c.bits[i])
		return n, n >= 0 || c.kindAt(i) == signed
	}
	f := c.Float(i)
	return int64(f), f == math.Trunc(f) && f >= math.MinInt64 && f < -math.MinInt64
}

// Uint returns row i, if a uint64 holds it exactly.
func (c *Numbers) Uint(i int) (uint64, bool) {
	if c.kindAt(i) == unsigned {
		return c.bits[i], true
	}
	n, ok := c.Int(i)
	return uint64(n), ok && n >= 0
}

// IsFloat reports whether row i was read as a float, whole or not.
func (c *Numbers) IsFloat(i int) bool { return c.kindAt(i) == floating }

// Compare orders the values of two rows, even integers that round to one float.
func (c *Columns) Compare(i, j int) int {
	if c.Type == String {
		return strings.Compare(c.Strings[i], c.Strings[j])
	}
	n := &c.Numbers
	if order := cmp.Compare(n.Float(i), n.Float(j)); order != 0 || n.IsFloat(i) {
		return order
	}
	return cmp.Compare(n.bits[i], n.bits[j]) // they have the same sign
}

// Row returns a copy of row i alone.
func (c *Columns) Row(i int) *Columns {
	row := &Columns{Type: c.Type}
	row.Steps.add(c.Steps.kindAt(i), c.Steps.bits[i])
	if c.Type == String {
		row.Strings = []string{c.Strings[i]}
	} else {
		row.Numbers.add(c.Numbers.kindAt(i), c.Numbers.bits[i])
	}
	return row
}

// AppendDecimal appends a float so that no reader takes it for an integer: 2.0.
func AppendDecimal(b []byte, f float64) []byte {
	if math.IsInf(f, 1) {
		return append(b, "Inf"...) // a spreadsheet takes +Inf for a formula
	}
	start := len(b)
	b = AppendFloat(b, f, 64)
	for _, c := range b[start:] {
		if c == '.' || c > '9' {
			return b
		}
	}
	return append(b, ".0"...)
}
