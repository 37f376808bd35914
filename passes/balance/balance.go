// Package balance has the passes that run between calibration and planning. They keep the float result, and move
// range from where it is hard to quantize to where it is easy.
//
// A value has one scale for all its channels, so a narrow channel gets few levels. The passes multiply each channel by
// a factor, and divide the weights that read it by the same. Factors come from the table's channel ranges and from the
// weights alone. Each rescaled value gets a new name, and its range goes in the table's Overrides; a value that has an
// override already is left alone.
package balance

import (
	"context"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/layer"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/tensor"
)

// Pipeline returns the balancing passes, in order. Only the last makes a model slower.
func Pipeline() passes.Pipeline { return passes.Pipeline{equalize, smoothFloat, smoothInt8} }

var (
	equalize    = pass("equalize", "Even out channels between layers, in their weights alone.", (*balancer).equalize)
	smoothFloat = pass("smooth", "Even out the channels of a layer's float input by multiplying it.",
		(*balancer).smoothFloat)
	smoothInt8 = pass("smooth-int8", "Do so for an input that could have stayed in 8 bits.", (*balancer).smoothInt8)
)

// order is what the pipeline must keep to.
var order = []passes.Order{
	{First: equalize, Then: smoothFloat, Why: "a value is rescaled only once, and equalizing costs no Mul"},
	{First: equalize, Then: smoothInt8, Why: "a value is rescaled only once, and equalizing keeps it in 8 bits"},
}

// What a rewrite must be expected to gain, as the ratio of the noise before it to that after.
const (
	// freeGain is for one that costs no time.
	freeGain = 1.1
	// mulGain is for a Mul that only changes the scales of a quantization that would be there anyway.
	mulGain = 1.25
	// floatGain is for a Mul that has a value made in float, which could have stayed in 8 bits. It must also remove
	// floatNoise, relative to the power of the layers' results.
	floatGain  = 2
	floatNoise = 5e-4
	// largeGain is for any in a large model, of whose weights it keeps a second copy.
	largeGain = 4.0
)

// A balancer is the state of one pass.
type balancer struct {
	*passes.Env
	name      string
	names     map[string]bool // of all values
	leastGain float64
	seen      map[*graph.Value]bool
}

// pass returns the one that calls rewrite for each layer whose input it has not yet seen.
func pass(name, doc string, rewrite func(*balancer, *graph.Node) error) passes.Pass {
	return passes.Pass{Name: name, Doc: doc, Run: func(ctx context.Context, g *graph.Graph, env *passes.Env) error {
		if env.Table == nil {
			return nil
		}
		b := &balancer{Env: env, name: name, leastGain: freeGain}
		b.names, b.seen = map[string]bool{}, map[*graph.Value]bool{}
		if env.Table.Overrides == nil {
			env.Table.Overrides = map[string]calib.Range{}
		}
		if layer.Large(g) {
			b.leastGain = largeGain
		}
		nodes := slices.Collect(g.Walk())
		for _, n := range nodes {
			for _, v := range slices.Concat(n.Inputs(), n.Outputs()) {
				if v != nil {
					b.names[v.Name()] = true
				}
			}
		}
		for _, n := range nodes {
			if err := ctx.Err(); err != nil {
				return err
			}
			if !layer.Is(n) || b.seen[n.Input(0)] || b.Table.Values[n.Input(0).Name()] == nil {
				continue
			}
			if reason := rewrite(b, n); reason != nil {
				env.Declined(name, n, reason)
			}
		}
		return nil
	}}
}

// equalize rewrites, for a function h that commutes with a positive factor on each channel,
//
//	Layer(h(Layer(x, w, b)), v)  to  Layer(h(Layer(x, w*f, b*f)), v/f)
//
// and likewise from a normalization, and for any number of layers at either end. It returns why it declined.
func (b *balancer) equalize(n *graph.Node) error {
	g, err := b.wholeGroup(n)
	if err != nil {
		return err
	}
	factors, err := g.choose(b.leastGain, 0)
	if err != nil || !b.Allow(b.name, n) {
		return err
	}
	for _, source := range g.sources {
		scaleResult(source, factors)
	}
	b.rescale(g, factors)
	return nil
}

