package rows

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unsafe"
)

// errTorn means that the data ends inside a row.
var errTorn = errors.New("the file ends inside the row")

// Parse reads a whole file of values of one type. It keeps no reference to
// data. If live is set, the file's job may be running or may have been killed,
// and a torn or padded tail is dropped; otherwise that is an error.
//
// encoding/csv will not do: it turns a CRLF inside a quoted value into LF.
func Parse(data []byte, dtype string, live bool) (*Columns, error) {
	text := unsafe.String(unsafe.SliceData(data), len(data))
	c := &Columns{Type: dtype}
	header, text, whole := strings.Cut(text, "\n")
	if live && !whole {
		return c, nil
	}
	if !whole || strings.TrimSuffix(header, "\r")+"\n" != Header {
		return nil, errors.New(`the first line is not "step,value"`)
	}
	lines := strings.Count(text, "\n")
	c.Steps.bits = make([]uint64, 0, lines)
	switch dtype {
	case String:
		c.Strings = make([]string, 0, lines)
	case Float, Int, Bool:
		c.Numbers.bits = make([]uint64, 0, lines)
	default:
		return nil, fmt.Errorf("unknown type %q", dtype)
	}
	// A mapped append stores a row's first byte last, so NUL begins a torn row.
	for text != "" && (!live || text[0] != 0) {
		step, value, rest, err := cutRow(text)
		if live && err == errTorn {
			break
		}
		if err == nil {
			err = c.addRow(step, value)
		}
		if err != nil {
			return nil, fmt.Errorf("row %d: %w", c.values()+1, err)
		}
		text = rest
	}
	return c, nil
}

func (c *Columns) values() int { return c.Numbers.Len() + len(c.Strings) }

func cutRow(text string) (step, value, rest string, err error) {
	end := strings.IndexByte(text, '\n')
	if end < 0 {
		return "", "", "", errTorn
	}
	comma := strings.IndexByte(text[:end], ',')
	if comma < 0 {
		return "", "", "", errors.New("it has no value")
	}
	step = text[:comma]
	if text[comma+1] != '"' {
		return step, strings.TrimSuffix(text[comma+1:end], "\r"), text[end+1:], nil
	}
	quoted := text[comma+2:]
	for at := 0; ; at += 2 {
		i := strings.IndexByte(quoted[at:], '"')
		if i < 0 {
			return "", "", "", errTorn
		}
		at += i
		after := quoted[at+1:]
		if strings.HasPrefix(after, `"`) {
			continue
		}
		gap, rest, whole := strings.Cut(after, "\n")
		if !whole {
			return "", "", "", errTorn
		}
		if gap != "" && gap != "\r" {
			return "", "", "", errors.New("text follows the closing quote")
		}
		return step, strings.ReplaceAll(quoted[:at], `""`, `"`), rest, nil
	}
}

func (c *Columns) addRow(step, value string) error {
	if !c.Steps.addInteger(step) && !c.Steps.addFloat(step) {
		return fmt.Errorf("step %.40q is not a number", step)
	}
	ok := true
	switch c.Type {
	case Float:
		ok = c.Numbers.addFloat(value)
	case Int:
		ok = c.Numbers.addInteger(value)
	case String:
		c.Strings = append(c.Strings, strings.Clone(value))
	case Bool:
		switch value {
		case "True":
			c.Numbers.add(signed, 1)
		case "False":
			c.Numbers.add(signed, 0)
		default:
			ok = false
		}
	}
	if !ok {
		return fmt.Errorf("value %.40q is not of type %s", value, c.Type)
	}
	return nil
}

func (c *Numbers) addInteger(s string) bool {
	if n, err := strconv.Atoi(s); err == nil { // much faster than ParseInt
		c.add(signed, uint64(n))
	} else if n, err := strconv.ParseInt(s, 10, 64); err == nil {
		c.add(signed, uint64(n))
	} else if n, err := strconv.ParseUint(s, 10, 64); err == nil {
		c.add(unsigned, n)
	} else {
		return false
	}
	return true
}

func (c *Numbers) addFloat(s string) bool {
	f, err := strconv.ParseFloat(s, 64)
	if err == nil {
		c.add(floating, math.Float64bits(f))
	}
	return err == nil
}
