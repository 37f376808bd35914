package integer

import (
	"cmp"
	"fmt"
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/broadcast"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

// A pair is two operands as uint8, with their mappings.
type pair struct {
	a, b   *tensor.Tensor
	ma, mb mapping
	ready  graph.Step
}

func pairOf(c *graph.Call) *pair {
	p := &pair{ma: mappingOf(c.In[0].DType(), c.In[1], c.In[2]), mb: mappingOf(c.In[3].DType(), c.In[4], c.In[5])}
	var flipA, flipB graph.Step
	p.a, flipA = split.Unsigned(c, c.In[0])
	p.b, flipB = split.Unsigned(c, c.In[3])
	p.ready = split.Sequence(p.ma.resolve, p.mb.resolve, flipA, flipB)
	return p
}

func (p *pair) productScale() float32 { return *p.ma.scale * *p.mb.scale }

var mulOp = &graph.Op{
	Name: dialect.MulCodes, Inputs: rule.Between(2, 6), Outputs: rule.Between(1, 3),
	Infer: func(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		t, err := checkOperands(in)
		return []graph.Type{t.As(tensor.Int32), scalar, scalar}, err
	},
	Prepare: always(func(c *graph.Call) (graph.Step, error) {
		p := pairOf(c)
		var multiply graph.Step
		if c.Out[0].Len() > 0 {
			multiply = broadcast.Pair(c, c.Out[0], p.a, p.b, func(dst []int32, a, b vec.Operand[uint8]) {
				vec.MulToInt32(dst, a, b, p.ma.unsignedZero(), p.mb.unsignedZero())
			})
		}
		return split.Sequence(p.ready, multiply, func() error {
			reach := float32(float64(p.productScale()) * math.MaxInt32)
			setScalars(c.Out[1:], -reach, reach)
			return nil
		}), nil
	}),
	Expand: expandMul,
}

// A combiner fills a part of an integer operator's result, which has the scale ys.
type combiner func(dst []uint8, a, b vec.Operand[uint8], p *pair, ys float32, out vec.Output)

// combining defines an operator from two 8-bit operands to a third range.
func combining(name string, combine combiner) *graph.Op {
	return &graph.Op{
		Name: name, Inputs: rule.Between(2, 8), Outputs: rule.Exactly(1), Pointwise: true,
		Attrs: graph.Attrs{"to": toInt8["to"], "min": 0, "max": 255},
		Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
			t, err := checkOperands(in)
			d, typeErr := resultType(n, in[7])
			return []graph.Type{t.As(d)}, cmp.Or(err, typeErr, checkRange("the result's range", d, in[6], in[7], false))
		},
		Prepare: func(n *graph.Node) (graph.Kernel, error) {
			lo, hi := uint8(n.Int("min")), uint8(n.Int("max"))
			return func(c *graph.Call) (graph.Step, error) {
				p, to := pairOf(c), mappingOf(c.Out[0].DType(), c.In[6], c.In[7])
				codes, err := tensor.FromBytes(tensor.Uint8, c.Out[0].Shape(), c.Out[0].Bytes())
				if err != nil {
					return nil, err
				}
				step := broadcast.Pair(c, codes, p.a, p.b, func(dst []uint8, a, b vec.Operand[uint8]) {
					combine(dst, a, b, p, *to.scale, to.output(lo, hi))
					to.restore(dst)
				})
				return split.Sequence(p.ready, to.resolve, step), nil
			}, nil
		},
	}
}

func intSum(name string, sign float32) *graph.Op {
	return combining(name, func(dst []uint8, a, b vec.Operand[uint8], p *pair, ys float32, out vec.Output) {
		vec.AddUint8(dst, a, b, p.ma.unsignedZero(), p.mb.unsignedZero(), *p.ma.scale/ys, sign**p.mb.scale/ys, out)
	})
}

var intMul = func() *graph.Op {
	op := combining(dialect.IntMul, func(dst []uint8, a, b vec.Operand[uint8], p *pair, ys float32, out vec.Output) {
		vec.MulToUint8(dst, a, b, p.ma.unsignedZero(), p.mb.unsignedZero(), p.productScale()/ys, out)
	})
	toBytes := *op
	op.Infer = func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		if in[6].Present() || in[7].Present() {
			return toBytes.Infer(n, in)
		}
		t, err := checkOperands(in)
		return []graph.Type{t.As(tensor.Float32)}, err
	}
	op.Prepare = func(n *graph.Node) (graph.Kernel, error) {
		if n.Input(6) != nil {
			return toBytes.Prepare(n)
		}
		return mulToFloat, nil
	}
	return op
}()

func mulToFloat(c *graph.Call) (graph.Step, error) {
	p := pairOf(c)
	return split.Sequence(p.ready, broadcast.Pair(c, c.Out[0], p.a, p.b, func(dst []float32, a, b vec.Operand[uint8]) {
		vec.MulToFloat32(dst, a, b, p.ma.unsignedZero(), p.mb.unsignedZero(), p.productScale())
	})), nil
}

// eachByte returns the kernel that applies f to parts of its one input.
func eachByte(f func(dst, src []uint8)) graph.Kernel {
	return func(c *graph.Call) (graph.Step, error) {
		dst, src := c.Out[0].Bytes(), c.In[0].Bytes()
		return split.Range(c, len(dst), 1, func(start, end, _ int) { f(dst[start:end], src[start:end]) }), nil
	}
}

var tableOp = &graph.Op{
	Name: dialect.Table, Inputs: rule.Exactly(1), Outputs: rule.Exactly(1), Pointwise: true,
	Attrs: graph.Attrs{"table": (*tensor.Tensor)(nil)}, Required: []string{"table"},
	Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		if t := n.Tensor("table"); t.DType() != tensor.Uint8 || t.Len() != 256 {
			return nil, fmt.Errorf("the table is %v, want uint8[256]", t)
		}
		return []graph.Type{in[0].Type}, rule.DType("the data", in[0], tensor.Uint8)
	},
	Prepare: func(n *graph.Node) (graph.Kernel, error) {
		table := (*[256]uint8)(n.Tensor("table").Bytes())
		return eachByte(func(dst, src []uint8) { vec.Lookup(dst, src, table) }), nil
	},
}

var flipSign = &graph.Op{
	Name: dialect.FlipSign, Inputs: rule.Exactly(1), Outputs: rule.Exactly(1), Pointwise: true,
	Infer: func(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		d := tensor.Uint8
		if in[0].DType == d {
			d = tensor.Int8
		}
		return []graph.Type{in[0].As(d)}, rule.DType("the data", in[0], bytes...)
	},
	Prepare: always(eachByte(vec.FlipSign[uint8, uint8])),
}
