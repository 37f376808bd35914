package quantize

import (
	"context"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/parallel"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/plan"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// A Builder makes the graphs that choices describe. It rounds each matrix once, however many graphs it makes.
type Builder struct {
	Planner
	profile *Profile
	pool    *parallel.Pool
	rounded map[roundingKey]*rounded
}

// NewBuilder returns a builder that fits weights to a profile, on so many threads.
func NewBuilder(p Planner, profile *Profile, threads int) *Builder {
	return &Builder{p, profile, parallel.New(threads), map[roundingKey]*rounded{}}
}

// Build returns the quantized graph that c describes.
func (b *Builder) Build(ctx context.Context, c Choice, env passes.Env) (*graph.Graph, error) {
	return b.build(ctx, b.connect(c), env)
}

// build takes c as it stands, connected or not.
func (b *Builder) build(ctx context.Context, c Choice, env passes.Env) (*graph.Graph, error) {
	g := b.graph.Clone()
	return g, passes.Pipeline{b.insertion(c)}.Run(ctx, g, &env)
}

// insertion returns the pass that rewrites a fresh clone of the network's graph. It quantizes edges, not values:
//
//	Node(x, w, b)  to  Node(DQ(Q(x)), DQ(int8 w), DQ(int32 b))
//
// so a node that stays in float still reads the exact x, and a result that only such nodes read is never rounded.
func (b *Builder) insertion(c Choice) passes.Pass {
	run := func(ctx context.Context, g *graph.Graph, _ *passes.Env) error {
		in := &inserter{
			Builder: b, choice: c, ctx: ctx, groups: map[*matrix]int{},
			pairs: map[string]pair{}, rows: map[rowsKey]*graph.Value{}, stored: map[*rounded]quant.Tensor{},
		}
		sites := b.locate(g)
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

// An inserter reads the network's graph, which stays as it is, and edits the clone.
type inserter struct {
	*Builder
	choice Choice
	ctx    context.Context
	pairs  map[string]pair // by the key of the range
	rows   map[rowsKey]*graph.Value
	stored map[*rounded]quant.Tensor
	groups map[*matrix]int
}

// A pair is a Q node and its DQ node, which all the 8-bit readers of a value share.
type pair struct {
	quant.Params
	result *graph.Value
}

type rowsKey struct {
	key  string
	axis int
	sign quant.Sign
}

// site rewrites n, the clone of s's node.
func (in *inserter) site(n *graph.Node, s *site) error {
	b, d := graph.Before(n), in.choice[in.index[s.node]]
	scales := map[int]float32{} // of the static inputs
	for _, i := range in.quantizedInputs(s, d.Candidate) {
		if _, carried := s.Carried[i]; !d.Calibrated() && !carried {
			n.SetInput(i, in.perRow(b, n.Input(i), s, i))
		} else if p, ok := in.pair(b, n.Input(i), s, i); ok {
			n.SetInput(i, p.result)
			scales[i] = p.Scale
		}
	}
	switch {
	case !d.QuantizesWeights():
		return nil
	case d.InBlocks():
		return in.layerInBlocks(b, n, s)
	case s.tiedTo != nil && in.choice[in.index[s.tiedTo.node]].InBlocks():
		return in.lookUpTied(b, n, s.tiedTo)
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

func (in *inserter) quantizedInputs(s *site, c *plan.Candidate) []int {
	switch {
	case !c.Integer():
		return nil
	case s.Role == graph.Clamp && in.absorbs(s):
		return nil
	case s.cheap() && in.target.InputsOnly:
		if i := in.residual(in.choice, s); i >= 0 {
			return []int{i}
		}
	}
	return s.Inputs
}

// pair returns the pair for v, the clone of an input of s. There is none for state that was never calibrated.
func (in *inserter) pair(b graph.Builder, v *graph.Value, s *site, input int) (pair, bool) {
	if scale, ok := explicit(v); ok {
		return pair{quant.Params{Scale: scale}, v}, true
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
	scheme := p.Scheme()
	if in.target.Symmetric {
		scheme.Type, scheme.ZeroPoint = tensor.Int8, b.Const(tensor.Scalar[int8](0))
	}
	scheme.Scale.SetName(v.Name() + "_scale")
	scheme.ZeroPoint.SetName(v.Name() + "_zero_point")
	q := named(v.Name()+"_q", scheme.Quantize(b, v).Codes)
	for _, u := range slices.Clone(v.Uses()) {
		if beside && !u.ReadsElements() { // it must not be what keeps the float value alive
			u.Set(q)
		}
	}
	in.pairs[s.key(input)] = pair{p, named(v.Name()+"_dq", scheme.Dequantize(b, q))}
	return in.pairs[s.key(input)], true
}

// named gives a new value and its node a name that no later pass will mistake for a layer's.
func named(name string, v *graph.Value) *graph.Value {
	if n := v.Producer(); n != nil { // there is none once the builder has failed
		n.SetName(name)
	}
	v.SetName(name)
	return v
}

// perRow returns v, the clone of an input of s, rounded with a range for each row.
func (in *inserter) perRow(b graph.Builder, v *graph.Value, s *site, input int) *graph.Value {
	key := rowsKey{s.key(input), s.ChannelAxis, s.sign}
	if in.rows[key] == nil {
		codes := s.rowScheme().Quantize(b.Named(v.Name()+"_q"), v)
		in.rows[key] = named(v.Name()+"_dq", codes.Real(b))
	}
	return in.rows[key]
}