// smoothFloat smooths an input that is computed in float whatever is done to it.
func (b *balancer) smoothFloat(n *graph.Node) error {
	if staysQuantized(n) {
		return nil
	}
	return b.smooth(n, mulGain, 0)
}

// smoothInt8 smooths any other, unless that would put a convolution's whole residual stream in float.
func (b *balancer) smoothInt8(n *graph.Node) error {
	if !staysQuantized(n) {
		return nil
	}
	if _, trailing, _ := layer.Outputs(n); trailing > 0 && betweenSums(n.Input(0)) {
		return fmt.Errorf("the residual stream of %q would leave 8 bits too", n.Input(0).Name())
	}
	return b.smooth(n, floatGain, floatNoise)
}

// betweenSums reports whether v is a sum, rectified or not, that is a term of another.
func betweenSums(v *graph.Value) bool {
	n := v.Producer()
	if n.Is("Relu") {
		n = n.Input(0).Producer()
	}
	return n.Is("Add") && slices.ContainsFunc(v.Uses(), func(u graph.Use) bool { return u.Node.Is("Add") })
}

// smooth rewrites, for all the layers that read x,
//
//	Layer(x, w)  to  Layer(x*f, w/f)
//
// if that divides the noise by gain and lessens it by saving. It returns why it declined.
func (b *balancer) smooth(n *graph.Node, gain, saving float64) error {
	x := n.Input(0)
	g, err := b.inputAlone(n)
	if err != nil {
		return err
	}
	factors, err := g.choose(max(gain, b.leastGain), saving)
	if err != nil || !b.Allow(b.name, n) {
		return err
	}
	shape := append([]int{len(factors)}, slices.Repeat([]int{1}, g.trailing)...)
	product := graph.After(x).Named(x.Name()+"_smooth").
		Op("Mul", x, graph.Constant(x.Name()+"_factors", tensor.Of(factors, shape...)))
	product.SetName(x.Name())
	for _, reader := range g.members[0].readers {
		reader.SetInput(0, product)
	}
	g.members[0].Value = product
	b.rescale(g, factors)
	return nil
}

// staysQuantized reports whether a layer's input could come in 8 bits from the layers before it. A convolution's is
// always taken to.
func staysQuantized(reader *graph.Node) bool {
	if _, trailing, _ := layer.Outputs(reader); trailing > 0 {
		return true
	}
	const farthest = 8
	v := reader.Input(0)
	for range farthest {
		n := v.Producer()
		switch rule := layer.Rule(n); rule.Role {
		case 0:
			return false
		case graph.Layer:
			return len(rule.Inputs) > 0
		}
		v = n.Input(0)
	}
	return true
}

// rescale divides the weights that read g by the factors that its members have been multiplied by, and gives those
// their new names and ranges.
func (b *balancer) rescale(g *group, factors []float32) {
	for _, m := range g.members {
		for _, n := range m.readers {
			replace(n, 1, layer.DivideInputs(n, n.Input(1).Const(), factors))
		}
		name := m.Name() + layer.Rescaled
		for b.names[name] || b.Table.Values[name] != nil {
			name += "_"
		}
		m.SetName(name)
		b.names[name] = true
		if m.channels != nil {
			b.Table.Overrides[name] = m.scaled(factors)
		}
	}
}

// scaleResult multiplies each channel of the result of a layer, or of a normalization, by its factor.
func scaleResult(n *graph.Node, factors []float32) {
	vectors := n.Scaling().Affine // the inputs with an element for each channel
	if layer.Is(n) {
		replace(n, 1, layer.ScaleOutputs(n, n.Input(1).Const(), factors))
		vectors = []int{2}
	}
	for _, i := range vectors {
		if t := n.Input(i).Const(); t != nil {
			scaled := t.Clone()
			for c, f := range factors {
				tensor.Data[float32](scaled)[c] *= f
			}
			replace(n, i, scaled)
		}
	}
}

// replace gives n a constant of its own in place of an input.
func replace(n *graph.Node, input int, t *tensor.Tensor) {
	n.SetInput(input, graph.Constant(n.Input(input).Name(), t))
}
