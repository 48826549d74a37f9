package value

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A Column is a named parameter, encoded as JSON.
type Column struct {
	Name string
	JSON []byte
}

// A Field is a value that has a name of its own at the top of a table.
type Field struct {
	Name  string
	Value reflect.Value
}

// loneName is the column of a parameter that has no fields to name it.
const loneName = "param"

// Fields splits a job's parameter into a struct's fields or a map's entries.
// Any other value is one field, named "param"; so is the dynamic type of an
// interface value, unless that is a plain map or an unnamed struct.
func Fields(v reflect.Value) []Field {
	var fields []Field
	inner := v
	if v.Kind() == reflect.Interface && !v.IsNil() {
		inner = v.Elem()
	}
	inner = indirect(inner)
	if v.Kind() == reflect.Interface && inner.Type().Name() != "" {
		fields = append(fields, Field{loneName, v})
	}
	switch {
	case inner.Kind() == reflect.Struct && !isLeaf(inner):
		return append(fields, structFields(inner)...)
	case inner.Kind() == reflect.Map && inner.Type().Key().Kind() == reflect.String:
		return append(fields, mapFields(inner)...)
	}
	return []Field{{loneName, v}}
}

// indirect follows one pointer, if v is one.
func indirect(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Pointer && !v.IsNil() {
		return v.Elem()
	}
	return v
}

func structFields(v reflect.Value) []Field {
	v = addressable(v)
	fields := make([]Field, 0, v.NumField())
	for i := range v.NumField() {
		if f := v.Type().Field(i); f.Name != "_" && f.Type.PkgPath() != "sync" {
			fields = append(fields, Field{f.Name, field(v, i)})
		}
	}
	return fields
}

func mapFields(v reflect.Value) []Field {
	var fields []Field
	for key, val := range v.Seq2() {
		fields = append(fields, Field{key.String(), val})
	}
	slices.SortFunc(fields, func(a, b Field) int { return strings.Compare(a.Name, b.Name) })
	return fields
}

// isLeaf reports whether a struct is one value that prints itself, as a
// time.Time or a big.Int is, rather than a group of parameters.
func isLeaf(v reflect.Value) bool {
	if !reflect.PointerTo(v.Type()).Implements(reflect.TypeFor[fmt.Stringer]()) {
		return false
	}
	for f := range v.Type().Fields() {
		if f.IsExported() {
			return false
		}
	}
	return true
}

// Columns encodes fields that h can hash. A nested struct becomes a dotted
// column for each of its own fields.
func (h *Hasher) Columns(fields []Field) ([]Column, error) {
	var columns []Column
	seen := map[string]bool{}
	var add func(f Field, within []reflect.Type) error
	add = func(f Field, within []reflect.Type) error {
		v := indirect(f.Value)
		if v.Kind() == reflect.Struct && v.NumField() > 0 && !isLeaf(v) && !slices.Contains(within, v.Type()) {
			for _, sub := range structFields(v) {
				if err := add(Field{f.Name + "." + sub.Name, sub.Value}, append(within, v.Type())); err != nil {
					return err
				}
			}
			return nil
		}
		if seen[f.Name] {
			return fmt.Errorf("two parameters are named %q", f.Name)
		}
		seen[f.Name] = true
		data, err := h.encode(f)
		columns = append(columns, Column{f.Name, data})
		return err
	}
	for _, f := range fields {
		if err := add(f, nil); err != nil {
			return nil, err
		}
	}
	return columns, nil
}
