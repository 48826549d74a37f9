package krum

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// An Axis is one dimension of a Grid, or a filter on it.
type Axis struct {
	fields []reflect.Value // pointers
	size   int
	set    func(i int)
	keep   func() bool
	err    error
}

// Vary gives a field of the grid's template each of the values in turn. For an
// interface, name its type: Vary[Rule](&p.Rule, Mean{}, Krum{}).
func Vary[T any](field *T, values ...T) Axis {
	return Axis{fields: []reflect.Value{reflect.ValueOf(field)}, size: len(values), set: func(i int) { *field = values[i] }}
}

// Zip pairs the values of axes of equal length, in place of their product.
func Zip(first Axis, others ...Axis) Axis {
	axes := append([]Axis{first}, others...)
	zipped := Axis{size: first.size}
	for _, a := range axes {
		zipped.fields, zipped.err = append(zipped.fields, a.fields...), errors.Join(zipped.err, a.err)
		if a.keep != nil {
			zipped.err = errors.New("a Where cannot be zipped")
		} else if a.size != first.size {
			zipped.err = fmt.Errorf("Zip has axes of %d and of %d values", first.size, a.size)
		}
	}
	zipped.set = func(i int) {
		for _, a := range axes {
			a.set(i)
		}
	}
	return zipped
}

// Where keeps the entries for which keep returns true. It is called with the
// template set to each in turn.
func Where(keep func() bool) Axis { return Axis{size: 1, set: func(int) {}, keep: keep} }

// Grid returns a copy of the template for each combination of the axes' values,
// with the last axis varying fastest. It leaves the template as it was.
//
//	p := Params{Rounds: 300}
//	grid, err := krum.Grid(&p, krum.Vary(&p.F, 0, 6), krum.Vary(&p.Seed, 1, 2, 3))
func Grid[P any](template *P, axes ...Axis) ([]P, error) {
	if err := checkAxes(reflect.ValueOf(template), axes); err != nil {
		return nil, fmt.Errorf("krum: grid: %w", err)
	}
	defer func(original P) { *template = original }(*template)
	var grid []P
	var fill func(rest []Axis)
	fill = func(rest []Axis) {
		if len(rest) == 0 {
			if !slices.ContainsFunc(axes, func(a Axis) bool { return a.keep != nil && !a.keep() }) {
				grid = append(grid, *template)
			}
			return
		}
		for i := range rest[0].size {
			rest[0].set(i)
			fill(rest[1:])
		}
	}
	fill(axes)
	return grid, nil
}

// checkAxes refuses a field that a copy of the template would not carry.
func checkAxes(template reflect.Value, axes []Axis) error {
	span := func(pointer reflect.Value) (start, end uintptr) {
		return pointer.Pointer(), pointer.Pointer() + pointer.Type().Elem().Size()
	}
	if template.IsNil() {
		return errors.New("the template is nil")
	}
	first, last := span(template)
	var varied []reflect.Value
	for i, a := range axes {
		if a.err != nil {
			return a.err
		} else if a.size == 0 {
			return fmt.Errorf("axis %d has no values", i+1)
		}
		for _, field := range a.fields {
			start, end := span(field)
			if start < first || end > last {
				return fmt.Errorf("axis %d varies a %v that is not inside the template; a field behind a pointer or in a slice is shared by all entries", i+1, field.Type().Elem())
			}
			if slices.ContainsFunc(varied, func(other reflect.Value) bool { from, to := span(other); return start < to && from < end }) {
				return fmt.Errorf("axis %d varies a field that is varied already", i+1)
			}
			varied = append(varied, field)
		}
	}
	return nil
}
