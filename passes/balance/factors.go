package balance

import (
	"fmt"
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/layer"
)

const (
	// weightLevels is the number of steps up to a row's largest weight that plain rounding would need, in order to do
	// as well as the real one does in safe groups. It is twice that for a convolution, whose inputs correlate more.
	weightLevels = 128
	// Every factor is within these bounds. At 1, the widest channel stays as it is.
	minFactor, maxFactor = 0.25, 256
	// Under lowUncertainty, calibration is taken to have seen each channel's peak.
	lowUncertainty = 0.05
)

// strengths returns those to try. Stopping short of 1 leaves room to spare in the channels that are amplified most. The
// noise model knows nothing of clipping on new data, to which a convolution's rare features are the more prone.
func (g *group) strengths() []float64 {
	all := []float64{0.5, 0.625, 0.75, 0.875, 1}
	switch {
	case g.trailing == 0:
		return all[:4]
	case slices.ContainsFunc(g.members, func(m *member) bool { return m.uncertainty > lowUncertainty }):
		return all[:2]
	}
	return all
}

// sampledRows is the most output channels on which the noise of a layer's weights is estimated.
const sampledRows = 32

// choose returns the factors with the least noise, if they divide it by gain and lessen it by saving.
func (g *group) choose(gain, saving float64) ([]float32, error) {
	m := newModel(g)
	best := slices.Repeat([]float32{1}, g.width)
	before := m.noise(best)
	least := before
	for _, sizes := range m.sizes() {
		for _, strength := range g.strengths() {
			factors := m.factors(sizes, strength)
			if noise := m.noise(factors); noise < least {
				best, least = factors, noise
			}
		}
	}
	if worth := before >= gain*least && before-least > saving; !worth {
		return nil, fmt.Errorf("it would gain only %.1f dB", 10*math.Log10(before/least))
	}
	return best, nil
}

// A model predicts the noise that quantizing a group, and the weights that read it, adds to the layers' results. Each
// output channel's noise counts against its own power, so the prediction doesn't depend on how those are scaled.
type model struct {
	members       []*member   // those that may be quantized
	sensitivities [][]float64 // for each, by channel, the noise that a unit of noise there causes
	sensitivity   []float64   // their mean over the members that layers read, which the others take for their own
	rows          []row
	levels        float64 // of the weights
}

// A row stands for some output channels of a layer.
type row struct {
	peaks  []float64 // by input channel, the largest weight
	powers []float64 // of the input channels
	weight float64   // turns the noise of one tap into the row's part of the whole
}

func newModel(g *group) *model {
	m, readers := &model{sensitivity: make([]float64, g.width), levels: weightLevels}, 0.0
	if g.trailing > 0 {
		m.levels *= 2
	}
	for _, v := range g.members {
		readers += min(float64(len(v.readers)), 1)
	}
	for _, v := range g.members {
		if v.channels == nil {
			continue
		}
		v.addHeadroom()
		sensitivity := m.sensitivity
		if v.readers != nil {
			sensitivity = make([]float64, g.width)
			for _, n := range v.readers {
				m.read(n, v, sensitivity, 1/float64(len(v.readers)))
			}
			for c := range sensitivity {
				m.sensitivity[c] += sensitivity[c] / readers
			}
		}
		m.members = append(m.members, v)
		m.sensitivities = append(m.sensitivities, sensitivity)
	}
	return m
}

// read adds a share of a layer that reads v to sensitivity and to the rows.
func (m *model) read(n *graph.Node, v *member, sensitivity []float64, share float64) {
	weights, powers := n.Input(1).Const(), v.powers
	outputs, _, _ := layer.Outputs(n)
	results := make([]float64, outputs)
	for link, taps := range layer.Links(n, weights) {
		for _, w := range taps {
			results[link.Output] += float64(w) * float64(w) * powers[link.Input]
		}
	}
	usual := math.Inf(1)
	live := slices.DeleteFunc(slices.Sorted(slices.Values(results)), func(power float64) bool { return power == 0 })
	if v.rowPeak > 0 && len(live) > 0 { // an output that is huge for a few tokens is as small as the others for the rest
		usual = live[len(live)/2]
	}
	for o, power := range results {
		if power = min(power, usual); power > 0 {
			results[o] = share / float64(outputs) / power // from here on, what noise there counts for
		}
	}
	stride := (outputs + sampledRows - 1) / sampledRows
	rows := make([]*row, outputs)
	for o := 0; o < outputs; o += stride {
		weight := results[o] * float64(min(stride, outputs-o)*weights.Shape()[2:].Len())
		rows[o] = &row{make([]float64, len(powers)), powers, weight}
	}
	for link, taps := range layer.Links(n, weights) {
		for _, w := range taps {
			sensitivity[link.Input] += float64(w) * float64(w) * results[link.Output]
			if r := rows[link.Output]; r != nil {
				r.peaks[link.Input] = max(r.peaks[link.Input], math.Abs(float64(w)))
			}
		}
	}
	for o := 0; o < outputs; o += stride {
		m.rows = append(m.rows, *rows[o])
	}
}

// noise returns the prediction for a group whose channels are multiplied by factors.
func (m *model) noise(factors []float32) (total float64) {
	for i, v := range m.members {
		step := v.step(factors)
		for c, f := range factors {
			total += step * step / 12 * m.sensitivities[i][c] / float64(f*f)
		}
	}
	for _, r := range m.rows {
		var step, power float64
		for c, f := range factors {
			if r.peaks[c] > 0 {
				step = max(step, r.peaks[c]/float64(f)/m.levels)
				power += r.powers[c] * float64(f*f)
			}
		}
		total += step * step / 12 * power * r.weight
	}
	return total
}

// sizes returns two measures of the share of the range that each channel takes, in the member where it takes most. By
// the first no member's range grows. By the second all may grow to the widest's, which suits a stream that swells.
func (m *model) sizes() [][]float64 {
	own, common, widest := make([]float64, len(m.sensitivity)), make([]float64, len(m.sensitivity)), 0.0
	for _, v := range m.members {
		widest = max(widest, slices.Max(v.sizes))
	}
	for _, v := range m.members {
		largest := slices.Max(v.sizes)
		for c, size := range v.sizes {
			own[c], common[c] = max(own[c], size/largest), max(common[c], size/widest)
		}
	}
	return slices.CompactFunc([][]float64{own, common}, slices.Equal)
}

// factors returns those of a strength. At 1 every channel fills the range, which is best for the activations; at 0 the
// weights of every channel would be of one size, which is best for them (Xiao et al., SmoothQuant, 2023).
func (m *model) factors(sizes []float64, strength float64) []float32 {
	contributions := make([]float64, len(sizes))
	for c, size := range sizes {
		contributions[c] = size * math.Sqrt(m.sensitivity[c])
	}
	greatest, factors := slices.Max(contributions), make([]float32, len(sizes))
	for c, size := range sizes {
		filled := math.Pow(contributions[c]/greatest, 1-strength)
		factors[c] = float32(min(max(filled/size, minFactor), maxFactor))
	}
	return factors
}
