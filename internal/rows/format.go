// Package rows writes and parses a metric's file: CSV with the header
// "step,value", and one row for each push.
package rows

import (
	"strconv"
	"strings"
)

// Header is the first line of a metric's file.
const Header = "step,value\n"

// The types of a metric's values, as a manifest names them.
const (
	Float  = "float"
	Int    = "int"
	Bool   = "bool"
	String = "str"
)

// AppendStep begins a row.
func AppendStep(b []byte, step int) []byte {
	return append(strconv.AppendInt(b, int64(step), 10), ',')
}

// AppendFloat appends the shortest text that reads back as f.
func AppendFloat(b []byte, f float64, bits int) []byte {
	return strconv.AppendFloat(b, f, 'g', -1, bits)
}

// AppendBool spells a bool as Python and pandas read it.
func AppendBool(b []byte, v bool) []byte {
	if v {
		return append(b, "True"...)
	}
	return append(b, "False"...)
}

// AppendString appends s as one CSV field, byte for byte.
func AppendString(b []byte, s string) []byte {
	if !strings.ContainsAny(s, ",\"\r\n") {
		return append(b, s...)
	}
	b = append(b, '"')
	for i := range len(s) {
		if s[i] == '"' {
			b = append(b, '"')
		}
		b = append(b, s[i])
	}
	return append(b, '"')
}
