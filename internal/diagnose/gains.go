package diagnose

import (
	"math"
	"slices"
	"strings"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/layer"
	"github.com/qcompile/qcompile/tensor"
)

// gains are the factors by which balancing multiplied each channel of a layer's input and result.
//
// Fitting them to activations would take real error for a gain, so they are read from the weights, which became
// w * out / in. That leaves one factor open for each group of channels, and the size of the input settles it.
type gains struct {
	in, out []float64
	groups  int
	axis    int          // of the channels, in both values
	power   [2][]float64 // of each input channel, in the float graph and in the quantized one
}

// findGains returns nil if the layer's weights are the float ones but for rounding, and no name says otherwise.
func findGains(p *pair) *gains {
	if !p.twin.Is("Conv", "ConvTranspose", "qcompile.Linear") {
		return nil
	}
	// Other tools leave in place the factors that canonicalization folds into the float weights.
	folds := func(n *graph.Node) bool { return n == p.twin || n.Is("BatchNormalization", "Mul", "Div") }
	want, got := p.Node.Input(1).Const(), realWeights(p.twin.Input(1))
	if upstream(p.got, folds) != p.twin || got == nil || !slices.Equal(want.Shape(), got.Shape()) {
		return nil
	}
	w := weights{tensor.Data[float32](want), tensor.Data[float32](got), want.Shape(), max(1, p.Node.Int("group"))}
	rows, columns, evident := w.fit()
	renamed := func(v *graph.Value) bool { return strings.Contains(v.Name(), layer.Rescaled) }
	if !evident && !renamed(p.twin.Input(0)) && !renamed(p.twin.Output(0)) {
		return nil
	}
	g := &gains{in: rows, out: columns, groups: w.groups, axis: p.rule.ChannelAxis}
	if p.Node.Is("Conv") {
		g.in, g.out = columns, rows
	}
	for i, factor := range g.in {
		g.in[i] = 1 / factor
	}
	g.power = [2][]float64{make([]float64, len(g.in)), make([]float64, len(g.in))}
	return g
}

// realWeights returns a float32 constant, or the values of a symmetric one behind DequantizeLinear, or nil.
func realWeights(v *graph.Value) *tensor.Tensor {
	n := v.Producer()
	if !n.Is("DequantizeLinear") {
		return v.Const()
	}
	codes, scales, zeros := n.Input(0).Const(), n.Input(1).Const(), n.Input(2).Const()
	if codes == nil || scales == nil || codes.DType() != tensor.Int8 || n.Int("block_size") != 0 ||
		zeros != nil && slices.Max(zeros.Bytes()) != 0 {
		return nil
	}
	factors := tensor.Data[float64](scales.Cast(tensor.Float64))
	return scaled(codes.Cast(tensor.Float32), n.Int("axis"), factors, 1)
}

// weights are a layer's before and after. Their second axis counts the channels within the group of a row.
type weights struct {
	want, got []float32
	shape     tensor.Shape
	groups    int
}

// fit finds the factors for each row and column that take want nearest to got, by alternating least squares. It reports
// whether they explain far more of the difference than they could of rounding.
func (w weights) fit() (rows, columns []float64, evident bool) {
	const (
		rounding = 1e-4 // of the weights' power: a difference this small is not worth explaining
		most     = 40   // rounds
	)
	factors := [2][]float64{slices.Repeat([]float64{1}, w.shape[0]), slices.Repeat([]float64{1}, w.shape[1]*w.groups)}
	plain, power := w.refit(factors, 0)
	if !(plain > rounding*power) {
		return factors[0], factors[1], false
	}
	left := plain
	for round := 1; round < most; round++ {
		before := left
		if left, _ = w.refit(factors, round%2); round > 1 && left > 0.98*before {
			break
		}
	}
	return factors[0], factors[1], left < plain/4
}

// refit replaces one of the two sets of factors with the best for the other. It returns the squared error from before,
// and the power of got.
func (w weights) refit(factors [2][]float64, side int) (residual, power float64) {
	cross, own := make([]float64, len(factors[side])), make([]float64, len(factors[side]))
	taps, i := w.shape[2:].Len(), 0
	for row := range w.shape[0] {
		for column := range w.shape[1] {
			at := [2]int{row, row/(w.shape[0]/w.groups)*w.shape[1] + column}
			for range taps {
				fitted, got := float64(w.want[i])*factors[0][at[0]]*factors[1][at[1]], float64(w.got[i])
				cross[at[side]] += fitted * got
				own[at[side]] += fitted * fitted
				residual, power, i = residual+(fitted-got)*(fitted-got), power+got*got, i+1
			}
		}
	}
	for i := range cross {
		if cross[i] > 0 {
			factors[side][i] *= cross[i] / own[i]
		}
	}
	return residual, power
}

// observe adds the layer's input in one of the two graphs.
func (g *gains) observe(side int, x *tensor.Tensor) {
	eachChannel(x, g.axis, len(g.in), func(channel int, run []float32) {
		for _, v := range run {
			g.power[side][channel] += float64(v) * float64(v)
		}
	})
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
	eachChannel(x, axis, len(factors), func(channel int, run []float32) {
		for i := range run {
			run[i] *= raised[channel]
		}
	})
	return x
}

// eachChannel calls f for each run of x's elements that share an index along the axis.
func eachChannel(x *tensor.Tensor, axis, channels int, f func(channel int, run []float32)) {
	if x.Len() == 0 || x.Rank() == 0 {
		return
	}
	data, length := tensor.Data[float32](x), x.Shape()[(axis+x.Rank())%x.Rank()+1:].Len()
	for i := range len(data) / length {
		f(i%channels, data[i*length:][:length])
	}
}
