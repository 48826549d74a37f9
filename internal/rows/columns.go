package rows

import (
	"math"
	"strconv"
)

// Numbers is a column of numbers, each held exactly, in eight bytes.
type Numbers struct {
	bits []uint64
	// Most columns hold one kind of number. One that mixes them, as Python's
	// steps can, has a kind for each row.
	kind  numberKind
	kinds []numberKind
}

type numberKind uint8

const (
	signed numberKind = iota
	unsigned
	floating
)

func (c *Numbers) add(kind numberKind, bits uint64) {
	if len(c.bits) == 0 {
		c.kind = kind
	} else if kind != c.kind && c.kinds == nil {
		c.kinds = make([]numberKind, len(c.bits), cap(c.bits))
		for i := range c.kinds {
			c.kinds[i] = c.kind
		}
	}
	if c.kinds != nil {
		c.kinds = append(c.kinds, kind)
	}
	c.bits = append(c.bits, bits)
}

func (c *Numbers) kindAt(i int) numberKind {
	if c.kinds != nil {
		return c.kinds[i]
	}
	return c.kind
}

// Len is the number of rows.
func (c *Numbers) Len() int { return len(c.bits) }

// Float returns row i as the nearest float64.
func (c *Numbers) Float(i int) float64 {
	switch c.kindAt(i) {
	case signed:
		return float64(int64(c.bits[i]))
	case unsigned:
		return float64(c.bits[i])
	}
	return math.Float64frombits(c.bits[i])
}

// Append appends the exact text of row i.
func (c *Numbers) Append(b []byte, i int) []byte {
	switch c.kindAt(i) {
	case signed:
		return strconv.AppendInt(b, int64(c.bits[i]), 10)
	case unsigned:
		return strconv.AppendUint(b, c.bits[i], 10)
	}
	return AppendFloat(b, math.Float64frombits(c.bits[i]), 64)
}

// Columns holds the rows of one file.
type Columns struct {
	Type    string
	Steps   Numbers
	Numbers Numbers  // the values, unless Type is String; a bool is 0 or 1
	Strings []string // the values, if Type is String
}

// NewColumns returns empty columns with room for some rows.
func NewColumns(dtype string, room int) *Columns {
	c := &Columns{Type: dtype, Steps: Numbers{bits: make([]uint64, 0, room)}}
	if dtype == String {
		c.Strings = make([]string, 0, room)
	} else {
		c.Numbers.bits = make([]uint64, 0, room)
	}
	return c
}

// Reset empties the columns, and keeps their room.
func (c *Columns) Reset() {
	c.Steps, c.Numbers, c.Strings = Numbers{bits: c.Steps.bits[:0]}, Numbers{bits: c.Numbers.bits[:0]}, c.Strings[:0]
}
