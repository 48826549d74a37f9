package main

import (
	"context"
	"math/rand/v2"

	"krum"
)

// Params identifies a job. Each field is a column of the results.
type Params struct {
	Rule   Rule
	Attack Attack // nil if F is 0
	F      int    // how many workers attack
	Seed   uint64
}

const (
	workers      = 20
	rounds       = 300
	batchSize    = 32
	shardSize    = 10 * batchSize // samples held by each worker
	testSize     = 1000
	learningRate = 0.1
)

// train is the job. Each round, every worker reports a gradient on its own
// data, and the model takes a step against what the rule makes of them.
func train(ctx context.Context, p Params) error {
	accuracy := krum.NewMetric[float64](ctx, "accuracy")

	rng := rand.New(rand.NewPCG(p.Seed, 0))
	data := generate(rng, testSize+workers*shardSize)
	test, shards := data[:testSize], data[testSize:]

	m := newModel()
	gradients := make([][]float64, workers)
	for round := 1; round <= rounds; round++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		for w := range gradients {
			start := w*shardSize + round*batchSize%shardSize
			gradients[w] = m.gradient(shards[start : start+batchSize])
			if w < p.F {
				p.Attack.Corrupt(gradients[w], rng)
			}
		}
		addScaled(m, -learningRate, p.Rule.Aggregate(gradients, p.F))
		if round%10 == 0 {
			accuracy.Push(round, m.accuracy(test))
		}
	}
	return nil
}
