// Package program names the functions and types of the running executable,
// the same way however and wherever it was built.
package program

import (
	"fmt"
	"net/url"
	"reflect"
	"regexp"
	"runtime"
	"strings"
)

// Kind says what sort of function a func value holds.
type Kind int

const (
	Named       Kind = iota // a declared function, or a method expression
	Literal                 // a func literal, which may capture variables
	MethodValue             // x.M, which carries its receiver
	Generic                 // an instance of generic code, which the runtime does not tell from the others
	Synthetic               // made by package reflect
)

// Func describes a func value.
type Func struct {
	Package string // import path; for package main, see MainPath
	Name    string // "train", "(*Model).Fit"; for a literal, the runtime's "main.func1"
	Kind    Kind
	File    string // as the compiler saw it; may be trimmed, or gone
	Line    int
}

// Location is the import path and the declaration, such as "study/agg.Krum".
func (f Func) Location() string { return f.Package + "." + f.Name }

var literalName = regexp.MustCompile(`\.func\d+`)

// FuncAt describes the function whose code is at pc.
func FuncAt(pc uintptr) Func {
	rf := runtime.FuncForPC(pc)
	if rf == nil {
		return Func{Kind: Synthetic}
	}
	var f Func
	f.File, f.Line = rf.FileLine(rf.Entry())
	f.Package, f.Name = splitSymbol(rf.Name())
	switch {
	case f.Package == "reflect" && (f.Name == "makeFuncStub" || f.Name == "methodValueCall"):
		f.Kind = Synthetic
	case strings.Contains(f.Name, "[...]"):
		f.Kind = Generic
	case strings.HasSuffix(f.Name, "-fm"):
		f.Kind, f.Name = MethodValue, strings.TrimSuffix(f.Name, "-fm")
	case literalName.MatchString(f.Name):
		f.Kind = Literal
	}
	if f.Package == "main" {
		f.Package = mainPath(f.File)
	}
	return f
}

// splitSymbol splits a linker symbol into an import path and the rest. The
// linker escapes dots in the last element of the path.
func splitSymbol(symbol string) (pkg, name string) {
	slash := strings.LastIndexByte(symbol, '/') + 1
	last, name, _ := strings.Cut(symbol[slash:], ".")
	pkg = symbol[:slash] + last
	if plain, err := url.PathUnescape(pkg); err == nil {
		pkg = plain
	}
	return pkg, name
}

var mainQualifier = regexp.MustCompile(`(^|[^\w./-])main\.`)

// TypeName spells a type with full import paths.
func TypeName(t reflect.Type) string {
	if t.Name() != "" {
		if t.PkgPath() == "" {
			return t.Name()
		}
		// Name includes the type arguments, which are qualified too.
		return mainQualifier.ReplaceAllStringFunc(t.PkgPath()+"."+t.Name(), func(s string) string {
			return strings.TrimSuffix(s, "main.") + MainPath() + "."
		})
	}
	switch t.Kind() {
	case reflect.Pointer:
		return "*" + TypeName(t.Elem())
	case reflect.Slice:
		return "[]" + TypeName(t.Elem())
	case reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), TypeName(t.Elem()))
	case reflect.Map:
		return "map[" + TypeName(t.Key()) + "]" + TypeName(t.Elem())
	case reflect.Struct:
		var fields []string
		for f := range t.Fields() {
			fields = append(fields, fmt.Sprintf("%s %s %q", f.Name, TypeName(f.Type), f.Tag))
		}
		return "struct{" + strings.Join(fields, "; ") + "}"
	}
	return t.String()
}

// PackageOf returns the import path of a function that the runtime names.
func PackageOf(symbol string) string {
	symbol, _, _ = strings.Cut(symbol, "[")
	pkg, _ := splitSymbol(symbol)
	if pkg == "main" {
		return MainPath()
	}
	return pkg
}
