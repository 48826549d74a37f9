package main

import "math/rand/v2"

const (
	classes  = 10
	features = 20
)

// A sample is a point and its class.
type sample struct {
	x     []float64
	label int
}

// generate draws n samples from overlapping Gaussian clouds, one per class.
func generate(rng *rand.Rand, n int) []sample {
	centres := make([][]float64, classes)
	for c := range centres {
		centres[c] = normal(rng)
	}
	samples := make([]sample, n)
	for i := range samples {
		s := sample{x: normal(rng), label: rng.IntN(classes)}
		addScaled(s.x, 0.8, centres[s.label])
		samples[i] = s
	}
	return samples
}

// normal draws a point from the standard normal distribution.
func normal(rng *rand.Rand) []float64 {
	x := make([]float64, features)
	for i := range x {
		x[i] = rng.NormFloat64()
	}
	return x
}
