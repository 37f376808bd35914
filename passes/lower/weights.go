package lower

import (
	"context"
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// inBytes reports whether w has 8 bits, and scales along no axis but the given one.
func inBytes(w quant.Weights, axis int) bool { return w.Bits() == 8 && w.Along(axis) }

// gatherCodes rewrites
//
//	Gather(DQ(table, scales), indices)  to  Dequantize(Gather(table, indices), Gather(scales, indices))
var gatherCodes = passes.Rewrite("gather-codes", "Look up rows of a quantized table before they are scaled.", passes.Rule{
	Name:  "gather-codes",
	Match: "Gather(table, indices)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		table, ok := quant.Stored(m.Value("table"))
		if !ok {
			return nil, nil
		}
		if inBlocks(table) {
			return gatherBlocks(m, table)
		}
		if !inBytes(table, table.Axis) || m.Root.Int("axis") != 0 {
			return nil, passes.Decline("it does not take rows of an 8-bit table with scales along one axis")
		}
		shared, ok := table.SharedZeroPoint()
		if !ok {
			return nil, passes.Decline("the table has several zero points")
		}
		zero := m.Const(tensor.Scalar(int32(shared)).Cast(table.Type))
		rows := m.Op("Gather", table.Codes, m.Value("indices"))
		if table.Granularity == quant.PerTensor {
			scheme := quant.Scheme{Type: table.Type, Scale: m.Float(table.Scales()[0]), ZeroPoint: zero}
			return scheme.Dequantize(m.Builder, rows), nil
		}
		scales := m.Const(along(tensor.Of(table.Scales()), table.Data().Rank()-1-table.Axis))
		if table.Axis == 0 {
			scales = m.Op("Gather", scales, m.Value("indices"))
		}
		return m.Op(dialect.Dequantize, rows, scales, zero), nil
	},
})

// along returns t's elements in the shape that broadcasts them along an axis that so many others follow.
func along(t *tensor.Tensor, trailing int) *tensor.Tensor {
	return t.Reshape(append([]int{t.Len()}, slices.Repeat([]int{1}, trailing)...)...)
}

// flushSubnormals deals with the dead channels that weight decay leaves: x86 takes some hundred cycles over each
// product with a subnormal number. A tensor that has nothing much greater keeps them.
var flushSubnormals = passes.Pass{
	Name: "flush-subnormals", Doc: "Make the subnormal weights and biases of products zero.",
	Run: func(_ context.Context, g *graph.Graph, _ *passes.Env) error {
		flushed := map[*graph.Value]*graph.Value{} // so that shared weights stay shared
		for n := range g.Walk() {
			for _, i := range []int{dialect.ProductW, dialect.ProductBias} {
				if v := n.Input(i); dialect.IsProduct(n) && v.Const() != nil && v.Type().DType == tensor.Float32 {
					if flushed[v] == nil {
						flushed[v] = withoutSubnormals(v)
					}
					n.SetInput(i, flushed[v])
				}
			}
		}
		return nil
	},
}

func withoutSubnormals(v *graph.Value) *graph.Value {
	subnormal := func(x float32) bool { return math.Float32bits(x)<<1-1 < 1<<24-1 } // no exponent, but not zero
	// Any subnormal is below the rounding error of a number that dwarfs it.
	dwarfs := func(x float32) bool { return max(x, -x) >= 0x1p-100 }
	all := tensor.Data[float32](v.Const())
	if !slices.ContainsFunc(all, subnormal) || !slices.ContainsFunc(all, dwarfs) {
		return v
	}
	t := v.Const().Clone()
	values := tensor.Data[float32](t)
	for i, x := range values {
		if subnormal(x) {
			values[i] = 0
		}
	}
	return graph.Constant(v.Name(), t)
}
