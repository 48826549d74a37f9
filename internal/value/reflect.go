package value

import (
	"encoding/binary"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"

	"krum/internal/program"
)

var (
	timeType = reflect.TypeFor[time.Time]()
	zoneType = reflect.TypeFor[time.Location]()
)

type typeInfo struct {
	name   string
	fields []fieldInfo // by name, so that reordering a struct changes no hash
	handle bool        // it stands for something that the operating system holds
}

type fieldInfo struct {
	name  string
	index int
}

func (h *Hasher) info(t reflect.Type) *typeInfo {
	if info, ok := h.types[t]; ok {
		return info
	}
	info := &typeInfo{name: program.TypeName(t)}
	info.handle = slices.Contains([]string{"internal/poll.FD", "os.File", "os.Root", "os.Process"}, info.name)
	if t.Kind() == reflect.Struct {
		for f := range t.Fields() {
			if f.Name != "_" {
				info.fields = append(info.fields, fieldInfo{f.Name, f.Index[0]})
			}
		}
		slices.SortFunc(info.fields, func(a, b fieldInfo) int { return strings.Compare(a.name, b.name) })
	}
	h.types[t] = info
	return info
}

// isStandard reports whether t belongs to a standard package that wraps handles.
func isStandard(t reflect.Type) bool { return t.PkgPath() == "os" || t.PkgPath() == "net" }

func addressable(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v
	}
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}

// field returns a field of an addressable struct, readable even if unexported.
func field(v reflect.Value, i int) reflect.Value {
	f := v.Field(i)
	if f.CanInterface() {
		return f
	}
	return reflect.NewAt(f.Type(), unsafe.Pointer(f.UnsafeAddr())).Elem()
}

// A number is how a kind of number is encoded: a tag, then width bytes, little
// end first. The width is zero for other kinds, and the same on every platform.
type number struct {
	tag   byte
	width int
}

var numbers = [...]number{
	reflect.Bool: {'B', 1},
	reflect.Int:  {'C', 8}, reflect.Int8: {'D', 1}, reflect.Int16: {'E', 2}, reflect.Int32: {'F', 4}, reflect.Int64: {'G', 8},
	reflect.Uint: {'H', 8}, reflect.Uint8: {'I', 1}, reflect.Uint16: {'J', 2}, reflect.Uint32: {'K', 4}, reflect.Uint64: {'L', 8},
	reflect.Uintptr: {'M', 8},
	reflect.Float32: {'N', 4}, reflect.Float64: {'O', 8},
	reflect.Complex64: {'P', 8}, reflect.Complex128: {'Q', 16},
}

func numberOf(k reflect.Kind) number {
	if int(k) < len(numbers) {
		return numbers[k]
	}
	return number{}
}

func appendNumber(b []byte, v reflect.Value, width int) []byte {
	var bits uint64
	switch {
	case v.CanInt():
		bits = uint64(v.Int())
	case v.CanUint():
		bits = v.Uint()
	case v.CanFloat():
		return appendFloat(b, v.Float(), width)
	case v.CanComplex():
		return appendFloat(appendFloat(b, real(v.Complex()), width/2), imag(v.Complex()), width/2)
	case v.Bool():
		bits = 1
	}
	return binary.LittleEndian.AppendUint64(b, bits)[:len(b)+width]
}

func appendFloat(b []byte, f float64, width int) []byte {
	if width == 4 {
		return binary.LittleEndian.AppendUint32(b, math.Float32bits(float32(f)))
	}
	return binary.LittleEndian.AppendUint64(b, math.Float64bits(f))
}

var littleEndian = binary.NativeEndian.Uint16([]byte{1, 0}) == 1

// numberBytes returns the encoding of a slice of numbers, which on most
// platforms is the slice's own memory.
func numberBytes(v reflect.Value, width int) []byte {
	if littleEndian && int(v.Type().Elem().Size()) == width {
		return unsafe.Slice((*byte)(v.UnsafePointer()), v.Len()*width)
	}
	var b []byte
	for i := range v.Len() {
		b = appendNumber(b, v.Index(i), width)
	}
	return b
}
