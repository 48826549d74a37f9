// Package value hashes parameters by value, and encodes them as the columns
// of a table.
package value

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/zeebo/blake3"

	"krum/internal/program"
)

// Digest is a BLAKE3 hash.
type Digest = [32]byte

// Refs is the code that a value brings with it, beyond its static type.
type Refs struct {
	Types []reflect.Type // the dynamic types of its interface values
	Funcs []program.Func // the functions that it holds
}

// Add merges other into r, in order and without repeats.
func (r *Refs) Add(other Refs) {
	r.Types = union(r.Types, other.Types...)
	r.Funcs = union(r.Funcs, other.Funcs...)
}

func union[T comparable](set []T, more ...T) []T {
	for _, v := range more {
		if !slices.Contains(set, v) {
			set = append(set, v)
		}
	}
	return set
}

// A Hasher hashes values. It remembers what lies behind each pointer, slice
// and map, so that data shared by a whole grid is read once; make a new one
// whenever that data may have changed. The zero value is ready to use.
//
// The encoding is part of every key. Changing it costs users their results.
type Hasher struct {
	// Large, if set, spares most of the cost of hashing long slices of numbers again.
	Large *Large

	buf    []byte
	refs   Refs
	known  map[reference]subtree
	types  map[reflect.Type]*typeInfo
	byName map[string]reflect.Type

	// A reference on a cycle has no digest of its own. It is numbered when first
	// met and named by that number afterwards, which keeps the walk linear.
	numbers   map[reference]int
	backEdges int
}

type reference struct {
	at  unsafe.Pointer
	len int
	typ reflect.Type
}

type subtree struct {
	digest Digest
	refs   Refs
}

// Sum hashes v, whose name is used in errors. Its static type is left out.
func (h *Hasher) Sum(name string, v reflect.Value) (Digest, Refs, error) {
	if h.known == nil {
		h.known, h.numbers = map[reference]subtree{}, map[reference]int{}
		h.types, h.byName = map[reflect.Type]*typeInfo{}, map[string]reflect.Type{}
	}
	h.buf, h.refs = h.buf[:0], Refs{}
	clear(h.numbers)
	if _, err := h.walk(v); err != nil {
		return Digest{}, Refs{}, fmt.Errorf("%s%s cannot be hashed: %w", name, err.path, err.cause)
	}
	return blake3.Sum256(h.buf), h.refs, nil
}

// A refusal gathers the path to an unhashable value as the walk unwinds.
type refusal struct {
	path  string
	cause error
}

func refuse(format string, args ...any) *refusal { return &refusal{cause: fmt.Errorf(format, args...)} }

func (r *refusal) under(format string, args ...any) *refusal {
	const longest = 200 // a linked list has no useful path
	if len(r.path) < longest {
		r.path = fmt.Sprintf(format, args...) + r.path
	}
	return r
}

func (h *Hasher) tag(t byte) { h.buf = append(h.buf, t) }
func (h *Hasher) int(n int)  { h.buf = binary.AppendVarint(h.buf, int64(n)) }
func (h *Hasher) text(s string) {
	h.int(len(s))
	h.buf = append(h.buf, s...)
}

// fold replaces what was written since start by its digest.
func (h *Hasher) fold(start int) Digest {
	d := blake3.Sum256(h.buf[start:])
	h.buf = h.buf[:start]
	h.digest(d)
	return d
}

func (h *Hasher) digest(d Digest) { h.buf = append(append(h.buf, '#'), d[:]...) }

// walk appends the encoding of v, and reports whether v is its type's zero
// value. Unlike for reflect, -0.0 is not.
func (h *Hasher) walk(v reflect.Value) (zero bool, err *refusal) {
	kind := v.Kind()
	if n := numberOf(kind); n.width > 0 {
		h.tag(n.tag)
		start := len(h.buf)
		h.buf = appendNumber(h.buf, v, n.width)
		return len(bytes.Trim(h.buf[start:], "\x00")) == 0, nil
	}
	switch kind {
	case reflect.String:
		h.tag('"')
		h.text(v.String())
		return v.Len() == 0, nil
	case reflect.Struct:
		return h.walkStruct(v)
	case reflect.Array:
		return h.walkList(v)
	}
	if v.IsNil() {
		h.tag('0')
		return true, nil
	}
	switch kind {
	case reflect.Interface:
		return false, h.walkDynamic(v.Elem())
	case reflect.Func:
		return false, h.walkFunc(v)
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return false, h.walkReference(v)
	case reflect.Chan:
		return false, refuse("it is a channel")
	}
	return false, refuse("it is an unsafe pointer")
}

func (h *Hasher) walkDynamic(v reflect.Value) *refusal {
	if t, ok := reflect.TypeAssert[reflect.Type](v); ok {
		h.tag('t')
		return h.dynamicType(t)
	}
	h.tag('i')
	if err := h.dynamicType(v.Type()); err != nil {
		return err
	}
	_, err := h.walk(v)
	return err
}

func (h *Hasher) dynamicType(t reflect.Type) *refusal {
	name := h.info(t).name
	if other, ok := h.byName[name]; ok && other != t {
		return refuse("two different types are named %s; rename one", name)
	}
	h.byName[name] = t
	h.refs.Types = union(h.refs.Types, t)
	h.text(name)
	return nil
}

