package main

import "math/rand/v2"

// An Attack turns a worker's true gradient into the one that it reports.
type Attack interface {
	Corrupt(gradient []float64, rng *rand.Rand)
}

// SignFlip reports the opposite of the gradient, Scale times as long.
type SignFlip struct{ Scale float64 }

func (a SignFlip) Corrupt(gradient []float64, _ *rand.Rand) {
	for i := range gradient {
		gradient[i] *= -a.Scale
	}
}

// Gaussian reports noise with mean zero and standard deviation Sigma.
type Gaussian struct{ Sigma float64 }

func (a Gaussian) Corrupt(gradient []float64, rng *rand.Rand) {
	for i := range gradient {
		gradient[i] = a.Sigma * rng.NormFloat64()
	}
}
