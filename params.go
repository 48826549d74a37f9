package krum

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"krum/internal/value"
)

// A Param is one of a job's parameters, as a table's column shows it.
type Param struct {
	// Name is dotted for a field of a nested struct.
	Name string
	// Value is nil, a bool, an int64, a uint64, a float64 or a string. A
	// function, an interface's content, a list and a map are shown as strings,
	// and a large value by its digest.
	Value any

	encoded json.RawMessage
}

// Params are a job's parameters, in order, followed by Options.Uses.
type Params []Param

// Text returns the named parameter as text, or "" if there is none.
func (ps Params) Text(name string) string {
	if i := slices.IndexFunc(ps, func(p Param) bool { return p.Name == name }); i >= 0 {
		return ps[i].text()
	}
	return ""
}

func (p Param) text() string {
	if p.Value == nil {
		return ""
	}
	if f, ok := p.Value.(float64); ok {
		return strconv.FormatFloat(f, 'g', -1, 64)
	}
	return fmt.Sprint(p.Value)
}

// String returns the parameters on one line: Rule=Mean F=6.
func (ps Params) String() string {
	parts := make([]string, len(ps))
	for i, p := range ps {
		parts[i] = printable(p.Name) + "=" + printable(p.text())
	}
	return strings.Join(parts, " ")
}

// printable quotes text that would break a line or command a terminal.
func printable(s string) string {
	if strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsGraphic(r) || r == '\uFFFD' }) {
		return strconv.QuoteToGraphic(s)
	}
	return s
}

// MarshalJSON writes an object that keeps the parameters' order.
func (ps Params) MarshalJSON() ([]byte, error) {
	b := []byte{'{'}
	for i, p := range ps {
		name, _ := json.Marshal(p.Name)
		data := p.encoded
		if data == nil {
			var err error
			if data, err = json.Marshal(p.Value); err != nil {
				return nil, err
			}
		}
		if i > 0 {
			b = append(b, ',')
		}
		b = append(append(append(b, name...), ':'), data...)
	}
	return append(b, '}'), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (ps *Params) UnmarshalJSON(data []byte) error {
	dec := json.NewDecoder(bytes.NewReader(data))
	if open, err := dec.Token(); err != nil || open != json.Delim('{') {
		return errors.New("the parameters are not an object")
	}
	*ps = nil
	for dec.More() {
		name, err := dec.Token()
		if err != nil {
			return err
		}
		var encoded json.RawMessage
		if err := dec.Decode(&encoded); err != nil {
			return err
		}
		if err := ps.add(name.(string), encoded); err != nil {
			return err
		}
	}
	return nil
}

func (ps *Params) add(name string, encoded []byte) error {
	cell, err := value.Display(encoded)
	*ps = append(*ps, Param{name, cell, encoded})
	return err
}

// The columns that every table has.
const (
	stepColumn  = "step"
	valueColumn = "value"
	keyColumn   = "job_key"
)

// fieldsOf names a job's parameters and what it uses.
func fieldsOf(param reflect.Value, uses map[string]any) ([]value.Field, error) {
	fields := value.Fields(param)
	own := len(fields)
	if len(uses) > 0 {
		fields = append(fields, value.Fields(reflect.ValueOf(uses))...)
	}
	for i, f := range fields {
		if f.Name == stepColumn || f.Name == valueColumn || f.Name == keyColumn {
			return nil, fmt.Errorf("a parameter is named %q, as a column of every table is; rename it", f.Name)
		}
		top, _, _ := strings.Cut(f.Name, ".")
		if i >= own && slices.ContainsFunc(fields[:own], func(p value.Field) bool { return p.Name == top }) {
			return nil, fmt.Errorf("%q is both a parameter and a name in Uses; rename one", top)
		}
	}
	return fields, nil
}

// encodeParams encodes values that h has hashed.
func encodeParams(h *value.Hasher, param reflect.Value, uses map[string]any) (Params, error) {
	fields, err := fieldsOf(param, uses)
	if err != nil {
		return nil, err
	}
	columns, err := h.Columns(fields)
	params := make(Params, 0, len(columns))
	for _, c := range columns {
		err = errors.Join(err, params.add(c.Name, c.JSON))
	}
	return params, err
}
