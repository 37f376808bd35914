package fold

import (
	"context"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/runtime"
)

// Constants evaluates what depends only on constants and fixed shapes. It leaves DQ nodes alone, since that is
// how a model says that a weight is stored in 8 bits.
var Constants = constants("fold-constants", func(n *graph.Node) bool { return !n.Is(quant.DequantizeOp) })

// AllConstants is [Constants] without the exception.
var AllConstants = constants("fold-all-constants", func(*graph.Node) bool { return true })

func constants(name string, eligible func(*graph.Node) bool) passes.Pass {
	const doc = "Evaluate nodes whose inputs are known, and inline branches whose condition is."
	return passes.Pass{Name: name, Doc: doc, Run: func(ctx context.Context, g *graph.Graph, env *passes.Env) error {
		f := &folder{
			eligible: eligible, tables: map[*graph.Value]table{},
			budget: budget{room: env.Limits.WithDefaults().FoldBytes, spent: map[*graph.Value]bool{}},
		}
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
	budget   budget
	tables   map[*graph.Value]table
}

var errTable = passes.Decline("its result would take more room in the file than the constants that it is made from")

func (f *folder) fold(m *passes.Match) (*graph.Value, error) {
	n, op := m.Root, m.Root.Op()
	if len(n.Bodies()) > 0 || !f.eligible(n) || op.Random || op.Prepare == nil && !op.View {
		return nil, nil
	}
	if _, held := f.tables[n.Output(0)]; held {
		return nil, errTable
	}
	inputs, known := f.inputs(n)
	if !known {
		return nil, nil
	}
	limits := m.Env.Limits.WithDefaults()
	limits.TensorBytes = min(limits.TensorBytes, f.budget.largest(inputs))
	results, err := evaluate(m.Context(), n, inputs, limits)
	if err != nil { // the node may be in a branch that no run takes; if not, the run will report it
		return nil, passes.Decline("%w", err)
	}
	if err := f.budget.charge(n, inputs, results); err != nil {
		return nil, err
	}
	if m.Env.ForFile && f.holdBack(n, results) {
		return nil, errTable
	}
	replaceAll(m, results)
	return nil, nil
}

// inputs returns a constant for each input of n that is not omitted, if all are constants or tables.
func (f *folder) inputs(n *graph.Node) ([]*graph.Value, bool) {
	inputs := n.Inputs()
	for i, v := range inputs {
		if t, held := f.tables[v]; held {
			inputs[i] = t.constant
		} else if v != nil && v.Const() == nil {
			return nil, false
		}
	}
	return inputs, true
}

// evaluate returns, as constants, what a node without bodies makes of the given constants.
func evaluate(ctx context.Context, n *graph.Node, inputs []*graph.Value, limits graph.Limits) ([]*graph.Value, error) {
	if shape, ok := n.Output(0).Type().Shape(); ok && n.Op().View {
		return []*graph.Value{graph.Constant("", inputs[0].Const().Reshape(shape...))}, nil
	}
	// The new graph has constants of its own, or the inputs would count it among their uses.
	operands := make([]*graph.Value, len(inputs))
	for i, v := range inputs {
		if v != nil {
			operands[i] = graph.Constant("", v.Const())
		}
	}
	g := graph.New(n.Graph().Ops())
	b := g.Append()
	g.Return(b.Like(n, operands...).Outputs()...)
	if err := b.Err(); err != nil {
		return nil, err
	}
	tensors, err := runtime.Evaluate(ctx, g, runtime.Options{Limits: limits})
	results := make([]*graph.Value, len(tensors))
	for i, t := range tensors {
		results[i] = graph.Constant("", t)
	}
	return results, err
}
