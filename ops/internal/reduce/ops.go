// Package reduce defines the operators that work along axes: reductions, rankings, running sums, softmax and
// normalizations.
//
// Kernels are generic over the element type, and stand on a few row operations that hand float32 to package vec.
package reduce

import (
	"fmt"
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

// Ops returns the family's operators.
func Ops() []*graph.Op {
	return slices.Concat(reductionOps(), rankingOps(), softmaxOps(), layerNormOps(), channelNormOps(),
		[]*graph.Op{cumSumOp(), cumProdOp(), logCumSumExpOp(), lrnOp(), hardmaxOp, meanVarianceOp, detOp})
}

// The sets of element types that operators take.
var (
	floats  = []tensor.DType{tensor.Float16, tensor.Float32, tensor.Float64}
	wide    = slices.Concat(floats, []tensor.DType{tensor.Int32, tensor.Int64, tensor.Uint32, tensor.Uint64})
	numbers = slices.Concat(wide, []tensor.DType{tensor.Int8, tensor.Int16, tensor.Uint8, tensor.Uint16})
	ordered = slices.Concat(numbers, []tensor.DType{tensor.Bool})
)

type float interface{ float32 | float64 }

// kernels is what every element type can do.
type kernels interface {
	reduce(c *graph.Call, f fold, axes []int) graph.Step
	argBest(c *graph.Call, n *graph.Node, largest bool) graph.Step
	topK(c *graph.Call, n *graph.Node) graph.Step
	cumSum(c *graph.Call, n *graph.Node) graph.Step
	cumProd(c *graph.Call, n *graph.Node) graph.Step
}

// typed implements [kernels] for the type whose range it holds.
type typed[T tensor.Number] struct{ lowest, highest T }

var kernelsByType = map[tensor.DType]kernels{
	tensor.Float32: typed[float32]{-float32(infinity), float32(infinity)},
	tensor.Float64: typed[float64]{-infinity, infinity},
	tensor.Int8:    typed[int8]{math.MinInt8, math.MaxInt8},
	tensor.Int16:   typed[int16]{math.MinInt16, math.MaxInt16},
	tensor.Int32:   typed[int32]{math.MinInt32, math.MaxInt32},
	tensor.Int64:   typed[int64]{math.MinInt64, math.MaxInt64},
	tensor.Uint8:   typed[uint8]{0, math.MaxUint8},
	tensor.Uint16:  typed[uint16]{0, math.MaxUint16},
	tensor.Uint32:  typed[uint32]{0, math.MaxUint32},
	tensor.Uint64:  typed[uint64]{0, math.MaxUint64},
	tensor.Bool:    typed[uint8]{0, 1},
}

var infinity = math.Inf(1)

type prepareFunc = func(*graph.Node) (graph.Kernel, error)

// forAnyType returns the evaluation that calls bind with the kernels of input 0's type.
func forAnyType(bind func(k kernels, c *graph.Call, n *graph.Node) graph.Step) prepareFunc {
	return func(n *graph.Node) (graph.Kernel, error) {
		k := kernelsByType[dtype(n)]
		if k == nil {
			return nil, noKernel(n)
		}
		return func(c *graph.Call) (graph.Step, error) { return bind(k, c, n), nil }, nil
	}
}

// forFloats returns the evaluation that has one kernel for float32 and one for float64.
func forFloats(single, double func(c *graph.Call, n *graph.Node) graph.Step) prepareFunc {
	return func(n *graph.Node) (graph.Kernel, error) {
		bind := single
		if dtype(n) == tensor.Float64 {
			bind = double
		} else if dtype(n) != tensor.Float32 {
			return nil, noKernel(n)
		}
		return func(c *graph.Call) (graph.Step, error) { return bind(c, n), nil }, nil
	}
}

func noKernel(n *graph.Node) error {
	return fmt.Errorf("there is no kernel for %v: canonicalize the graph to compute it in float32", dtype(n))
}

// dtype returns the element type of n's first input.
func dtype(n *graph.Node) tensor.DType { return n.Input(0).Type().DType }

// checkAxis checks an input's element type and, if its rank is known, an axis of it, which it counts from the start.
func checkAxis(x graph.Operand, allowed []tensor.DType, axis int) (int, error) {
	if err := rule.DType("the input", x, allowed...); err != nil || x.Unranked {
		return 0, err
	}
	return graph.Axis(axis, x.Rank())
}

// lanes sees a tensor as [outer, size, inner] around one axis. A lane is the size elements along that axis.
type lanes struct{ outer, size, inner int }

// around returns the lanes along an axis that the shape rule has accepted.
func around(shape tensor.Shape, axis int) lanes {
	axis = (axis + len(shape)) % len(shape)
	return lanes{shape[:axis].Len(), shape[axis], shape[axis+1:].Len()}
}

// start returns the index of a lane's first element.
func (l lanes) start(lane int) int { return lane/l.inner*l.size*l.inner + lane%l.inner }

// elements is [tensor.Data] that also reads booleans, as uint8, and an omitted tensor, as nil.
func elements[T tensor.Number](t *tensor.Tensor) []T {
	switch {
	case t == nil:
		return nil
	case t.DType() == tensor.Bool:
		return any(t.Bytes()).([]T)
	}
	return tensor.Data[T](t)
}
