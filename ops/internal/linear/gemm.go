package linear

import (
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

var gemmOp = &graph.Op{
	Name: "Gemm", Since: 1, Inputs: rule.Between(2, 3), Outputs: rule.Exactly(1),
	Attrs: graph.Attrs{"alpha": float32(1), "beta": float32(1), "transA": 0, "transB": 0},
	Infer: inferGemm, Packs: packsFloatMatrix,
	Prepare: func(n *graph.Node) (graph.Kernel, error) {
		multiply, err := prepareMatMul(n.Input(1), gemm.Order(n.Int("transB") == 0))
		bind := map[tensor.DType]func(*graph.Call, *graph.Node, matMulKernel) graph.Step{
			tensor.Float32: bindGemm[float32], tensor.Float64: bindGemm[float64], tensor.Int32: bindGemm[int32],
			tensor.Int64: bindGemm[int64], tensor.Uint32: bindGemm[uint32], tensor.Uint64: bindGemm[uint64],
		}[n.Input(0).Type().DType]
		return func(c *graph.Call) (graph.Step, error) { return bind(c, n, multiply), nil }, err
	},
}

func inferGemm(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	if err := rule.SameDType(in...); err != nil {
		return nil, err
	}
	var sides [2]graph.Type
	for i, transposed := range []string{"transA", "transB"} {
		if !in[i].Unranked && in[i].Rank() != 2 {
			return nil, fmt.Errorf("input %d is %v, want a matrix", i, in[i].Type)
		}
		rows := min(1, max(n.Int(transposed), -n.Int(transposed)))
		sides[i] = graph.Type{DType: in[i].DType, Dims: []graph.Dim{in[i].Dim(rows), in[i].Dim(1 - rows)}}
	}
	t, err := matMulType(sides[0], sides[1])
	if err != nil {
		return nil, err
	}
	for back := 1; back <= in[2].Rank(); back++ {
		if _, ok := graph.Unify(in[2].Dim(-back), t.Dim(-back)); back > 2 || !ok && in[2].Dim(-back) != graph.Fixed(1) {
			return nil, fmt.Errorf("input C is %v, which does not broadcast to %v", in[2].Type, t)
		}
	}
	return []graph.Type{t}, nil
}

func bindGemm[T tensor.Number](c *graph.Call, n *graph.Node, multiply matMulKernel) graph.Step {
	a, y, cols := c.In[0], tensor.Data[T](c.Out[0]), c.Out[0].Shape()[1]
	var transpose, finish graph.Step
	if s := a.Shape(); n.Int("transA") != 0 {
		a = split.Tensor(c, a.DType(), s[1], s[0])
		transpose = transposeEach(c, tensor.Data[T](a), tensor.Data[T](c.In[0]), s[0], s[1])
	}
	alpha, beta := float64(n.Float("alpha")), float64(n.Float("beta"))
	addend, shape := []T{0}, tensor.Shape{1, 1}
	if t := c.In[2]; t != nil && beta != 0 {
		addend = tensor.Data[T](t)
		copy(shape[2-t.Rank():], t.Shape())
	}
	down, across := min(1, shape[0]-1)*shape[1], min(1, shape[1]-1)
	if c.In[2] != nil || alpha != 1 {
		finish = split.Range(c, len(y)/cols, cols, func(start, end, _ int) {
			for i := start; i < end; i++ {
				row, from := y[i*cols:][:cols], addend[i*down:]
				for j, v := range row {
					if alpha == 1 && beta == 1 { // exact for integers of any size
						row[j] += from[j*across]
					} else {
						row[j] = T(alpha*float64(v) + beta*float64(from[j*across]))
					}
				}
			}
		})
	}
	return split.Sequence(transpose, multiply(c, a, c.In[1]), finish)
}
