package value

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"krum/internal/program"
)

// tagged is the JSON form of a value that JSON has no form for.
type tagged struct {
	Kind     string `json:"$kind"`              // "callable", "value", "digest" or "float"
	Location string `json:"location,omitempty"` // the function or the type, in full
	Name     string `json:"name"`               // what a table shows
	Digest   string `json:"digest,omitempty"`   // tells apart values that show alike
}

// A value with more parts, or more text, than this is shown by its digest.
const (
	mostParts = 64
	mostText  = 1024
)

// encode returns the JSON of one column.
func (h *Hasher) encode(f Field) ([]byte, error) {
	e := encoder{parts: mostParts, text: mostText}
	tree := e.tree(f.Value)
	t, isTagged := tree.(tagged)
	if e.spent() {
		v := f.Value
		if v.Kind() == reflect.Interface {
			v = v.Elem()
		}
		t, isTagged = tagged{Kind: "digest", Location: program.TypeName(v.Type()), Name: shortName(v.Type())}, true
	}
	if isTagged && (t.Kind == "value" || t.Kind == "digest") {
		sum, _, err := h.Sum(f.Name, f.Value)
		if err != nil {
			return nil, err
		}
		t.Digest = hex.EncodeToString(sum[:16])
		if t.Kind == "digest" {
			t.Name += "#" + t.Digest[:12]
		}
		tree = t
	}
	return json.Marshal(tree)
}

// An encoder turns a value into a tree for encoding/json, until its budget is
// spent. The budget also ends a cycle.
type encoder struct{ parts, text int }

func (e *encoder) spent() bool { return e.parts < 0 || e.text < 0 }

func (e *encoder) tree(v reflect.Value) any {
	if e.parts--; e.spent() {
		return nil
	}
	switch v.Kind() {
	case reflect.Interface, reflect.Pointer, reflect.Func, reflect.Map, reflect.Slice, reflect.Chan, reflect.UnsafePointer:
		if v.IsNil() {
			return nil
		}
	}
	if v.Kind() == reflect.Interface {
		return e.dynamic(v.Elem())
	}
	if s, ok := ownText(v); ok {
		return e.named(v, s)
	}
	return e.plain(v)
}

func (e *encoder) named(v reflect.Value, name string) tagged {
	e.text -= len(name)
	return tagged{Kind: "value", Location: program.TypeName(v.Type()), Name: name}
}

// dynamic encodes the content of an interface, where the type is part of the value.
func (e *encoder) dynamic(v reflect.Value) any {
	tree := e.tree(v)
	t := indirect(v).Type()
	if _, ok := tree.(tagged); ok || t.PkgPath() == "" {
		return tree
	}
	return e.named(v, shortName(t)+"("+compact(tree)+")")
}

func (e *encoder) plain(v reflect.Value) any {
	switch {
	case v.CanInt():
		return json.Number(strconv.FormatInt(v.Int(), 10))
	case v.CanUint():
		return json.Number(strconv.FormatUint(v.Uint(), 10))
	case v.CanFloat():
		return floatTree(v.Float(), v.Type().Bits())
	case v.CanComplex():
		return e.named(v, strconv.FormatComplex(v.Complex(), 'g', -1, v.Type().Bits()))
	}
	switch v.Kind() {
	case reflect.Bool:
		return v.Bool()
	case reflect.String:
		if e.text -= v.Len(); !e.spent() && !utf8.ValidString(v.String()) {
			return e.named(v, strconv.Quote(v.String()))
		}
		return v.String()
	case reflect.Func:
		f := program.FuncAt(v.Pointer())
		return tagged{Kind: "callable", Location: f.Location(), Name: f.Name}
	case reflect.Pointer:
		return e.tree(v.Elem())
	case reflect.Struct:
		return e.structure(v)
	case reflect.Map:
		object := map[string]any{}
		for key, val := range v.Seq2() {
			if e.spent() {
				break
			}
			object[bare(e.tree(key))] = e.item(val)
		}
		if len(object) < v.Len() {
			e.parts = -1 // keys that print alike would hide an entry
		}
		return object
	}
	list := []any{}
	for i := 0; i < v.Len() && !e.spent(); i++ {
		list = append(list, e.item(v.Index(i)))
	}
	return list
}

// item encodes a member of a list or map, where a name reads better than a tag.
func (e *encoder) item(v reflect.Value) any {
	tree := e.tree(v)
	if t, ok := tree.(tagged); ok && t.Kind != "float" {
		return t.Name
	}
	return tree
}

// structure shows a struct as a literal without its zero fields: Krum{F: 6}.
func (e *encoder) structure(v reflect.Value) tagged {
	var parts []string
	for _, f := range structFields(v) {
		if !f.Value.IsZero() && !e.spent() {
			parts = append(parts, f.Name+": "+compact(e.tree(f.Value)))
		}
	}
	name := ""
	if v.Type().Name() != "" {
		name = shortName(v.Type())
	}
	if len(parts) > 0 || name == "" {
		name += "{" + strings.Join(parts, ", ") + "}"
	}
	return tagged{Kind: "value", Location: program.TypeName(v.Type()), Name: name}
}

func floatTree(f float64, bits int) any {
	s := strconv.FormatFloat(f, 'g', -1, bits)
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return tagged{Kind: "float", Name: s}
	}
	if !strings.ContainsAny(s, ".e") {
		s += ".0" // stays a float for whoever reads the JSON
	}
	return json.Number(s)
}

// ownText returns what v's String method gives, if it has one that works.
func ownText(v reflect.Value) (s string, ok bool) {
	if v.Kind() != reflect.Pointer {
		v = addressable(v).Addr()
	}
	defer func() { _ = recover() }()
	switch x := v.Interface().(type) {
	case *time.Time:
		return x.Format(time.RFC3339Nano), true
	case fmt.Stringer:
		return x.String(), true
	}
	return "", false
}

func shortName(t reflect.Type) string {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Name() == "" {
		return t.String()
	}
	return t.Name()
}

// bare is compact without the quotes around a string.
func bare(tree any) string {
	if s, ok := tree.(string); ok {
		return s
	}
	return compact(tree)
}
