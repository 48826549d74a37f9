package krum

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"krum/internal/index"
	"krum/internal/lazy"
	"krum/internal/program"
)

// A location is where a value's code is: in the index, or in packages that are not owned.
type location struct {
	roots    []index.ID
	packages []string
}

// locate finds a function's declaration. An error lacks its subject.
func locate(x *index.Index, f program.Func) (location, error) {
	if f.Kind == program.Literal {
		return locateLiteral(x, f)
	}
	var at location
	name := f.Package + "." + strings.NewReplacer("(*", "", ")", "").Replace(f.Name)
	id, declared := x.Lookup(name)
	receiver := name[:strings.LastIndexByte(name, '.')]
	switch {
	case declared:
		at.roots = []index.ID{id}
	case !x.Owned[f.Package]:
		at.addPackage(x, f.Package)
	case x.Types[receiver] != nil: // a promoted method, or an interface's
		at.roots = x.Types[receiver]
	default:
		return at, fmt.Errorf("is %s, which the source does not declare; wrap it in a named function", f.Location())
	}
	return at, nil
}

func locateLiteral(x *index.Index, f program.Func) (location, error) {
	found := slices.DeleteFunc(x.At(f.File, f.Line), func(id index.ID) bool {
		return x.Nodes[id].Kind != index.Literal || x.Nodes[id].Line != f.Line
	})
	inFile := slices.DeleteFunc(slices.Clone(found), func(id index.ID) bool { return !strings.HasSuffix("/"+f.File, "/"+x.Nodes[id].File) })
	if len(inFile) > 0 || !strings.HasPrefix(f.File, "./") {
		found = inFile
	}
	if len(found) > 1 {
		found = slices.DeleteFunc(found, func(id index.ID) bool { return x.Nodes[id].Package != f.Package })
	}
	if len(found) != 1 {
		return location{}, fmt.Errorf("is a closure (%s:%d) that is not yours, or that shares its line with another; wrap it in a named function", f.File, f.Line)
	}
	return location{roots: found}, nil
}

var qualifiedName = lazy.New(`([^\s\[\]*(){},;"]+)\.([\pL_][\pL\pN_]*)`)

// addType adds what a value of a type brings when it is held in an interface.
func (at *location) addType(x *index.Index, t reflect.Type) {
	for _, name := range qualifiedName().FindAllStringSubmatch(program.TypeName(t), -1) {
		if x.Owned[name[1]] {
			at.roots = append(at.roots, x.Types[name[0]]...)
		} else {
			at.addPackage(x, name[1])
		}
	}
}

func (at *location) addPackage(x *index.Index, path string) {
	if id, ok := x.Lookup(index.PackageNode(path)); ok && moduleOf(path) != "" {
		at.roots = append(at.roots, id)
	}
	at.packages = append(at.packages, path)
}

// modules returns the dependencies behind the packages. For one that the source
// never names, that may be any.
func (at *location) modules(x *index.Index) []string {
	var modules []string
	for _, path := range at.packages {
		if _, named := x.Lookup(index.PackageNode(path)); !named && moduleOf(path) != "" && moduleOf(path) != "krum" {
			modules = append(foreignModules(), moduleOf(path))
		}
	}
	return slices.DeleteFunc(modules, func(module string) bool { return slices.Contains(x.Modules, module) })
}

// moduleOf returns the dependency that holds a package, or "".
func moduleOf(path string) string {
	for ; path != ""; path = path[:max(0, strings.LastIndexByte(path, '/'))] {
		if _, ok := moduleVersions()[path]; ok {
			break
		}
	}
	return path
}
