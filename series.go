package krum

import (
	"fmt"
	"math"
	"reflect"
	"strconv"

	"krum/internal/rows"
)

// A Series is one job's part of a Table, with its rows in the order pushed.
// Its methods read one cell, and Steps and Values a whole column.
type Series struct {
	Key      string
	Callable Callable
	Params   Params

	rows    *rows.Columns
	source  *seriesSource
	reduced bool // its one row stands for the whole job
}

// Len returns the number of rows.
func (s Series) Len() int { return s.rows.Steps.Len() }

// Type returns the type of the values: "float", "int", "bool" or "str".
func (s Series) Type() string { return s.rows.Type }

// Step returns the step of row i. Only Python's stores have fractional ones.
func (s Series) Step(i int) float64 { return s.rows.Steps.Float(i) }

// Float returns the value of row i as a number. A bool is 0 or 1, and a string is NaN.
func (s Series) Float(i int) float64 {
	if s.rows.Type == rows.String {
		return math.NaN()
	}
	return s.rows.Numbers.Float(i)
}

// Text returns the value of row i exactly, even an integer too large for Float.
func (s Series) Text(i int) string {
	switch s.Type() {
	case rows.String:
		return s.rows.Strings[i]
	case rows.Bool:
		return strconv.FormatBool(s.Float(i) != 0)
	}
	return string(s.rows.Numbers.Append(nil, i))
}

// Values returns a copy of a series' values as the type that was pushed, or as
// any other that holds them: a float type for any number, rounded; an integer
// type for whole numbers in its range; a string type for anything.
func Values[T Value](s Series) ([]T, error) { return columnOf[T](s, "value") }

// Steps returns a copy of a series' steps, converted as by Values.
func Steps[T Value](s Series) ([]T, error) {
	s.rows = &rows.Columns{Type: rows.Float, Steps: s.rows.Steps, Numbers: s.rows.Steps}
	return columnOf[T](s, "step")
}

func columnOf[T Value](s Series, what string) ([]T, error) {
	column := make([]T, s.Len())
	var v T
	slot := reflect.ValueOf(&v).Elem()
	for i := range column {
		if !s.setCell(slot, i) {
			return nil, fmt.Errorf("krum: job %s: %s %.40q is not of type %T", s.Key, what, s.Text(i), v)
		}
		column[i] = v
	}
	return column, nil
}

// setCell stores the value of row i in slot, and reports whether it fits.
func (s *Series) setCell(slot reflect.Value, i int) bool {
	switch {
	case slot.Kind() == reflect.String:
		slot.SetString(s.Text(i))
		return true
	case slot.CanComplex():
		c, err := strconv.ParseComplex(s.Text(i), slot.Type().Bits())
		slot.SetComplex(c)
		return err == nil
	case s.rows.Type == rows.String:
		return false
	case slot.CanFloat():
		slot.SetFloat(s.rows.Numbers.Float(i))
		return true
	case slot.CanInt():
		n, ok := s.rows.Numbers.Int(i)
		slot.SetInt(n)
		return ok && slot.Int() == n
	case slot.CanUint():
		n, ok := s.rows.Numbers.Uint(i)
		slot.SetUint(n)
		return ok && slot.Uint() == n
	}
	slot.SetBool(s.rows.Numbers.Float(i) != 0)
	return s.rows.Type == rows.Bool
}
