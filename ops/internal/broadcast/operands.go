package broadcast

import (
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// Scalar returns a constant of type d that broadcasts to anything.
func Scalar(d tensor.DType, v float64) *graph.Value {
	return graph.Constant("", tensor.Scalar(v).Cast(d))
}

// Fits checks that an operand, if it is present, can broadcast to a type without changing that.
func Fits(what string, o graph.Operand, to graph.Type) error {
	if !o.Present() || o.Unranked || to.Unranked {
		return nil
	}
	fits := o.Rank() <= to.Rank()
	for back := 1; back <= o.Rank(); back++ {
		size, known := o.Dim(-back).Size()
		want, wanted := to.Dim(-back).Size()
		fits = fits && (!known || !wanted || size == 1 || size == want)
	}
	if !fits {
		return fmt.Errorf("%s is %v, which does not broadcast to %v", what, o.Type, to)
	}
	return nil
}
