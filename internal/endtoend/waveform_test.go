package endtoend

import (
	"strings"
	"testing"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/passes"
)

// The second half of each clip is 50 dB quieter than the first, and the normalization brings it back up.
func TestQuietFramesOfAWaveformKeepTheirPrecision(t *testing.T) {
	const text = `graph(input_values: float32[1,400]) {
		sound = Unsqueeze(input_values, [1])
		a = Conv(sound, float32[32,1,4] {...}) {strides: [2]}
		b = Relu(a)
		c = Conv(b, float32[64,32,3] {...}) {strides: [2]}
		frames = Transpose(c) {perm: [0, 2, 1]}
		normed = LayerNormalization(frames, float32[64] {...}) {epsilon: 1e-12}
		y = MatMul(normed, float32[64,32] {...})
		return y }`
	quantize := func(input string) qcompile.Summary {
		f := newFixture(t, strings.ReplaceAll(text, "input_values", input), nil)
		f.shape = func(_ int, in tensors) {
			apply(in[input], func(i int, v float32) float32 { return v / float32(1+i/200*300) })
		}
		return f.quantize(qcompile.QuantizeOptions{}).Summary
	}
	if s := quantize("input_values"); *s.Int8MACPercent < 95 || *s.SQNR < 30 {
		t.Errorf("a waveform gives %.1f dB with %.0f%% in int8", *s.SQNR, *s.Int8MACPercent)
	}
	if s := quantize("x"); *s.Int8MACPercent > 50 {
		t.Errorf("with one range, %.0f%% is in int8, so the model sets no trap", *s.Int8MACPercent)
	}
}

// The first channel is large, and is read by small weights.
func TestChannelsOfAWaveformAreBalancedByTheirTypicalSize(t *testing.T) {
	f := newFixture(t, `graph(input_values: float32[1,400]) {
		first = float32[32,1,4] {...}
		second = float32[64,32,3] {...}
		sound = Unsqueeze(input_values, [1])
		a = Conv(sound, first) {strides: [2]}
		b = Relu(a)
		c = Conv(b, second) {strides: [2]}
		frames = Transpose(c) {perm: [0, 2, 1]}
		y = LayerNormalization(frames, float32[64] {...}) {epsilon: 1e-12}
		return y }`, map[string]func(int, float32) float32{
		"first":  func(i int, v float32) float32 { return v * []float32{12, 1}[min(i/4, 1)] },
		"second": func(i int, v float32) float32 { return v / []float32{12, 1}[min(i/3%32, 1)] },
	})
	level, plain := f.quantize(qcompile.QuantizeOptions{}), f.quantize(qcompile.QuantizeOptions{Balance: passes.Pipeline{}})
	if len(nodes(level.Model.Graph, "Mul")) != 1 || len(nodes(plain.Model.Graph, "Mul")) != 0 {
		t.Errorf("want one Mul in\n%v\nand none in\n%v", level.Model.Graph, plain.Model.Graph)
	}
	if *level.Summary.SQNR < *plain.Summary.SQNR+6 {
		t.Errorf("balancing took %.1f dB to %.1f", *plain.Summary.SQNR, *level.Summary.SQNR)
	}
	f.wantSQNR(level, 38)
}

func TestIdleChannelBeforeANormalizationKeepsItsWeights(t *testing.T) {
	f := newFixture(t, `graph(x: float32[8,64]) {
		h = MatMul(x, float32[64,64] {...})
		y = LayerNormalization(h, float32[64] {...})
		return y }`, nil)
	f.shape = func(sample int, in tensors) {
		apply(in["x"], func(i int, v float32) float32 {
			if sample < 100 && i%8 == 0 {
				return 0
			}
			return v
		})
	}
	f.wantSQNR(f.quantize(qcompile.QuantizeOptions{WeightBits: 4}), 19)
}
