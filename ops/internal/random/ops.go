// Package random defines the operators that draw random numbers.
//
// A draw is cut into blocks of a fixed size, each with a generator of its own, so that threads don't change the result.
package random

import (
	"maps"
	"math"
	"math/rand/v2"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/seeds"
	"github.com/qcompile/qcompile/ops/internal/split"
)

// Ops returns the family's operators.
func Ops() []*graph.Op {
	return []*graph.Op{normal.op(), normal.likeOp(), uniform.op(), uniform.likeOp(), bernoulliOp, multinomialOp}
}

const (
	blockSize = 4096
	drawCost  = 8 // in elements touched
)

// draw returns the step that calls body on consecutive blocks of [0, count), each with its generator.
func draw(n *graph.Node, c *graph.Call, count int, body func(start, end int, r *rand.Rand)) graph.Step {
	type generator struct {
		source rand.PCG
		*rand.Rand
		_ [64]byte // keeps two threads' states out of one cache line
	}
	generators := make([]generator, c.Workers())
	for i := range generators {
		generators[i].Rand = rand.New(&generators[i].source)
	}
	var seed uint64
	own := uint64(math.Float32bits(n.Float("seed")))
	blocks := split.Range(c, (count+blockSize-1)/blockSize, drawCost*blockSize, func(first, last, worker int) {
		g := &generators[worker]
		for block := first; block < last; block++ {
			g.source.Seed(seed, seeds.Derive(seed, uint64(block)))
			body(block*blockSize, min((block+1)*blockSize, count), g.Rand)
		}
	})
	return func() error {
		seed = seeds.Derive(c.Seed(), own)
		return blocks()
	}
}

// withSeed declares an operator's own attributes, and the seed that is mixed with the run's.
func withSeed(own ...graph.Attrs) graph.Attrs {
	attrs := graph.Attrs{"seed": float32(0)}
	for _, more := range own {
		maps.Copy(attrs, more)
	}
	return attrs
}
