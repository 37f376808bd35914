package contrib

import (
	"errors"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/window"
	"github.com/qcompile/qcompile/ops/internal/rule"
)

func geluOps() []*graph.Op {
	gelu := func(name string, inputs graph.Arity, approximate string) *graph.Op {
		return define(graph.Op{Name: microsoft + name, Inputs: inputs}, func(e *expansion) []*graph.Value {
			x := e.in[0]
			for _, bias := range e.in[1:] {
				x = e.plus(x, bias)
			}
			return one(e.With(graph.Attrs{"approximate": approximate}).Op("Gelu", x))
		})
	}
	return []*graph.Op{
		gelu("Gelu", rule.Exactly(1), "none"),
		gelu("BiasGelu", rule.Exactly(2), "none"),
		gelu("FastGelu", rule.Between(1, 2), "tanh"),
		define(graph.Op{
			Name: microsoft + "QuickGelu", Inputs: rule.Exactly(1), Attrs: graph.Attrs{"alpha": float32(1.702)},
		}, func(e *expansion) []*graph.Value {
			x := e.in[0]
			return one(e.Op("Mul", x, e.Op("Sigmoid", e.times(x, e.n.Float("alpha")))))
		}),
	}
}

func (e *expansion) times(x *graph.Value, factor float32) *graph.Value {
	if factor == 1 {
		return x
	}
	return e.Op("Mul", x, number(x, float64(factor)))
}

func fusedOps() []*graph.Op {
	return []*graph.Op{
		define(graph.Op{
			Name: microsoft + "FusedMatMul", Inputs: rule.Exactly(2),
			Attrs: graph.Attrs{"alpha": float32(1), "transA": 0, "transB": 0, "transBatchA": 0, "transBatchB": 0},
		}, func(e *expansion) []*graph.Value {
			product := e.Op("MatMul", e.oriented(e.in[0], "A"), e.oriented(e.in[1], "B"))
			return one(e.times(product, e.n.Float("alpha")))
		}),
		define(graph.Op{
			Name: microsoft + "FusedConv", Inputs: rule.Between(2, 4),
			Attrs: window.Attrs(graph.Attrs{"group": 1, "activation": "", "activation_params": []float32(nil)}),
		}, func(e *expansion) []*graph.Value {
			attrs := e.attrs("auto_pad", "dilations", "group", "kernel_shape", "pads", "strides")
			sum := e.plus(e.With(attrs).Op("Conv", e.in[:3]...), e.in[3])
			return e.activate(sum, e.n.Floats("activation_params"))
		}),
		define(graph.Op{
			Name: microsoft + "FusedGemm", Inputs: rule.Between(2, 3),
			Attrs: graph.Attrs{
				"alpha": float32(1), "beta": float32(1), "transA": 0, "transB": 0, "activation": "",
				"activation_alpha": float32(0), "activation_beta": float32(0), "activation_gamma": float32(0),
			},
		}, func(e *expansion) []*graph.Value {
			var parameters []float32
			for _, name := range activations[e.n.Text("activation")] {
				if e.n.Has("activation_" + name) {
					parameters = append(parameters, e.n.Float("activation_"+name))
				}
			}
			return e.activate(e.With(e.attrs("alpha", "beta", "transA", "transB")).Op("Gemm", e.in...), parameters)
		}),
	}
}

// oriented returns operand A or B of a FusedMatMul with its matrices in the last two axes, the right way round.
func (e *expansion) oriented(x *graph.Value, which string) *graph.Value {
	rank, batch, matrix := x.Type().Rank(), e.n.Int("transBatch"+which) != 0, e.n.Int("trans"+which) != 0
	if rank < 0 && (batch || matrix) {
		e.refuse("%w", rule.ErrUnranked)
	}
	if rank < 2 {
		return x
	}
	perm := make([]int, rank)
	for i := range perm {
		perm[i] = i
	}
	if batch { // the rows come before the batch axes
		copy(perm, perm[1:rank-1])
		perm[rank-2] = 0
	}
	if matrix {
		perm[rank-2], perm[rank-1] = perm[rank-1], perm[rank-2]
	}
	return e.Transpose(x, perm...)
}

// activations has the operators that may follow a fused layer, and the names of their parameters.
var activations = map[string][]string{
	"Relu": nil, "Sigmoid": nil, "Softplus": nil, "Softsign": nil, "Tanh": nil, "HardSwish": nil,
	"Elu": {"alpha"}, "LeakyRelu": {"alpha"}, "ThresholdedRelu": {"alpha"},
	"HardSigmoid": {"alpha", "beta"}, "Selu": {"alpha", "gamma"}, "Clip": {"min", "max"},
}

// activate applies the operator that the attribute activation names.
func (e *expansion) activate(x *graph.Value, parameters []float32) []*graph.Value {
	op := e.n.Text("activation")
	names, known := activations[op]
	switch {
	case op == "":
		return one(x)
	case !known:
		return e.refuse("activation %q: %w", op, errors.ErrUnsupported)
	case len(parameters) < len(names):
		return e.refuse("activation %q has %d parameters, want %d", op, len(parameters), len(names))
	case op == "Clip":
		return one(e.Op(op, x, number(x, float64(parameters[0])), number(x, float64(parameters[1]))))
	}
	attrs := graph.Attrs{}
	for i, name := range names {
		attrs[name] = parameters[i]
	}
	return one(e.With(attrs).Op(op, x))
}
