// Package stats lines up the rows of several jobs by step, and sums them up.
package stats

import (
	"cmp"
	"container/heap"
	"iter"
	"math"
	"slices"

	"krum/internal/rows"
)

// Describe returns the mean, sample standard deviation and range of values that
// are not NaN. Equal values have exactly their own mean, and no sum overflows.
func Describe(values []float64) (mean, deviation, lowest, highest float64) {
	nan := math.NaN()
	if len(values) == 0 {
		return nan, nan, nan, nan
	}
	lowest, highest = slices.Min(values), slices.Max(values)
	switch {
	case len(values) == 1:
		return lowest, nan, lowest, highest
	case math.IsInf(lowest, 0) || math.IsInf(highest, 0):
		return lowest + highest, nan, lowest, highest
	}
	// Scaling by a power of two is exact. The bound keeps its inverse finite.
	_, exponent := math.Frexp(max(-lowest, highest))
	exponent = max(exponent, -1000)
	scale, n := math.Ldexp(1, -exponent), float64(len(values))
	var sum, squares float64
	for _, v := range values {
		sum += v * scale
	}
	mean = min(max(sum/n, lowest*scale), highest*scale)
	for _, v := range values {
		squares += (v*scale - mean) * (v*scale - mean)
	}
	return math.Ldexp(mean, exponent), math.Ldexp(math.Sqrt(squares/(n-1)), exponent), lowest, highest
}

// ByStep yields each step that any job has, in order, with the last value that
// each of those jobs pushed there. It reuses the slice of values.
func ByStep(jobs []*rows.Columns) iter.Seq2[float64, []float64] {
	return func(yield func(float64, []float64) bool) {
		var ahead cursors
		for i, job := range jobs {
			if c := (&cursor{job: i, rows: job, order: stepOrder(&job.Steps)}); c.advance() {
				ahead = append(ahead, c)
			}
		}
		heap.Init(&ahead)
		var values []float64
		for len(ahead) > 0 {
			step := ahead[0].step
			values = values[:0]
			for len(ahead) > 0 && cmp.Compare(ahead[0].step, step) == 0 {
				if values = append(values, ahead[0].value); ahead[0].advance() {
					heap.Fix(&ahead, 0)
				} else {
					heap.Pop(&ahead)
				}
			}
			if !yield(step, values) {
				return
			}
		}
	}
}

// stepOrder returns the rows' indices by step, or nil if they are in order.
func stepOrder(steps *rows.Numbers) []int {
	compare := func(i, j int) int { return cmp.Compare(steps.Float(i), steps.Float(j)) }
	for i := 1; i < steps.Len(); i++ {
		if compare(i-1, i) > 0 {
			order := make([]int, steps.Len())
			for i := range order {
				order[i] = i
			}
			slices.SortFunc(order, func(i, j int) int { return cmp.Or(compare(i, j), i-j) })
			return order
		}
	}
	return nil
}

// A cursor is at one step of one job.
type cursor struct {
	job         int
	rows        *rows.Columns
	order       []int
	next        int
	step, value float64
}

func (c *cursor) advance() (moved bool) {
	for ; c.next < c.rows.Steps.Len(); c.next++ {
		row := c.next
		if c.order != nil {
			row = c.order[row]
		}
		step := c.rows.Steps.Float(row)
		if moved && cmp.Compare(step, c.step) != 0 {
			break
		}
		c.step, c.value, moved = step, c.rows.Numbers.Float(row), true
	}
	return moved
}

// cursors is a heap by step, and then by job so that sums are reproducible.
type cursors []*cursor

func (h cursors) Len() int      { return len(h) }
func (h cursors) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *cursors) Push(c any)   { *h = append(*h, c.(*cursor)) }

func (h cursors) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(h[i].step, h[j].step), h[i].job-h[j].job) < 0
}

func (h *cursors) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
