package main

import (
	"math"
	"slices"
)

// A model is a softmax classifier: one row of weights for each class.
type model []float64

func newModel() model { return make(model, classes*features) }

func (m model) row(class int) []float64 { return m[class*features : (class+1)*features] }

// predict returns the probability of each class.
func (m model) predict(x []float64) [classes]float64 {
	var p [classes]float64
	for c := range p {
		for i, weight := range m.row(c) {
			p[c] += weight * x[i]
		}
	}
	top, total := slices.Max(p[:]), 0.0
	for c := range p {
		p[c] = math.Exp(p[c] - top) // Subtracting the largest avoids overflow.
		total += p[c]
	}
	for c := range p {
		p[c] /= total
	}
	return p
}

// gradient returns that of the mean cross-entropy over a batch.
func (m model) gradient(batch []sample) []float64 {
	gradient := newModel()
	for _, s := range batch {
		residuals := m.predict(s.x)
		residuals[s.label]--
		for c, r := range residuals {
			addScaled(gradient.row(c), r/float64(len(batch)), s.x)
		}
	}
	return gradient
}

// accuracy returns the share of samples whose class is the likeliest.
func (m model) accuracy(samples []sample) float64 {
	correct := 0
	for _, s := range samples {
		if p := m.predict(s.x); slices.Index(p[:], slices.Max(p[:])) == s.label {
			correct++
		}
	}
	return float64(correct) / float64(len(samples))
}

// addScaled adds a times w to v.
func addScaled(v []float64, a float64, w []float64) {
	for i := range v {
		v[i] += a * w[i]
	}
}
