// Package ops provides the standard operator set, and the quantization operators as calls on tensors.
package ops

import (
	"slices"
	"sync"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/attention"
	"github.com/qcompile/qcompile/ops/internal/contrib"
	"github.com/qcompile/qcompile/ops/internal/control"
	"github.com/qcompile/qcompile/ops/internal/decoder"
	"github.com/qcompile/qcompile/ops/internal/elementwise"
	"github.com/qcompile/qcompile/ops/internal/integer"
	"github.com/qcompile/qcompile/ops/internal/layout"
	"github.com/qcompile/qcompile/ops/internal/linear"
	"github.com/qcompile/qcompile/ops/internal/ml"
	"github.com/qcompile/qcompile/ops/internal/random"
	"github.com/qcompile/qcompile/ops/internal/recurrent"
	"github.com/qcompile/qcompile/ops/internal/reduce"
	"github.com/qcompile/qcompile/ops/internal/sampling"
	"github.com/qcompile/qcompile/ops/internal/signal"
	"github.com/qcompile/qcompile/ops/internal/spatial"
)

// Standard returns the ONNX operators that qcompile runs, and those of the domain "qcompile" that its passes make.
// Add to it with [graph.OpSet.With]; don't change the operators in it.
func Standard() *graph.OpSet { return standard() }

var standard = sync.OnceValue(func() *graph.OpSet {
	return new(graph.OpSet).With(slices.Concat(
		elementwise.Ops(), reduce.Ops(), layout.Ops(), control.Ops(), linear.Ops(), spatial.Ops(), integer.Ops(),
		recurrent.Ops(), attention.Ops(), contrib.Ops(), decoder.Ops(), signal.Ops(), sampling.Ops(),
		random.Ops(), ml.Ops(),
	)...)
})
