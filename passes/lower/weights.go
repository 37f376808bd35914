package lower

import (
	"context"
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/tensor"
)

// A stored is a constant behind DequantizeLinear, with one scale or one for each index of an axis.
type stored struct {
	codes, zero *graph.Value // zero may be nil
	scales      []float32
	axis        int // -1 for one scale
}

func storedOf(v *graph.Value) (stored, bool) {
	n := v.Producer()
	if !n.Is("DequantizeLinear") || n.Int("block_size") != 0 || v.Type().DType != tensor.Float32 ||
		n.Input(1).Type().DType != tensor.Float32 ||
		v.Type().Unranked || // a nested node whose operands don't fit, which is left for a run to report
		slices.ContainsFunc(n.Inputs(), func(v *graph.Value) bool { return v != nil && v.Const() == nil }) {
		return stored{}, false
	}
	s := stored{n.Input(0), n.Input(2), tensor.Data[float32](n.Input(1).Const()), -1}
	if rank := v.Type().Rank(); len(s.scales) > 1 {
		s.axis = (n.Int("axis") + rank) % rank
	}
	return s, s.codes.Const().Len() > 0
}

// inBytes reports whether s has 8 bits, and scales along no axis but the given one.
func (s stored) inBytes(axis int) bool {
	return s.codes.Type().DType.Size() == 1 && (s.axis < 0 || s.axis == axis)
}

// zeroBytes returns the storage of the zero points, which is never empty.
func (s stored) zeroBytes() []byte {
	if s.zero == nil {
		return []byte{0}
	}
	return s.zero.Const().Bytes()
}

// gatherCodes rewrites
//
//	Gather(DequantizeLinear(table, scales), indices)  to  Dequantize(Gather(table, indices), Gather(scales, indices))
var gatherCodes = passes.Rewrite("gather-codes", "Look up rows of an 8-bit table before they are scaled.", passes.Rule{
	Name:  "gather-codes",
	Match: "Gather(table, indices)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		table, ok := storedOf(m.Value("table"))
		if !ok || !table.inBytes(table.axis) || m.Root.Int("axis") != 0 {
			return nil, nil
		}
		zeros := table.zeroBytes()
		if slices.Min(zeros) != slices.Max(zeros) {
			return nil, passes.Decline("the table has several zero points")
		}
		zero := m.Const(tensor.Scalar(zeros[0]).Cast(table.codes.Type().DType))
		rows := m.Op("Gather", table.codes, m.Value("indices"))
		if table.axis < 0 {
			return m.Op("DequantizeLinear", rows, m.Float(table.scales[0]), zero), nil
		}
		scales := m.Const(along(tensor.Of(table.scales), table.codes.Type().Rank()-1-table.axis))
		if table.axis == 0 {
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
				if v := n.Input(i); isProduct(n) && v.Const() != nil && v.Type().DType == tensor.Float32 {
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
	dwarfs := func(x float32) bool { return max(x, -x) >= 0x1p-100 }                // any subnormal is below its rounding error
	if all := tensor.Data[float32](v.Const()); !slices.ContainsFunc(all, subnormal) || !slices.ContainsFunc(all, dwarfs) {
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