func (h *Hasher) walkFunc(v reflect.Value) *refusal {
	f := program.FuncAt(v.Pointer())
	switch f.Kind {
	case program.Named:
		h.tag('f')
		h.text(f.Location())
		h.refs.Funcs = union(h.refs.Funcs, f)
		return nil
	case program.Generic:
		return refuse("it is an instance of the generic %s; wrap it in a named function", f.Location())
	case program.MethodValue:
		return refuse("it is the method value %s, which hides its receiver; pass the receiver itself", f.Location())
	}
	return refuse("it is a closure (%s:%d), which hides what it captures; use a named function, or a struct with a method", f.File, f.Line)
}

var errHandle = errors.New("it is an open file or connection; pass its name, and declare a file with Input")

func (h *Hasher) walkStruct(v reflect.Value) (zero bool, _ *refusal) {
	v = addressable(v)
	info := h.info(v.Type())
	switch {
	case info.handle:
		return false, &refusal{cause: errHandle}
	case v.Type() == timeType:
		// A Time's fields hold a monotonic reading, and a zone that loads lazily.
		t := v.Addr().Interface().(*time.Time)
		h.tag('T')
		h.text(t.Format("2006-01-02T15:04:05.999999999Z07:00:00 ") + t.Location().String())
		return t.IsZero() && t.Location() == time.UTC, nil
	case v.Type() == zoneType:
		zone := v.Addr().Interface().(*time.Location)
		h.tag('Z')
		h.text(time.Unix(0, 0).In(zone).Format("Z07:00:00 ") + zone.String())
		return false, nil
	}
	h.tag('{')
	zero = true
	for _, f := range info.fields {
		start := len(h.buf)
		h.tag('.')
		h.text(f.name)
		fieldZero, err := h.walk(field(v, f.index))
		if err != nil {
			if err.cause == errHandle && !v.Type().Field(f.index).IsExported() && isStandard(v.Type()) {
				return false, err // the user's field says more than the insides of os.File
			}
			return false, err.under(".%s", f.name)
		}
		if fieldZero {
			h.buf = h.buf[:start] // so that adding a field keeps a job's history
		}
		zero = zero && fieldZero
	}
	h.tag('}')
	return zero, nil
}

// foldAt bounds the memory that a long list takes while it is hashed.
const foldAt = 64 << 10

func (h *Hasher) walkList(v reflect.Value) (zero bool, _ *refusal) {
	h.tag('[')
	h.int(v.Len())
	if n := numberOf(v.Type().Elem().Kind()); n.width > 0 && v.Kind() == reflect.Slice {
		h.tag(n.tag)
		h.digest(h.Large.sum(numberBytes(v, n.width)))
		return false, nil
	}
	start := len(h.buf)
	zero = true
	for i := range v.Len() {
		itemZero, err := h.walk(v.Index(i))
		if err != nil {
			return false, err.under("[%d]", i)
		}
		zero = zero && itemZero
		if len(h.buf)-start > foldAt {
			h.fold(start)
		}
	}
	return zero, nil
}

func (h *Hasher) walkReference(v reflect.Value) (err *refusal) {
	ref := reference{at: v.UnsafePointer(), typ: v.Type()}
	if v.Kind() == reflect.Slice {
		ref.len = v.Len()
	}
	if sub, ok := h.known[ref]; ok {
		h.digest(sub.digest)
		h.refs.Add(sub.refs)
		return nil
	}
	if n, ok := h.numbers[ref]; ok {
		h.tag('^')
		h.int(n)
		h.backEdges++
		return nil
	}
	h.numbers[ref] = len(h.numbers)
	start, backEdges, outer := len(h.buf), h.backEdges, h.refs
	h.refs = Refs{}
	switch v.Kind() {
	case reflect.Pointer:
		h.tag('*')
		_, err = h.walk(v.Elem())
	case reflect.Slice:
		_, err = h.walkList(v)
	default:
		err = h.walkMap(v)
	}
	if err != nil {
		return err
	}
	sub := subtree{h.fold(start), h.refs}
	if h.backEdges == backEdges {
		h.known[ref] = sub
		delete(h.numbers, ref)
	}
	h.refs = outer
	h.refs.Add(sub.refs)
	return nil
}

func (h *Hasher) walkMap(v reflect.Value) *refusal {
	type entry struct {
		encoding []byte
		key, val reflect.Value
	}
	encode := func(e *entry, part reflect.Value) *refusal {
		start := len(h.buf)
		if _, err := h.walk(part); err != nil {
			return err.under("[%.40v]", e.key)
		}
		e.encoding = append(e.encoding, h.buf[start:]...)
		h.buf = h.buf[:start]
		return nil
	}
	inOrder := func(a, b entry) int { return bytes.Compare(a.encoding, b.encoding) }

	entries := make([]entry, 0, v.Len())
	for key, val := range v.Seq2() {
		e := entry{key: key, val: val}
		if err := encode(&e, key); err != nil {
			return err
		}
		entries = append(entries, e)
	}
	// Values are visited in the order of their keys, which fixes the numbering
	// of cycles. The second sort settles keys that encode alike, such as NaNs.
	slices.SortFunc(entries, inOrder)
	for i := range entries {
		if err := encode(&entries[i], entries[i].val); err != nil {
			return err
		}
	}
	slices.SortFunc(entries, inOrder)
	h.tag('m')
	h.int(len(entries))
	for _, e := range entries {
		h.buf = append(h.buf, e.encoding...)
	}
	return nil
}

// MetCycle reports whether any value that h has hashed refers to itself.
func (h *Hasher) MetCycle() bool { return h.backEdges > 0 }
