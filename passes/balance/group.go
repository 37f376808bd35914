package balance

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/layer"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// A group is values whose channels can only be rescaled together, such as the whole stream of a residual stage.
type group struct {
	members  []*member
	byValue  map[*graph.Value]*member
	sources  []*graph.Node // the layers and normalizations that compute members from other values
	width    int           // the number of channels
	trailing int           // the axes that follow the channels
}

// newGroup returns a group with no members, for the channels of a layer's input.
func newGroup(n *graph.Node) (*group, error) {
	if x := n.Input(0); x.Graph() != n.Graph() {
		return nil, fmt.Errorf("%q is not computed in the layer's graph", x.Name())
	}
	_, trailing, _ := layer.Outputs(n)
	return &group{byValue: map[*graph.Value]*member{}, width: layer.Inputs(n), trailing: trailing}, nil
}

// inputAlone returns the group of just a layer's input, with all the layers that read it.
func (b *balancer) inputAlone(n *graph.Node) (*group, error) {
	g, err := newGroup(n)
	if err != nil {
		return nil, err
	}
	m := g.add(n.Input(0))
	b.seen[m.Value] = true
	for _, u := range m.Uses() {
		if u.Index == 0 && u.Graph == m.Graph() && layer.Is(u.Node) {
			if err := g.checkReader(u.Node); err != nil {
				return nil, err
			}
			m.readers = append(m.readers, u.Node)
		}
	}
	return g, b.describe(g, m)
}

// wholeGroup returns all the values that a factor on a layer's input would reach, or why they can't be rescaled.
// Either way, all of them have been seen.
func (b *balancer) wholeGroup(n *graph.Node) (*group, error) {
	g, err := newGroup(n)
	if err != nil {
		return nil, err
	}
	g.add(n.Input(0))
	for i := 0; i < len(g.members); i++ {
		m := g.members[i]
		b.seen[m.Value] = true
		err = cmp.Or(err, g.followProducer(m), g.followUses(m))
	}
	if err != nil {
		return nil, err
	}
	for _, m := range g.members {
		if err := b.describe(g, m); err != nil {
			return nil, err
		}
	}
	g.trim()
	return g, nil
}

// add returns the member for v, which it makes if there is none.
func (g *group) add(v *graph.Value) *member {
	if g.byValue[v] == nil {
		g.byValue[v] = &member{Value: v}
		g.members = append(g.members, g.byValue[v])
	}
	return g.byValue[v]
}

// followProducer adds the values that m takes its factors from. If there are none, its producer must be a source.
func (g *group) followProducer(m *member) error {
	n := m.Producer()
	carried := g.carried(n)
	for _, input := range carried {
		g.add(n.Input(input))
	}
	if carried != nil {
		return nil
	}
	g.sources = append(g.sources, n)
	return g.checkSource(m.Value)
}

// followUses adds the values that m passes its factors to, and returns the first reason that a use can't take them.
func (g *group) followUses(m *member) (err error) {
	for _, u := range m.Uses() {
		switch {
		case u.Node == nil || u.Graph != m.Graph():
			err = cmp.Or(err, fmt.Errorf("%q leaves its graph", m.Name()))
		case !u.ReadsElements():
		case u.Index == 0 && layer.Is(u.Node):
			m.readers = append(m.readers, u.Node)
			err = cmp.Or(err, g.checkReader(u.Node))
		case slices.Contains(g.carried(u.Node), u.Index):
			g.add(u.Node.Output(0))
		default:
			err = cmp.Or(err, fmt.Errorf("%v would not pass a factor on", u.Node))
		}
	}
	return err
}

// checkSource returns why the channels of v can't be rescaled in the constants that they are computed from.
func (g *group) checkSource(v *graph.Value) error {
	n := v.Producer()
	if layer.Is(n) {
		if channels, trailing, _ := layer.Outputs(n); channels != g.width || trailing != g.trailing {
			return fmt.Errorf("%v has its channels elsewhere", n)
		}
		return cmp.Or(checkLayer(n), g.checkVector(n, 2))
	}
	affine := n.Scaling().Affine
	if affine == nil || v != n.Output(0) || g.trailing > 0 {
		return fmt.Errorf("%q does not come from a layer or a normalization", v.Name())
	}
	for _, input := range affine {
		if err := g.checkVector(n, input); err != nil {
			return err
		}
	}
	return nil
}

// checkVector returns why an input of n, if it has that, is not a constant with an element for each channel.
func (g *group) checkVector(n *graph.Node, input int) error {
	v := n.Input(input)
	if t := v.Const(); v != nil && (t == nil || t.Len() != g.width || !isVector(t) || !scalable(t)) {
		return fmt.Errorf("%q is not a constant for each channel", v.Name())
	}
	return nil
}

func isVector(t *tensor.Tensor) bool { return t.Rank() > 0 && t.Shape()[t.Rank()-1] == t.Len() }

func (g *group) checkReader(n *graph.Node) error {
	if _, trailing, _ := layer.Outputs(n); layer.Inputs(n) != g.width || trailing != g.trailing {
		return fmt.Errorf("%v has its channels elsewhere", n)
	}
	return checkLayer(n)
}

// checkLayer returns why a layer's weights are not to be changed.
func checkLayer(n *graph.Node) error {
	switch weights := n.Input(1); {
	case n.Input(0).Producer().Is(quant.DequantizeOp):
		return fmt.Errorf("the model's author quantized the input of %v", n)
	case len(weights.Uses()) > 1:
		return fmt.Errorf("the weights %q are shared", weights.Name())
	case !scalable(weights.Const()):
		return fmt.Errorf("the weights %q are too large", weights.Name())
	}
	return nil
}

// scalable reports whether t stays finite under any factor.
func scalable(t *tensor.Tensor) bool {
	return t.DType() == tensor.Float32 && vec.MaxAbs(tensor.Data[float32](t)) < 0x1p80
}
