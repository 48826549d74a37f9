// Package jsonscan picks members out of a JSON object without decoding the
// rest, for readers that want a few fields from each of many files.
//
// It finds where values begin and end, and does not validate them.
package jsonscan

import (
	"bytes"
	"encoding/json"
	"errors"
	"unicode/utf8"
)

var errSyntax = errors.New("not a JSON object")

// Members calls visit with each member of the object in data, until it returns
// an error. The name is decoded, and the value is a part of data.
func Members(data []byte, visit func(name, value []byte) error) error {
	i := skipSpace(data, 0)
	if at(data, i) != '{' {
		return errSyntax
	}
	i = skipSpace(data, i+1)
	for more := at(data, i) != '}'; more; {
		nameEnd := endOfString(data, i)
		colon := skipSpace(data, nameEnd)
		start := skipSpace(data, colon+1)
		end := endOfValue(data, start)
		if at(data, colon) != ':' || end <= start || end >= len(data) {
			return errSyntax
		}
		name, err := Unquote(data[i:nameEnd])
		if err == nil {
			err = visit(name, data[start:end])
		}
		if err != nil {
			return err
		}
		i = skipSpace(data, end)
		if more = at(data, i) == ','; more {
			i = skipSpace(data, i+1)
		}
	}
	if at(data, i) != '}' || skipSpace(data, i+1) != len(data) {
		return errSyntax
	}
	return nil
}

// Unquote returns the text of a JSON string. It may be a part of value.
func Unquote(value []byte) ([]byte, error) {
	if n := len(value); n >= 2 && value[0] == '"' && value[n-1] == '"' && isPlain(value[1:n-1]) {
		return value[1 : n-1], nil
	}
	var s string
	err := json.Unmarshal(value, &s)
	return []byte(s), err
}

func isPlain(text []byte) bool {
	for _, c := range text {
		if c < ' ' || c == '\\' || c == '"' || c >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func at(data []byte, i int) byte {
	if i < len(data) {
		return data[i]
	}
	return 0
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

func skipSpace(data []byte, i int) int {
	for i < len(data) && isSpace(data[i]) {
		i++
	}
	return i
}

// endOfString, like endOfValue, returns len(data) if there is no end.
func endOfString(data []byte, start int) int {
	if at(data, start) != '"' {
		return len(data)
	}
	for i := start + 1; ; {
		n := bytes.IndexByte(data[i:], '"')
		if n < 0 {
			return len(data)
		}
		i += n + 1
		backslashes := 0
		for data[i-2-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return i
		}
	}
}

func endOfValue(data []byte, i int) int {
	switch at(data, i) {
	case '"':
		return endOfString(data, i)
	case '{', '[':
		for depth := 0; i < len(data); i++ {
			switch data[i] {
			case '"':
				i = endOfString(data, i) - 1
			case '{', '[':
				depth++
			case '}', ']':
				if depth--; depth == 0 {
					return i + 1
				}
			}
		}
		return len(data)
	}
	for i < len(data) && data[i] != ',' && data[i] != '}' && !isSpace(data[i]) {
		i++
	}
	return i
}
