// Package sampling defines the operators that read an image between its pixels, at places that are data.
package sampling

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/split"
)

// Ops returns the family's operators.
func Ops() []*graph.Op { return []*graph.Op{gridSampleOp, affineGridOp, roiAlignOp, deformConvOp} }

// A tap is a pixel, and its weight in a sample.
type tap[T split.Float] struct {
	at     int
	weight T
}

// A taps is a list of lists of taps, in storage that is reused.
type taps[T split.Float] struct {
	all  []tap[T]
	ends []int // of each list in all
}

// tapsPerWorker returns room in scratch memory for so many lists, with so many taps in all.
func tapsPerWorker[T split.Float](c *graph.Call, lists, total int) []taps[T] {
	each := make([]taps[T], c.Workers())
	for i := range each {
		each[i] = taps[T]{split.Scratch[tap[T]](c, total), split.Scratch[int](c, lists)}
	}
	return each
}

// emptied returns t's storage with no lists.
func (t taps[T]) emptied() taps[T] { return taps[T]{t.all[:0], t.ends[:0]} }

func (t taps[T]) list(i int) []tap[T] {
	if i == 0 {
		return t.all[:t.ends[0]]
	}
	return t.all[t.ends[i-1]:t.ends[i]]
}

// weigh returns the weighted sum of the pixels. The conversion keeps a compiler from fusing the product into the sum.
func weigh[T split.Float](pixels []T, list []tap[T]) T {
	var sum T
	for _, t := range list {
		sum += T(t.weight * pixels[t.at])
	}
	return sum
}
