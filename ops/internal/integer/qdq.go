package integer

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/x448/float16"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

var (
	reals = []tensor.DType{tensor.Float32, tensor.Float16, tensor.BFloat16}
	// limits has the least and the greatest value of each type that QuantizeLinear can give.
	limits = map[tensor.DType][2]float64{
		tensor.Uint4: {0, 15}, tensor.Int4: {-8, 7},
		tensor.Uint8: {0, math.MaxUint8}, tensor.Int8: {math.MinInt8, math.MaxInt8},
		tensor.Uint16: {0, math.MaxUint16}, tensor.Int16: {math.MinInt16, math.MaxInt16},
	}
)

var quantizeLinear = &graph.Op{
	Name: quant.QuantizeOp, Since: 10, Inputs: rule.Between(2, 3), Outputs: rule.Exactly(1), Packed: true,
	// saturate bears only on 8-bit floats.
	Attrs: graph.Attrs{"axis": 1, "block_size": 0, "output_dtype": 0, "precision": 0, "saturate": 1},
	Axes:  scaleAxis,
	Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		d := cmp.Or(tensor.DType(n.Int("output_dtype")), in[2].DType, tensor.Uint8)
		if _, ok := limits[d]; !ok {
			return nil, fmt.Errorf("quantizing to %v is not supported", d)
		}
		if p := tensor.DType(n.Int("precision")); p != 0 && p != tensor.Float32 && p != tensor.Float16 {
			return nil, fmt.Errorf("dividing in %v is not supported", p)
		}
		return []graph.Type{in[0].As(d)},
			cmp.Or(rule.DType("the data", in[0], tensor.Float32, tensor.Float16, tensor.Int32),
				checkParameters(n, in, d))
	},
	Prepare: func(n *graph.Node) (graph.Kernel, error) {
		half, limit := n.Int("precision") == int(tensor.Float16), limits[n.Output(0).Type().DType]
		return func(c *graph.Call) (graph.Step, error) {
			if m, ok := vectorized(n, c, c.Out[0], c.In[0]); ok && !half {
				return quantize(c, c.In[0], m), nil
			}
			return elementByElement(n, c, func(x, scale, zero float32) float32 {
				x /= scale
				if half {
					x = float16.Fromfloat32(x).Float32()
				}
				if q := math.RoundToEven(float64(x)) + float64(zero); q > limit[0] {
					return float32(min(q, limit[1]))
				}
				return float32(limit[0])
			}), nil
		}, nil
	},
}

// scaleAxis describes a conversion with one scale, or with one for each index of an axis.
func scaleAxis(n *graph.Node) (graph.AxisUse, bool) {
	if n.Int("block_size") != 0 {
		return graph.AxisUse{}, false
	}
	if shape, ok := n.Input(1).Type().Shape(); ok && shape.Len() == 1 {
		return graph.AxisUse{}, true
	}
	return rule.AlongAxis(n)
}

var dequantizeLinear = &graph.Op{
	Name: quant.DequantizeOp, Since: 10, Inputs: rule.Between(2, 3), Outputs: rule.Exactly(1), Packed: true,
	Attrs: graph.Attrs{"axis": 1, "block_size": 0, "output_dtype": 0},
	Axes:  scaleAxis,
	Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		d := cmp.Or(tensor.DType(n.Int("output_dtype")), in[1].DType)
		if _, ok := limits[in[0].DType]; !ok && in[0].DType != tensor.Int32 || !slices.Contains(reals, d) {
			return nil, fmt.Errorf("dequantizing from %v to %v is not supported", in[0].DType, d)
		}
		return []graph.Type{in[0].As(d)}, checkParameters(n, in, in[0].DType)
	},
	Prepare: func(n *graph.Node) (graph.Kernel, error) {
		return func(c *graph.Call) (graph.Step, error) {
			if m, ok := vectorized(n, c, c.In[0], c.Out[0]); ok {
				return dequantize(c, c.In[0], m), nil
			}
			return elementByElement(n, c, func(q, scale, zero float32) float32 { return (q - zero) * scale }), nil
		}, nil
	},
}

