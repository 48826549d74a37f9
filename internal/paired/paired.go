// Package paired times work beside its floor in benchmarks. Times drift
// between runs, so what counts is the ratio within each pair.
package paired

import (
	"runtime"
	"slices"
	"testing"
	"time"
)

// A Side prepares one run, untimed, and returns the part to time.
type Side func() (timed func())

// Just is a Side with nothing to prepare.
func Just(timed func()) Side { return func() func() { return timed } }

// Run times work and floor once in each iteration, taking turns to go first.
// It reports the median time of each for one of n units, and the median ratio.
func Run(b *testing.B, n int, unit string, work, floor Side) {
	var times [2][]float64
	var ratios []float64
	for pair := 0; b.Loop(); pair++ {
		for turn := range 2 {
			side := (pair + turn) % 2
			timed := [2]Side{work, floor}[side]()
			runtime.GC()
			start := time.Now()
			timed()
			times[side] = append(times[side], float64(time.Since(start))/float64(n))
		}
		ratios = append(ratios, times[0][pair]/times[1][pair])
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(times[0]), "ns/"+unit)
	b.ReportMetric(median(times[1]), "floor-ns/"+unit)
	b.ReportMetric(median(ratios), "×floor")
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
