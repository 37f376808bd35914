package linear

import (
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

var linearOp = sharing(&graph.Op{
	Name: dialect.Linear, Inputs: rule.Between(2, 3), Outputs: rule.Exactly(1),
	Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		t, err := linearType(n, in, false)
		return []graph.Type{t}, err
	},
	Packs: packsWeights, Quantize: quantizeLinear, WrittenAs: []string{"MatMul", "Gemm"},
	Filter: func(*graph.Node) graph.Filter { return graph.Filter{Groups: 1} },
	Expand: func(b graph.Builder, n *graph.Node) ([]*graph.Value, error) {
		if n.Input(X).Type().Rank() == 2 {
			return []*graph.Value{b.Op("Gemm", n.Inputs()...)}, nil
		}
		y := b.Op("MatMul", n.Input(X), n.Input(W))
		if n.Input(Bias) != nil {
			y = b.Op("Add", y, n.Input(Bias))
		}
		return []*graph.Value{y}, nil
	},
}, prepareFloatLinear)

var floatLinear = sharing(&graph.Op{
	Name: dialect.FloatLinear, Inputs: rule.Between(2, Residual+1), Outputs: rule.Exactly(1), Attrs: epilogueAttrs(nil),
	Infer: lowered(linearType, false), Packs: packsWeights,
}, prepareFloatLinear)

var intLinear = sharing(&graph.Op{
	Name: dialect.IntLinear, Inputs: rule.Between(2, slots), Outputs: rule.Exactly(1),
	Attrs: tunable(epilogueAttrs(nil)), Infer: lowered(linearType, true), Packs: packsWeights,
}, prepareIntLinear)

func prepareIntLinear(n *graph.Node, cache *graph.Cache) (graph.Kernel, error) {
	pack := func(in []*tensor.Tensor, xZero uint8) binder { return packIntLinear(cache, in, xZero, tunedKernel(n)) }
	return product(n, integerProduct(n, len(n.Input(W).Uses()) > 1, pack), linearShape), nil
}

func packIntLinear(cache *graph.Cache, in []*tensor.Tensor, xZero uint8, choice kernelChoice) binder {
	return multiply(sharedPack(cache, in, xZero, choice, func() *gemm.Weights[uint8] {
		k, outputs := in[W].Shape()[0], in[W].Shape()[1]
		rows := make([]int8, outputs*k)
		vec.Transpose(rows, k, tensor.Data[int8](signed(in[W])), outputs, k, outputs)
		return gemm.PackInt8(rows, outputs, k, int8Options(in, outputs, xZero, choice))
	}))
}

func linearType(_ *graph.Node, in []graph.Operand, integer bool) (graph.Type, error) {
	y, err := productType(in[X].Type, in[W].Type)
	if err != nil {
		return y, err
	}
	return y, checkProduct(in, integer, in[W].Dim(1))
}

// productType returns x's type with the size that its last axis has after a product with the matrix w.
func productType(x, w graph.Type) (graph.Type, error) {
	if _, ok := graph.Unify(x.Dim(-1), w.Dim(0)); !ok || x.Rank() == 0 || !w.Unranked && w.Rank() != 2 {
		return graph.Type{}, fmt.Errorf("can't multiply %v by the matrix %v", x, w)
	}
	if !x.Unranked {
		x.Dims = append(slices.Clone(x.Dims[:x.Rank()-1]), w.Dim(1))
	}
	return x, nil
}

func linearShape(in []*tensor.Tensor) (sums tensor.Shape, depth int) {
	x, w := in[X].Shape(), in[W].Shape()
	return slices.Concat(x[:len(x)-1], w[1:]), w[0]
}

func prepareFloatLinear(n *graph.Node, cache *graph.Cache) (graph.Kernel, error) {
	if err := rule.Float32(n); err != nil {
		return nil, err
	}
	return product(n, packing(n, func(in []*tensor.Tensor) binder {
		return multiply(sharedPack(cache, in, 0, kernelChoice{}, func() *gemm.Weights[float32] {
			k, outputs := in[W].Shape()[0], in[W].Shape()[1]
			return gemm.PackFloat(matrix[float32](in[W], outputs), gemm.KN, outputs, k)
		}))
	}, W), linearShape), nil
}

func multiply[T uint8 | float32](w *gemm.Weights[T]) binder {
	return func(c *graph.Call, out *gemm.Output) graph.Step {
		x := c.In[X].Shape()
		return multiplyRows(c, matrix[T](c.In[X], x[len(x)-1]), x[:len(x)-1].Len(), w, out)
	}
}

func multiplyRows[T gemm.Element](
	c *graph.Call, a gemm.Matrix[T], rows int, w *gemm.Weights[T], out *gemm.Output,
) graph.Step {
	plan := w.Plan(rows, c.Workers())
	c.Work.Kernel = w.Name()
	return runTasks(c, plan.Tasks(), plan.ScratchBytes(), func(task int, scratch []byte) {
		plan.Run(task, a, w, out, scratch)
	})
}
