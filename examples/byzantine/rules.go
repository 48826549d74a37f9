package main

import (
	"cmp"
	"slices"
)

// A Rule combines the workers' vectors into one. Up to f of them are hostile.
type Rule interface {
	Aggregate(vectors [][]float64, f int) []float64
}

// Mean averages all vectors, so a single one can move it anywhere.
type Mean struct{}

func (Mean) Aggregate(vectors [][]float64, _ int) []float64 {
	mean := make([]float64, len(vectors[0]))
	for _, v := range vectors {
		addScaled(mean, 1/float64(len(vectors)), v)
	}
	return mean
}

// Krum picks the vector with the least sum of squared distances to its n−f−2
// nearest neighbours.
type Krum struct{}

func (Krum) Aggregate(vectors [][]float64, f int) []float64 {
	return rank(vectors, f)[0]
}

// MultiKrum averages the M vectors that Krum ranks best.
type MultiKrum struct{ M int }

func (r MultiKrum) Aggregate(vectors [][]float64, f int) []float64 {
	return Mean{}.Aggregate(rank(vectors, f)[:r.M], f)
}

// Median takes the median of each coordinate.
type Median struct{}

func (Median) Aggregate(vectors [][]float64, _ int) []float64 {
	n := len(vectors)
	median := make([]float64, len(vectors[0]))
	column := make([]float64, n)
	for j := range median {
		for i, v := range vectors {
			column[i] = v[j]
		}
		slices.Sort(column)
		median[j] = (column[(n-1)/2] + column[n/2]) / 2
	}
	return median
}

// rank returns the vectors in order of Krum's score, best first.
func rank(vectors [][]float64, f int) [][]float64 {
	type scored struct {
		vector []float64
		score  float64
	}
	n := len(vectors)
	all := make([]scored, n)
	distances := make([]float64, n)
	for i, v := range vectors {
		for j, w := range vectors {
			distances[j] = squaredDistance(v, w)
		}
		slices.Sort(distances)
		all[i].vector = v
		for _, d := range distances[1 : n-f-1] { // The first is v's distance to itself.
			all[i].score += d
		}
	}
	slices.SortStableFunc(all, func(a, b scored) int { return cmp.Compare(a.score, b.score) })
	ranked := make([][]float64, n)
	for i, s := range all {
		ranked[i] = s.vector
	}
	return ranked
}

func squaredDistance(v, w []float64) float64 {
	var sum float64
	for i := range v {
		sum += (v[i] - w[i]) * (v[i] - w[i])
	}
	return sum
}
