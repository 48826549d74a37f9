package export

import (
	"math"
	"unicode/utf8"

	"krum"
	"krum/internal/rows"
)

// contents is the set of the kinds of value in a column.
type contents uint8

const (
	hasBool     contents = 1 << iota
	hasNatural           // an integer that both int64 and uint64 hold
	hasNegative          // an integer below zero
	hasHuge              // an integer that only uint64 holds
	hasFloat
	hasText
	hasBytes // a string that is not UTF-8
)

type columnType int

const (
	textColumn columnType = iota
	bytesColumn
	boolColumn
	intColumn
	uintColumn
	floatColumn
)

// columnType returns the type that holds all the values, which is text if no other does.
func (c contents) columnType() columnType {
	only := func(kinds contents) bool { return c != 0 && c&^kinds == 0 }
	switch {
	case c&hasBytes != 0:
		return bytesColumn
	case only(hasBool):
		return boolColumn
	case only(hasNatural | hasNegative):
		return intColumn
	case only(hasNatural | hasHuge):
		return uintColumn
	case only(hasNatural|hasNegative|hasHuge|hasFloat) && c&hasFloat != 0:
		return floatColumn
	}
	return textColumn
}

func cellContents(v any) contents {
	switch v := v.(type) {
	case bool:
		return hasBool
	case int64:
		return intContents(v)
	case uint64:
		if v > math.MaxInt64 {
			return hasHuge
		}
		return hasNatural
	case float64:
		return hasFloat
	case string:
		return hasText
	}
	return 0
}

func intContents(values ...int64) contents {
	for _, n := range values {
		if n < 0 {
			return hasNegative
		}
	}
	return hasNatural
}

func stepContents(part krum.Series) contents {
	if _, err := krum.Steps[int64](part); err != nil {
		return hasFloat
	}
	return hasNegative
}

func valueContents(part krum.Series) contents {
	switch part.Type() {
	case rows.Float:
		return hasFloat
	case rows.Bool:
		return hasBool
	case rows.String:
		for i := range part.Len() {
			if !utf8.ValidString(part.Text(i)) {
				return hasBytes
			}
		}
		return hasText
	}
	if values, err := krum.Values[int64](part); err == nil {
		return intContents(values...)
	}
	if _, err := krum.Values[uint64](part); err == nil {
		return hasHuge
	}
	return hasHuge | hasNegative
}