// checkParameters checks the scale and zero point of a QuantizeLinear or DequantizeLinear whose codes have type d.
func checkParameters(n *graph.Node, in []graph.Operand, d tensor.DType) error {
	if err := cmp.Or(rule.DType("the scale", in[1], reals...), rule.DType("the zero point", in[2], d)); err != nil {
		return err
	}
	scale, known := in[1].Shape()
	if zero, ok := in[2].Shape(); known && ok && in[2].Present() && zero.Len() != scale.Len() {
		return fmt.Errorf("the scale is %v, but the zero point is %v", in[1].Type, in[2].Type)
	}
	if !known || in[0].Unranked || scale.Len() == 1 {
		return nil
	}
	axis, err := graph.Axis(n.Int("axis"), in[0].Rank())
	if err != nil {
		return err
	}
	want := []graph.Dim{in[0].Dims[axis]}
	if block := n.Int("block_size"); block > 0 {
		want = slices.Clone(in[0].Dims)
		if size, fixed := want[axis].Size(); fixed {
			want[axis] = graph.Fixed((size + block - 1) / block)
		}
	}
	if !slices.EqualFunc(want, in[1].Dims, func(a, b graph.Dim) bool { _, ok := graph.Unify(a, b); return ok }) {
		return fmt.Errorf("the scale is %v, want one element or the shape %v for axis %d of %v",
			in[1].Type, want, axis, in[0].Type)
	}
	return nil
}

// vectorized returns the mapping between codes and real values, if there are vector kernels for it: one zero point,
// no blocks, and common types.
func vectorized(n *graph.Node, c *graph.Call, codes, real *tensor.Tensor) (mapping, bool) {
	scale, zero, size := c.In[1], c.In[2], codes.DType().Size()
	common := real.DType() == tensor.Float32 && scale.DType() == tensor.Float32 && (size == 1 || size == 4)
	if !common || n.Int("block_size") > 0 {
		return mapping{}, false
	}
	if zero != nil && (zero.Len() > 1 || size > 1) {
		bits := zero.Bytes()
		if n.Input(2).Const() == nil || slices.Min(bits) != slices.Max(bits) || size > 1 && bits[0] != 0 {
			return mapping{}, false
		}
	}
	shape := []int{}
	if scale.Len() > 1 {
		axis, _ := graph.Axis(n.Int("axis"), codes.Rank()) // the shape rule has checked it
		shape = append([]int{scale.Len()}, slices.Repeat([]int{1}, codes.Rank()-1-axis)...)
	}
	return mappingOf(codes.DType(), scale.Reshape(shape...), zero), true
}

// elementByElement returns the step that applies f to each element, with its scale and zero point, all as float32.
func elementByElement(n *graph.Node, c *graph.Call, f func(x, scale, zero float32) float32) graph.Step {
	var steps []graph.Step
	asFloat := func(t *tensor.Tensor) []float32 {
		if t == nil {
			return make([]float32, c.In[1].Len())
		}
		wide := split.Tensor(c, tensor.Float32, t.Len())
		steps = append(steps, func() error { tensor.Convert(wide, t); return nil })
		return tensor.Data[float32](wide)
	}
	values, scales, zeros := asFloat(c.In[0]), asFloat(c.In[1]), asFloat(c.In[2])
	size, inner, block := 1, len(values), n.Int("block_size")
	if shape := c.In[0].Shape(); len(scales) > 1 {
		axis, _ := graph.Axis(n.Int("axis"), len(shape)) // the shape rule has checked it
		size, inner = shape[axis], shape[axis+1:].Len()
	} else {
		block = 0
	}
	results := tensor.Of(values)
	return split.Sequence(append(steps, func() error {
		for row := range len(values) / inner {
			at, step := row%size, 0
			if block > 0 {
				at, step = (row/size*((size+block-1)/block)+at/block)*inner, 1
			}
			for i := row * inner; i < (row+1)*inner; i, at = i+1, at+step {
				values[i] = f(values[i], scales[at], zeros[at])
			}
		}
		tensor.Convert(c.Out[0], results)
		return nil
	})...)
}
