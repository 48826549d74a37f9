package value

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
)

// Display turns a column's valid JSON into one cell: nil, a bool, an int64, a
// uint64, a float64 or a string. A tagged value gives its short name, and a
// list or a map a compact string.
func Display(data []byte) (any, error) {
	var tree any
	if len(data) > 0 && (data[0] == '-' || data[0] >= '0' && data[0] <= '9') {
		tree = json.Number(data)
	} else {
		dec := json.NewDecoder(bytes.NewReader(data))
		dec.UseNumber()
		if err := dec.Decode(&tree); err != nil {
			return nil, err
		}
	}
	switch x := tree.(type) {
	case json.Number:
		return numberCell(string(x)), nil
	case map[string]any:
		if name, ok := x["name"].(string); ok && x["$kind"] == "float" {
			return strconv.ParseFloat(name, 64)
		} else if ok && x["$kind"] != nil {
			return name, nil
		}
		return compact(x), nil
	case []any:
		return compact(x), nil
	}
	return tree, nil
}

func numberCell(s string) any {
	if strings.ContainsAny(s, ".eE") {
		if f, err := strconv.ParseFloat(s, 64); err == nil {
			return f
		}
	} else if n, err := strconv.ParseInt(s, 10, 64); err == nil {
		return n
	} else if n, err := strconv.ParseUint(s, 10, 64); err == nil {
		return n
	}
	return s // too large for Go's numbers, and exact as text
}

var floatWords = map[string]string{"NaN": "NaN", "+Inf": "Infinity", "-Inf": "-Infinity"}

// compact prints a tree as Python's json.dumps does with sorted keys, so that
// both systems show a stored parameter alike.
func compact(tree any) string {
	var parts []string
	switch x := tree.(type) {
	case nil:
		return "null"
	case string:
		return quoteASCII(x)
	case tagged:
		return x.Name
	case []any:
		for _, item := range x {
			parts = append(parts, compact(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case map[string]any:
		if name, _ := x["name"].(string); x["$kind"] == "float" && floatWords[name] != "" {
			return floatWords[name]
		}
		for _, key := range slices.Sorted(maps.Keys(x)) {
			parts = append(parts, quoteASCII(key)+": "+compact(x[key]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return fmt.Sprint(tree)
}

func quoteASCII(s string) string {
	b := []byte{'"'}
	for _, r := range s {
		if i := strings.IndexRune("\"\\\b\f\n\r\t", r); i >= 0 {
			b = append(b, '\\', `"\bfnrt`[i])
		} else if r >= ' ' && r <= '~' {
			b = append(b, byte(r))
		} else {
			for _, unit := range utf16.AppendRune(nil, r) {
				b = fmt.Appendf(b, `\u%04x`, unit)
			}
		}
	}
	return string(append(b, '"'))
}

var stringOrBareFloat = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity`)

// TagBareFloats rewrites the NaN and Infinity that Python puts in JSON as the
// tagged floats that krum writes.
func TagBareFloats(data []byte) []byte {
	return stringOrBareFloat.ReplaceAllFunc(data, func(token []byte) []byte {
		for name, word := range floatWords {
			if string(token) == word {
				return fmt.Appendf(nil, `{"$kind":"float","name":%q}`, name)
			}
		}
		return token
	})
}
