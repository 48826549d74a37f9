package krum

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"
)

type setting struct {
	Rule string
	Seed int
}

func curve(ctx context.Context, p setting) error {
	values := map[setting][]float64{{"a", 0}: {3, 1, 2}, {"a", 1}: {5, math.NaN()}, {"b", 0}: {math.NaN()}}[p]
	for step, v := range values {
		NewMetric[float64](ctx, "loss").Push(step, v)
	}
	return nil
}

var settings = []setting{{"a", 0}, {"a", 1}, {"b", 0}}

func TestReduceFilterGroup(t *testing.T) {
	table := must(runOK(t, memoryStore(), curve, settings, nil, "3 done, 0 skipped").Collect("loss"))
	wantSlice(t, cells(table.Last()), "2", "NaN", "NaN")
	wantSlice(t, cells(table.Min()), "1", "5", "NaN")
	wantSlice(t, cells(table.Max()), "3", "5", "NaN")
	wantSlice(t, cells(must(table.Where("Rule=a", "Seed>0"))), "5 NaN")
	_, err := table.Where("Rule=c")
	wantError(t, err, `"a"`, `"b"`)
	_, err = table.Group("seed")
	wantError(t, err, `"Seed"`)

	groups := must(table.Group("Seed"))
	wantEqual(t, fmt.Sprintf("%v %.2f", groups[0].Params, groups[0].Stats[0].StdDev), "Rule=a 1.41")
	wantEqual(t, fmt.Sprint(groups[0].Stats[1:], groups[1].Stats), "[{1 1 NaN 1 1 1 1} {2 2 NaN 2 2 1 0}] [{0 NaN NaN NaN NaN 0 1}]")
	wantEqual(t, must(table.Min().Group("Seed"))[0].Stats[0].Mean, 3)

	sum := 0.0
	allocations := testing.AllocsPerRun(10, func() {
		for s, i := range table.Rows() {
			sum += s.Step(i)
		}
	})
	wantEqual(t, allocations, 0)
	wantEqual(t, sum, 11*4)
}

func TestGroupKeepsCodeApart(t *testing.T) {
	store := memoryStore()
	runOK(t, store, curve, settings[:2], &Options{Version: "old"}, "2 done, 0 skipped")
	runOK(t, store, curve, settings[:1], &Options{Version: "new"}, "1 done, 0 skipped")
	runOK(t, store, func(ctx context.Context, p setting) error { return curve(ctx, p) }, settings[:1], nil, "1 done, 0 skipped")
	runOK(t, store, countUp, trials(1, 1), nil, "1 done, 0 skipped")
	table := must(store.Collect("loss"))
	wantEqual(t, len(table.Columns()), 6)
	table = must(table.Where("Rule=a"))
	for over, want := range map[string]int{"Seed": 3, AnyCode: 2, AnyFunction: 1} {
		wantEqual(t, len(must(table.Group("Seed", over))), want)
	}
}

func TestStream(t *testing.T) {
	for _, compress := range []bool{false, true} {
		sweep := runOK(t, memoryStore(), twoMetrics, trials(2, 120_000), &Options{Compress: compress}, "2 done, 0 skipped")
		stream, largest := must(sweep.Stream("loss")), 0
		for part, err := range stream.Parts() {
			noError(t, err)
			largest = max(largest, part.Len())
		}
		wantEqual(t, largest < 20_000, true)
		var streamed strings.Builder
		noError(t, stream.WriteCSV(&streamed))
		wantEqual(t, streamed.String() == csvOf(t, must(sweep.Collect("loss"))), true)
	}
}
