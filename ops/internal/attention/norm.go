package attention

import (
	"cmp"
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// normBlock is how many elements are normalized before they are quantized: a part of the first-level cache.
const normBlock = 2048

var normQuantizeOp = &graph.Op{
	Name: dialect.NormQuantize, Inputs: rule.Between(2, 5), Outputs: rule.Between(2, 3),
	Attrs: graph.Attrs{"epsilon": float32(0), "centered": 1},
	Infer: func(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		x, rows, err := in[0], in[1:4], rule.SameDType(in[:4]...)
		if in[4].Present() {
			rows, err = in[1:3], cmp.Or(err, checkGrid(in[3], in[4], x.Dim(-1)))
		}
		types, rowErr := quantizedRows(x, rows)
		return append(types, x.Type), cmp.Or(rowErr, err)
	},
	Prepare: func(n *graph.Node) (graph.Kernel, error) {
		return func(c *graph.Call) (graph.Step, error) { return normQuantize(n, c), nil }, nil
	},
}

var mulQuantizeOp = &graph.Op{
	Name: dialect.MulQuantize, Inputs: rule.Exactly(2), Outputs: rule.Exactly(2),
	Attrs: graph.Attrs{"zero_point": int(quant.RowZeroPoint)},
	Infer: func(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		types, err := quantizedRows(in[0], in[1:])
		return types, cmp.Or(err, rule.SameDType(in...))
	},
	Prepare: func(n *graph.Node) (graph.Kernel, error) {
		return func(c *graph.Call) (graph.Step, error) {
			return eachBlock(c, c.In[1].Len(), 2, byRow(c, c.In[1], uint8(n.Int("zero_point")), c.In[1].Len())), nil
		}, nil
	},
}

// quantizedRows returns the types of the codes and the scales of x, and checks the operands that each row meets.
func quantizedRows(x graph.Operand, rows []graph.Operand) ([]graph.Type, error) {
	rowEnd := len(x.Dims) - 1
	if rowEnd < 0 {
		return nil, fmt.Errorf("the input is %v, want rows", x.Type)
	}
	for _, row := range rows {
		if _, ok := graph.Unify(graph.Product(row.Dims...), x.Dim(-1)); row.Present() && !ok {
			return nil, fmt.Errorf("%v is not one row of %v", row.Type, x.Type)
		}
	}
	scales := graph.Type{DType: tensor.Float32, Dims: append(x.Dims[:rowEnd:rowEnd], graph.Fixed(1))}
	return []graph.Type{x.As(tensor.Uint8), scales}, rule.DType("the input", x, tensor.Float32)
}

// eachBlock returns the step that visits a few rows of c's first input at a time, from the first of them, with as much
// spare room. cost is the work on each element.
func eachBlock(c *graph.Call, width, cost int, visit func(first int, block, spare []float32)) graph.Step {
	if width == 0 {
		return nil
	}
	x, height := floatsOf(c.In[0]), max(1, normBlock/width)
	scratch := split.PerWorker[float32](c, height*width)
	return split.Range(c, len(x)/width, cost*width, func(start, end, worker int) {
		for row := start; row < end; row += height {
			block := x[row*width : min(row+height, end)*width]
			visit(row, block, scratch[worker][:len(block)])
		}
	})
}

func floatsOf(t *tensor.Tensor) []float32 {
	if t == nil {
		return nil
	}
	return tensor.Data[float32](t)
}

func normQuantize(n *graph.Node, c *graph.Call) graph.Step {
	gamma, beta, y := floatsOf(c.In[1]), floatsOf(c.In[2]), floatsOf(c.Out[dialect.NormFloats])
	width, epsilon, centered := len(gamma), n.Float("epsilon"), n.Int("centered") != 0
	quantize := byRow(c, c.In[3], quant.RowZeroPoint, width)
	if zero := c.In[4]; zero != nil {
		quantize = byScales(c, c.In[3], zero, width)
	}
	return eachBlock(c, width, 3, func(first int, src, spare []float32) {
		dst := spare
		if y != nil {
			dst = y[first*width:][:len(src)]
		}
		if centered {
			vec.LayerNorm(dst, src, gamma, beta, epsilon)
		} else {
			vec.RMSNorm(dst, src, gamma, epsilon)
		}
		quantize(first, dst, spare)
	})
}

// A rowQuantizer quantizes a block of rows from the first. It may overwrite spare.
type rowQuantizer func(first int, block, spare []float32)

// byScales returns the quantizer with one given scale, or one for each column.
func byScales(c *graph.Call, given, zero *tensor.Tensor, width int) rowQuantizer {
	scales, codes := floatsOf(given), c.Out[dialect.NormCodes].Bytes()
	return func(first int, block, _ []float32) {
		scale := vec.Scalar(scales[0])
		if len(scales) > 1 {
			scale = vec.Row(scales)
		}
		vec.Quantize(codes[first*width:][:len(block)], block, scale, zero.Bytes()[0])
	}
}

// byRow returns the quantizer that finds each row's scale, after any factors.
func byRow(c *graph.Call, byColumn *tensor.Tensor, zero uint8, width int) rowQuantizer {
	factors := floatsOf(byColumn)
	codes, scales := c.Out[dialect.NormCodes].Bytes(), floatsOf(c.Out[dialect.NormRowScales])
	return func(first int, block, spare []float32) {
		if factors != nil {
			vec.Binary(vec.Mul, spare, vec.Full(block), vec.Row(factors))
			block = spare
		}
		for r := range len(block) / width {
			scales[first+r] = vec.QuantizeDynamic(codes[(first+r)*width:][:width], block[r*width:][:width], zero)
		}
	}
}
