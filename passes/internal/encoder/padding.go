package encoder

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/tensor"
)

// RemovePadding packs the real tokens of a batch into one sequence, runs an encoder on that, and attends within each
// sequence's part of it. It applies where no padded position can reach an output, which is where all that reads the
// encoder takes first tokens, or multiplies by weights for each token. A token is left out only if its mask is
// [dialect.AbsorbingMask].
var RemovePadding = unpadding("remove-padding", "Run encoders on real tokens only, where no result changes.", false)

// ZeroPadding is [RemovePadding] for models that have an output for each token, and replaces it on request. Unlike any
// other pass it changes results: it leaves out all [dialect.PaddingMask], whose rows come back as zeros.
var ZeroPadding = unpadding("zero-padding", "Run encoders on real tokens only, and return zeros for padding.", true)

func unpadding(name, doc string, zeroOutputs bool) passes.Pass {
	return passes.Pass{Name: name, Doc: doc, Run: func(_ context.Context, g *graph.Graph, env *passes.Env) error {
		tried := map[*graph.Value]bool{nil: true}
		for _, n := range slices.Collect(g.Nodes()) {
			if !n.Is(dialect.Attention) || n.Graph() == nil || tried[n.Input(dialect.AttentionMask)] {
				continue
			}
			tried[n.Input(dialect.AttentionMask)] = true
			s, err := stackAround(n, zeroOutputs)
			if err != nil {
				env.Declined(name, n, err)
			} else if env.Allow(name, n) {
				if err := s.pack(); err != nil {
					return err
				}
			}
		}
		return nil
	}}
}

// A stack is all that is computed from one source token by token, or by attention under one mask.
type stack struct {
	source, mask *graph.Value
	zeroOutputs  bool
	nodes        []*graph.Node
	holds        map[*graph.Value]bool // the nodes' outputs

	// These read the stack from outside.
	attending []*graph.Node // under the same mask, with queries from elsewhere
	firsts    []graph.Use
	shapes    []graph.Use
	weighted  []graph.Use // one operand of a Mul, whose other is the same along each token
	outputs   []graph.Use
	weights   []*graph.Value
}

// stackAround returns the stack that an attention's keys are in, or the reason why its padding must stay.
func stackAround(n *graph.Node, zeroOutputs bool) (*stack, error) {
	s := &stack{mask: n.Input(dialect.AttentionMask), zeroOutputs: zeroOutputs, holds: map[*graph.Value]bool{}}
	if t := s.mask.Type(); t.Dim(1) != graph.Fixed(1) || t.Dim(2) != graph.Fixed(1) {
		return nil, errors.New("the mask differs by head or by query")
	}
	if !s.attends(n) {
		return nil, errors.New("the mask fills scores with a number that may leave them some weight")
	}
	sources := s.trace(n.Graph())
	s.source = sources(n.Input(dialect.AttentionK))
	if s.source == n.Input(dialect.AttentionK) || s.source.Const() != nil {
		return nil, errors.New("the keys are not computed token by token")
	}
	if graph.MaySpread(s.source.Type().Dim(0), s.mask.Type().Dim(0)) {
		return nil, errors.New("one sequence may serve all the rows of the mask")
	}
	for inner := range n.Graph().Nodes() {
		if v := inner.Output(0); v != s.source && sources(v) == s.source {
			s.nodes = append(s.nodes, inner)
			for _, v := range inner.Outputs() {
				s.holds[v] = true
			}
		}
	}
	for _, inner := range s.nodes {
		for _, v := range inner.Outputs() {
			for _, u := range v.Uses() {
				if err := s.admit(v, u); err != nil {
					return nil, err
				}
			}
		}
	}
	if s.feedsBack() {
		return nil, errors.New("which tokens matter depends on the encoder's own results")
	}
	return s, nil
}

// trace returns the function that gives the earliest value whose tokens correspond one to one to a value's.
func (s *stack) trace(g *graph.Graph) func(*graph.Value) *graph.Value {
	sources := map[*graph.Value]*graph.Value{}
	source := func(v *graph.Value) *graph.Value {
		if earlier := sources[v]; earlier != nil {
			return earlier
		}
		return v
	}
	for n := range g.Nodes() {
		inputs := s.inputsOf(n)
		if inputs == nil {
			continue
		}
		first := source(n.Input(inputs[0]))
		if !slices.ContainsFunc(inputs, func(i int) bool { return source(n.Input(i)) != first }) {
			for _, v := range n.Outputs() {
				sources[v] = first
			}
		}
	}
	return source
}

func (s *stack) attends(n *graph.Node) bool {
	return n.Is(dialect.Attention) && n.Input(dialect.AttentionMask) == s.mask &&
		(n.Input(dialect.AttentionKeep) == nil || s.zeroOutputs)
}

// inputsOf is [tokenInputs], with attention under the stack's mask.
func (s *stack) inputsOf(n *graph.Node) []int {
	if s.attends(n) {
		return []int{dialect.AttentionQ, dialect.AttentionK, dialect.AttentionV}
	}
	return tokenInputs(n)
}

