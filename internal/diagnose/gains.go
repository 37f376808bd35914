package diagnose

import (
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/layer"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// gains are the factors by which balancing multiplied each channel of a layer's input and result.
//
// Fitting them to activations would take real error for a gain, so they are read from the weights, which became
// w * out / in. That leaves one factor open for each group of channels, and the size of the input settles it.
type gains struct {
	in, out []float64
	live    []float64 // 1 for each output, or 0 if it is only a bias: no weights are left to show its factor
	groups  int
	axis    int          // of the channels, in both values
	power   [2][]float64 // of each input channel, in the float graph and in the quantized one
}

// findGains returns nil if the layer's weights are the float ones but for rounding, and no name says otherwise.
func findGains(p *pair) *gains {
	if p.counterpart.Op().Filter == nil {
		return nil
	}
	// Other tools leave in place the factors that canonicalization folds into the float weights.
	folds := func(n *graph.Node) bool { return n == p.counterpart || n.Is("BatchNormalization", "Mul", "Div") }
	want, got := p.Node.Input(1).Const(), realWeights(p.counterpart.Input(1))
	if upstream(p.got, folds) != p.counterpart || got == nil || !slices.Equal(want.Shape(), got.Shape()) {
		return nil
	}
	w := newWeights(want, got, p.Node.Op().Filter(p.Node).Groups)
	rows, columns, evident := w.fit()
	renamed := func(v *graph.Value) bool { return strings.Contains(v.Name(), layer.Rescaled) }
	if !evident && !renamed(p.counterpart.Input(0)) && !renamed(p.counterpart.Output(0)) {
		return nil
	}
	g := &gains{in: rows, out: columns, groups: w.groups, axis: p.rule.ChannelAxis}
	rowPowers, outputPowers := w.powers()
	if p.Node.Op().Filter(p.Node).OutputsFirst {
		g.in, g.out, outputPowers = columns, rows, rowPowers
	}
	const dead = 1e-8 // of the greatest power
	greatest := slices.Max(outputPowers)
	g.live = make([]float64, len(outputPowers))
	for i, power := range outputPowers {
		if power >= dead*greatest {
			g.live[i] = 1
		}
	}
	for i, factor := range g.in {
		g.in[i] = 1 / factor
	}
	g.power = [2][]float64{make([]float64, len(g.in)), make([]float64, len(g.in))}
	return g
}

// realWeights returns a float32 constant, or the values of stored symmetric int8 weights, or nil.
func realWeights(v *graph.Value) *tensor.Tensor {
	w, ok := quant.Stored(v)
	if !ok {
		return v.Const()
	}
	if w.Type != tensor.Int8 || w.Granularity == quant.PerBlock || !w.Symmetric() {
		return nil
	}
	factors := tensor.Data[float64](w.Scale.Const().Cast(tensor.Float64))
	return scaled(w.Data().Cast(tensor.Float32), w.Axis, factors, 1)
}

// observe adds the layer's input in one of the two graphs.
func (g *gains) observe(side int, x *tensor.Tensor) {
	power := g.power[side]
	for channel, v := range byChannel(x, g.axis, len(power)) {
		power[channel] += float64(*v) * float64(*v)
	}
}

// settle gives each group the common factor that makes its inputs equally large in both graphs.
func (g *gains) settle() {
	inputs, outputs := len(g.in)/g.groups, len(g.out)/g.groups
	for group := range g.groups {
		var want, got float64
		for i := group * inputs; i < (group+1)*inputs; i++ {
			want, got = want+g.power[0][i]*g.in[i]*g.in[i], got+g.power[1][i]
		}
		common := math.Sqrt(got / want)
		if !(common > 0) || math.IsInf(common, 0) {
			continue
		}
		for _, part := range [][]float64{g.in[group*inputs:][:inputs], g.out[group*outputs:][:outputs]} {
			for i := range part {
				part[i] *= common
			}
		}
	}
}

// scaled returns a copy of x with each channel multiplied by a power of its factor.
func scaled(x *tensor.Tensor, axis int, factors []float64, power float64) *tensor.Tensor {
	x = x.Clone()
	raised := make([]float32, len(factors))
	for i, factor := range factors {
		raised[i] = float32(math.Pow(factor, power))
	}
	for channel, v := range byChannel(x, axis, len(factors)) {
		*v *= raised[channel]
	}
	return x
}

// byChannel yields each element of x with its index along the axis.
func byChannel(x *tensor.Tensor, axis, channels int) iter.Seq2[int, *float32] {
	return func(yield func(int, *float32) bool) {
		if x.Rank() == 0 {
			return
		}
		data, length := tensor.Data[float32](x), x.Shape()[(axis+x.Rank())%x.Rank()+1:].Len()
		channel, left := 0, length
		for i := range data {
			if !yield(channel, &data[i]) {
				return
			}
			left--
			if left == 0 {
				channel, left = channel+1, length
				if channel == channels {
					channel = 0
				}
			}
		}
	}
}
