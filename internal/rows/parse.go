package rows

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unsafe"
)

// errTorn means that the data ends inside a row.
var errTorn = errors.New("the file ends inside the row")

// LongestRow bounds what a reader holds of a file that has no line ends.
const LongestRow = 16 << 20

// ErrLongRow is the error for a row beyond LongestRow.
var ErrLongRow = errors.New("a row is longer than 16 MiB")

// A Scanner reads one file, a part at a time.
//
// encoding/csv will not do: it turns a CRLF inside a quoted value into LF.
type Scanner struct {
	Into *Columns // gets the rows, and keeps no reference to the file's text
	// Part, if set, is called with the text of the rows that were just added.
	Part func(text []byte) error
	// Live is set if the file's job may be running or may have been killed. A torn
	// or padded tail is then dropped, and otherwise it is an error.
	Live bool
	Most *int // how many rows the file should have, if that is known

	Rows int // how many it had
}

var buffers = sync.Pool{New: func() any { return new(make([]byte, 256<<10)) }}

// Scan reads the file to its end.
func (s *Scanner) Scan(r io.Reader) error {
	if !slices.Contains([]string{Float, Int, Bool, String}, s.Into.Type) {
		return fmt.Errorf("unknown type %q", s.Into.Type)
	}
	pooled := buffers.Get().(*[]byte)
	defer buffers.Put(pooled)
	buffer, held := *pooled, 0
	for first := true; ; first = false {
		n, err := fill(r, buffer[held:])
		if err != nil && err != io.EOF {
			return err
		}
		data, ended := buffer[:held+n], err != nil
		if first {
			header, rest, whole := bytes.Cut(data, []byte("\n"))
			if s.Live && !whole {
				return nil
			} else if !whole || string(bytes.TrimSuffix(header, []byte("\r")))+"\n" != Header {
				return errors.New(`the first line is not "step,value"`)
			}
			data = rest
		}
		rest, err := s.add(data)
		switch {
		case err != nil:
			return err
		case s.Live && (ended || len(rest) > 0 && rest[0] == 0), ended && len(rest) == 0:
			return nil
		case ended:
			return fmt.Errorf("row %d: %w", s.Rows+1, errTorn)
		case len(rest) > LongestRow:
			return fmt.Errorf("row %d: %w", s.Rows+1, ErrLongRow)
		case len(rest) > len(buffer)/2:
			buffer = make([]byte, 2*len(buffer))
		}
		held = copy(buffer, rest)
	}
}

// fill is io.ReadFull, except that a reader's own ErrUnexpectedEOF stays an error.
func fill(r io.Reader, p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		more, err = r.Read(p[n:])
		n += more
	}
	return n, err
}

// add parses the whole rows at the start of data, and returns the rest.
func (s *Scanner) add(data []byte) (rest []byte, err error) {
	text := unsafe.String(unsafe.SliceData(data), len(data))
	// A mapped append stores a row's first byte last, so NUL begins a torn row.
	for text != "" && (!s.Live || text[0] != 0) {
		step, value, after, err := cutRow(text)
		if err == errTorn {
			break
		}
		if err == nil {
			err = s.Into.addRow(step, value)
		}
		if err != nil {
			return nil, fmt.Errorf("row %d: %w", s.Rows+1, err)
		}
		text, s.Rows = after, s.Rows+1
	}
	if s.Most != nil && s.Rows > *s.Most {
		return nil, fmt.Errorf("it has more than the %d rows that were written", *s.Most)
	}
	whole := data[:len(data)-len(text)]
	if s.Part != nil && len(whole) > 0 {
		err = s.Part(whole)
	}
	return data[len(whole):], err
}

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