// admit notes how u reads v, a value of the stack, or says that it may read padding.
func (s *stack) admit(v *graph.Value, u graph.Use) error {
	n := u.Node
	_, wide := v.Type().Dim(2).Size()
	switch {
	case u.Graph != v.Graph():
		return fmt.Errorf("%v may read padded positions", u.Graph.Owner())
	case n == nil && !s.zeroOutputs:
		return fmt.Errorf("output %q has the padded positions", u.Graph.Outputs()[u.Index].Name)
	case n == nil:
		s.outputs = append(s.outputs, u)
	case s.holds[n.Output(0)] && slices.Contains(s.inputsOf(n), u.Index):
	case readsFirstToken(u):
		s.firsts = append(s.firsts, u)
	case readsShape(u) && wide && v.Type().Dim(2) == s.source.Type().Dim(2):
		s.shapes = append(s.shapes, u)
	case s.attends(n) && u.Index != dialect.AttentionQ &&
		s.holds[n.Input(dialect.AttentionK)] && s.holds[n.Input(dialect.AttentionV)]:
		if !slices.Contains(s.attending, n) {
			s.attending = append(s.attending, n)
		}
	default:
		weights := weightsAt(u)
		if weights == nil {
			return fmt.Errorf("%v may read padded positions", n)
		}
		s.weighted, s.weights = append(s.weighted, u), append(s.weights, weights)
	}
	return nil
}

// weightsAt returns the factor by which a use multiplies each token, as [batch, length, 1], or nil if it does not.
// Whatever those weights are, a token whose weight is 0 need not be computed.
func weightsAt(u graph.Use) *graph.Value {
	if !u.Node.Is("Mul") {
		return nil
	}
	b := graph.Before(u.Node)
	w := unbroadcast(b, u.Node.Input(1-u.Index))
	t, tokens := w.Type(), u.Node.Input(u.Index).Type()
	if b.Err() != nil || t.DType != tensor.Float32 || t.Rank() != 3 || t.Dim(2) != graph.Fixed(1) ||
		graph.MaySpread(tokens.Dim(0), t.Dim(0)) || graph.MaySpread(tokens.Dim(1), t.Dim(1)) {
		return nil
	}
	return w
}

// feedsBack reports whether the mask or any weights can't be computed before the stack.
func (s *stack) feedsBack() bool {
	seen := map[*graph.Node]bool{nil: true}
	var depends func(v *graph.Value) bool
	depends = func(v *graph.Value) bool {
		n := v.Producer()
		if s.holds[v] || seen[n] || slices.ContainsFunc(s.shapes, func(u graph.Use) bool { return u.Node == n }) {
			return s.holds[v]
		}
		seen[n] = true
		return slices.ContainsFunc(append(n.Inputs(), n.Captures()...), depends)
	}
	return depends(s.mask) || slices.ContainsFunc(s.weights, depends)
}

// pack moves the stack onto packed tokens. Each node is built again in turn, so that it is typed by packed inputs.
func (s *stack) pack() error {
	g := s.nodes[0].Graph()
	b := g.Append().Named(s.nodes[0].Name())
	attrs := graph.Attrs{}
	if s.zeroOutputs {
		attrs["hidden"] = float32(dialect.PaddingMask)
	}
	operands := append([]*graph.Value{s.source, s.mask}, s.weights...)
	pack := b.With(attrs).Node(dialect.Pack, dialect.PackPlaces+1, operands...)
	mask := pack.Output(dialect.PackMask)
	starts, places := pack.Output(dialect.PackStarts), pack.Output(dialect.PackPlaces)
	packed := map[*graph.Value]*graph.Value{s.source: pack.Output(dialect.PackTokens)}
	attend := func(n *graph.Node, q, queryStarts *graph.Value) *graph.Value {
		k, v := packed[n.Input(dialect.AttentionK)], packed[n.Input(dialect.AttentionV)]
		return b.Named(n.Name()).With(n.Attrs()).Op(dialect.FusedAttention, q, k, v, mask, nil, queryStarts, starts)
	}
	for _, n := range s.nodes {
		if s.attends(n) {
			packed[n.Output(0)] = attend(n, packed[n.Input(dialect.AttentionQ)], starts)
			continue
		}
		inputs := n.Inputs()
		for _, i := range tokenInputs(n) {
			inputs[i] = packed[inputs[i]]
		}
		for i, v := range b.Like(n, inputs...).Outputs() {
			packed[n.Output(i)] = v
			v.SetName(n.Output(i).Name())
		}
	}
	for _, u := range s.shapes {
		u.Set(s.source)
	}
	for _, u := range s.firsts {
		u.Set(b.Op("Gather", b.Op("Squeeze", packed[u.Node.Input(0)], b.Ints(0)), starts))
	}
	for _, u := range s.weighted {
		u.Set(b.Op(dialect.Unpack, packed[u.Node.Input(u.Index)], places, s.source))
	}
	for _, u := range s.outputs {
		u.Set(b.Op(dialect.Unpack, packed[g.Outputs()[u.Index].Value], places, s.source, mask))
	}
	for _, n := range s.attending {
		n.Output(0).ReplaceWith(attend(n, n.Input(dialect.AttentionQ), nil))
	}
	if err := b.Err(); err != nil {
		return err
	}
	g.Sort()
	g.Prune()
	return g.Infer()
}
