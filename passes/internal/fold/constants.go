package fold

import (
	"context"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

// Constants evaluates what depends only on constants and fixed shapes. It leaves DQ nodes alone, since that is
// how a model says that a weight is stored in 8 bits.
var Constants = constants("fold-constants", func(n *graph.Node) bool { return !n.Is(quant.DequantizeOp) })

// AllConstants is [Constants] without the exception.
var AllConstants = constants("fold-all-constants", func(*graph.Node) bool { return true })

func constants(name string, eligible func(*graph.Node) bool) passes.Pass {
	const doc = "Evaluate nodes whose inputs are known, and inline branches whose condition is."
	return passes.Pass{Name: name, Doc: doc, Run: func(ctx context.Context, g *graph.Graph, env *passes.Env) error {
		f := folder{eligible, &budget{room: env.Limits.WithDefaults().FoldBytes, spent: map[*graph.Value]bool{}}}
		knownInputs := passes.Rule{Name: "evaluate", Match: "*(...)", Rewrite: f.fold}
		return passes.Rewrite(name, doc, knownShape, knownBranch, knownInputs).Run(ctx, g, env)
	}}
}

var knownShape = passes.Rule{
	Name:  "known-shape",
	Match: "*(...)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		y := m.Root.Output(0)
		if y.Operand().Known() == nil || len(m.Root.Outputs()) > 1 {
			return nil, nil
		}
		t := m.Proven(y).Known()
		if t == nil {
			return nil, passes.Decline("its value is known only if sizes that share a symbol agree")
		}
		return m.Const(t), nil
	},
}

var knownBranch = passes.Rule{
	Name:  "known-branch",
	Match: "If(#condition)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		if m.Data("condition").Len() != 1 { // in a nested graph, that is left for a run to report
			return nil, passes.Decline("the condition is %v, not one element", m.Data("condition"))
		}
		branch := "else_branch"
		if m.Data("condition").Ints()[0] != 0 {
			branch = "then_branch"
		}
		replaceAll(m, m.Inline(m.Root.Body(branch)))
		return nil, nil
	},
}

type folder struct {
	eligible func(*graph.Node) bool
	*budget
}

func (f folder) fold(m *passes.Match) (*graph.Value, error) {
	n := m.Root
	if len(n.Bodies()) > 0 || !f.eligible(n) || n.Op().Random || n.Op().Prepare == nil && !n.Op().View ||
		slices.ContainsFunc(n.Inputs(), func(v *graph.Value) bool { return v != nil && v.Const() == nil }) {
		return nil, nil
	}
	limits := m.Env.Limits.WithDefaults()
	limits.TensorBytes = min(limits.TensorBytes, f.largest(n))
	results, err := evaluate(m.Context(), n, limits)
	if err != nil { // the node may be in a branch that no run takes; if not, the run will report it
		return nil, passes.Decline("%w", err)
	}
	values := make([]*graph.Value, len(results))
	for i, t := range results {
		values[i] = m.Const(t)
	}
	if err := f.charge(n, values); err != nil {
		return nil, err
	}
	replaceAll(m, values)
	return nil, nil
}

// evaluate returns the outputs of a node without bodies whose inputs are all constants.
func evaluate(ctx context.Context, n *graph.Node, limits graph.Limits) ([]*tensor.Tensor, error) {
	if shape, ok := n.Output(0).Type().Shape(); ok && n.Op().View {
		return []*tensor.Tensor{n.Input(0).Const().Reshape(shape...)}, nil
	}
	inputs := n.Inputs()
	for i, v := range inputs {
		if v != nil {
			inputs[i] = graph.Constant("", v.Const())
		}
	}
	g := graph.New(n.Graph().Ops())
	b := g.Append()
	g.Return(b.Like(n, inputs...).Outputs()...)
	if err := b.Err(); err != nil {
		return nil, err
	}
	return runtime.Evaluate(ctx, g, runtime.Options{Limits: limits})
}
