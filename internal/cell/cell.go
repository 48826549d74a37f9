// Package cell shows, orders and selects the values of parameters. A cell is
// nil, a bool, an int64, a uint64, a float64 or a string.
package cell

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// Text returns a cell as a table shows it.
func Text(v any) string {
	switch v := v.(type) {
	case nil:
		return ""
	case string:
		return v
	case int64:
		return strconv.FormatInt(v, 10)
	}
	return fmt.Sprint(v)
}

// Printable quotes text that would break a line or command a terminal.
func Printable(s string) string {
	if strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsGraphic(r) || r == '\uFFFD' }) {
		return strconv.QuoteToGraphic(s)
	}
	return s
}

// List quotes names for a message that says what exists.
func List(names []string) string {
	const most = 100
	if len(names) == 0 {
		return "none"
	}
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, strconv.Quote(name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}

// IsNumber reports whether a cell is a number other than NaN.
func IsNumber(v any) bool {
	switch v := v.(type) {
	case int64, uint64:
		return true
	case float64:
		return !math.IsNaN(v)
	}
	return false
}

// Compare orders cells: nil, then numbers by their exact value, then the rest by their text.
func Compare(a, b any) int {
	if x, ok := a.(int64); ok {
		if y, ok := b.(int64); ok {
			return cmp.Compare(x, y)
		}
	}
	if x, ok := a.(float64); ok && IsNumber(a) {
		if y, ok := b.(float64); ok && IsNumber(b) {
			return cmp.Compare(x, y)
		}
	}
	if IsNumber(a) && IsNumber(b) {
		return exact(a).Cmp(exact(b))
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), strings.Compare(Text(a), Text(b)))
}

func rank(v any) int {
	switch {
	case v == nil:
		return 0
	case IsNumber(v):
		return 1
	}
	return 2
}

func exact(number any) *big.Float {
	switch n := number.(type) {
	case int64:
		return new(big.Float).SetInt64(n)
	case uint64:
		return new(big.Float).SetUint64(n)
	}
	return big.NewFloat(number.(float64))
}

// Parse reads text as a number if it is one.
func Parse(text string) any {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return n
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil {
		return f
	}
	return text
}

// Float returns the float64 nearest to a number, and NaN for any other cell.
func Float(v any) float64 {
	if !IsNumber(v) {
		return math.NaN()
	}
	f, _ := exact(v).Float64()
	return f
}
