package main

import (
	"math"
	"reflect"
	"slices"
	"testing"
)

func TestRules(t *testing.T) {
	// With f = 1, Krum scores these 37, 26, 34, 25 and 65.
	line := [][]float64{{0}, {1}, {6}, {9}, {13}}
	plane := [][]float64{{0, 4}, {1, 0}, {2, 1}, {4, 1}, {3, 90}, {90, 2}}
	for _, test := range []struct {
		rule    Rule
		vectors [][]float64
		want    []float64
	}{
		{Krum{}, line, []float64{9}},
		{MultiKrum{M: 1}, line, []float64{9}},
		{MultiKrum{M: 2}, line, []float64{(9 + 1) / 2.0}},
		{MultiKrum{M: 3}, line, []float64{(9 + 1 + 6) / 3.0}},
		{Mean{}, line, []float64{5.8}},
		{Median{}, line, []float64{6}},
		{Krum{}, plane, []float64{2, 1}},
		{Median{}, plane, []float64{2.5, 1.5}},
	} {
		var input [][]float64
		for _, v := range test.vectors {
			input = append(input, slices.Clone(v))
		}
		got := test.rule.Aggregate(input, 1)
		if !slices.EqualFunc(got, test.want, func(a, b float64) bool { return math.Abs(a-b) < 1e-12 }) {
			t.Errorf("%#v of %v = %v, want %v", test.rule, test.vectors, got, test.want)
		}
		if !reflect.DeepEqual(input, test.vectors) {
			t.Errorf("%#v changed its input to %v", test.rule, input)
		}
	}
}
