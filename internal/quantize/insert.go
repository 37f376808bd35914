package quantize

import (
	"context"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/plan"
	"github.com/qcompile/qcompile/tensor"
)

// Build returns the quantized graph that c describes.
func (j *Job) Build(ctx context.Context, c Choice) (*graph.Graph, error) {
	g, env := j.graph.Clone(), j.Env
	return g, passes.Pipeline{j.insertion(j.connect(c))}.Run(ctx, g, &env)
}

// insertion returns the pass that rewrites a fresh clone of the job's graph. It quantizes edges, not values:
//
//	Node(x, w, b)  to  Node(DQ(Q(x)), DQ(int8 w), DQ(int32 b))
//
// so a node that stays in float still reads the exact x, and a result that only such nodes read is never rounded.
func (j *Job) insertion(c Choice) passes.Pass {
	run := func(ctx context.Context, g *graph.Graph, _ *passes.Env) error {
		in := &inserter{
			Job: j, choice: c, ctx: ctx, groups: map[*matrix]int{},
			pairs: map[string]pair{}, rows: map[rowsKey]*graph.Value{}, stored: map[*rounded]stored{},
		}
		sites := j.locate(g)
		for _, n := range slices.Collect(g.Walk()) {
			if s := sites[n]; s != nil {
				if err := in.site(n, s); err != nil {
					return err
				}
			}
		}
		return nil
	}
	return passes.Pass{Name: "insert-qdq", Doc: "Put quantize and dequantize nodes where the plan says.", Run: run}
}

// An inserter reads the job's graph, which stays as it is, and edits the clone.
type inserter struct {
	*Job
	choice Choice
	ctx    context.Context
	pairs  map[string]pair // by the key of the range
	rows   map[rowsKey]*graph.Value
	stored map[*rounded]stored
	groups map[*matrix]int
}

// A pair is a QuantizeLinear and its DequantizeLinear, which all the 8-bit readers of a value share.
type pair struct {
	params
	result *graph.Value
}

type rowsKey struct {
	key  string
	axis int
}

// site rewrites n, the clone of s's node.
func (in *inserter) site(n *graph.Node, s *site) error {
	b, d := graph.Before(n), in.choice[in.index[s.node]]
	scales := map[int]float32{} // of the static inputs
	for _, i := range in.quantizedInputs(s, d.precision) {
		if _, carried := s.Carried[i]; d.precision == plan.Dynamic && !carried {
			n.SetInput(i, in.perRow(b, n.Input(i), s, i))
		} else if p, ok := in.pair(b, n.Input(i), s, i); ok {
			n.SetInput(i, p.result)
			scales[i] = p.scale
		}
	}
	if d.precision == plan.Float {
		return nil
	}
	for i, w := range s.Weights {
		r, err := in.round(in.ctx, s.matrices[i], in.group(s.matrices[i]))
		if err != nil {
			return err
		}
		if w.Operand < 0 {
			in.lookUp(b, n, s.matrices[i], r)
			continue
		}
		n.SetInput(w.Input, in.weights(b, s.matrices[i], r))
		in.bias(b, n, w, r, scales[w.Operand])
	}
	return b.Err()
}

func (in *inserter) quantizedInputs(s *site, p plan.Precision) []int {
	switch {
	case !p.Integer():
		return nil
	case s.Role == graph.Clamp && in.absorbs(s):
		return nil
	case s.cheap() && in.Target.InputsOnly:
		if i := in.residual(in.choice, s); i >= 0 {
			return []int{i}
		}
	}
	return s.Inputs
}

// pair returns the pair for v, the clone of an input of s. There is none for state that was never calibrated.
func (in *inserter) pair(b graph.Builder, v *graph.Value, s *site, input int) (pair, bool) {
	if scale, ok := explicit(v); ok {
		return pair{params{scale: scale}, v}, true
	}
	if p, ok := in.pairs[s.key(input)]; ok {
		return p, true
	}
	p, err := in.params(s, input)
	if err != nil {
		return pair{}, false
	}
	_, carried := s.Carried[input]
	beside := v.Graph() == b.Graph() && !carried
	if beside {
		b = graph.After(v)
	}
	scale, zeroPoint := b.Float(p.scale), b.Const(tensor.Scalar(p.zeroPoint))
	if in.Target.Symmetric {
		zeroPoint = b.Const(tensor.Scalar[int8](0))
	}
	scale.SetName(v.Name() + "_scale")
	zeroPoint.SetName(v.Name() + "_zero_point")
	q := named(b, v.Name()+"_q", "QuantizeLinear", v, scale, zeroPoint)
	for _, u := range slices.Clone(v.Uses()) {
		if beside && shapeOnly(u) { // it must not be what keeps the float value alive
			u.Set(q)
		}
	}
	in.pairs[s.key(input)] = pair{p, named(b, v.Name()+"_dq", "DequantizeLinear", q, scale, zeroPoint)}
	return in.pairs[s.key(input)], true
}

// named adds a node, and gives it and its result a name that no later pass will mistake for a layer's.
func named(b graph.Builder, name, op string, inputs ...*graph.Value) *graph.Value {
	v := b.Named(name).Op(op, inputs...)
	v.SetName(name)
	return v
}

// perRow returns v, the clone of an input of s, rounded with a range for each row.
func (in *inserter) perRow(b graph.Builder, v *graph.Value, s *site, input int) *graph.Value {
	key := rowsKey{s.key(input), s.ChannelAxis}
	if in.rows[key] == nil {
		q := b.Named(v.Name()+"_q").With(graph.Attrs{"axis": s.ChannelAxis}).Node("qcompile.QuantizeRows", 2, v)
		in.rows[key] = named(b, v.Name()+"_dq", "qcompile.DequantizeRows", q.Outputs()...)
	}
	return in.rows[key]
}
