package quantize

import (
	"math"
	"slices"
)

// A gauge is a way to read a probe's noise from its errors.
type gauge int

const (
	// plain goes by the loss that the budget is about, and so finds an error that hits few elements, such as clipping.
	plain gauge = iota
	// steady goes by small errors almost as much as by large ones: see [evaluate.Judge.SteadyLosses].
	steady
	gauges
)

// A reading is the noise in one term by each gauge.
type reading [gauges]float64

// readingsOf returns those of a whole choice, to whose noise all gauges are scaled.
func readingsOf(n noise) []reading {
	readings := make([]reading, len(n))
	for term, v := range n {
		readings[term] = reading{v, v}
	}
	return readings
}

// A noiseModel is how the noises of a model's parts make that of the whole, in one term. It is learned from probes.
//
// Small errors add up in power, which is the zero model. But an error may mostly act by tipping something over, and
// twice its power then gives less than twice the noise. If it tips a few elements, such as the objects that a detector
// picks, the steady readings add up. If it tips them all, such as a voice's phase, a higher power of the plain ones does.
type noiseModel struct {
	misfits      [len(exponents)]float64 // of the plain readings
	steadyMisfit float64
	splits       int
	gauge        gauge
	exponent     int
}

var exponents = [...]float64{1, 1.25, 1.5, 1.75, 2}

// learn takes in the readings of two parts, and that of both together.
func (m *noiseModel) learn(left, right, both reading) {
	const margin = 0.05 // a misfit of 1 dB
	if min(left[plain], right[plain], both[plain]) <= 0 {
		return
	}
	for i, p := range exponents {
		m.misfits[i] += misfit(left[plain]/both[plain], right[plain]/both[plain], p)
	}
	m.steadyMisfit += misfit(left[steady]/both[steady], right[steady]/both[steady], 1)
	m.splits++
	m.gauge, m.exponent = plain, slices.Index(m.misfits[:], slices.Min(m.misfits[:]))
	if m.steadyMisfit+margin < m.misfits[0] {
		m.gauge, m.exponent = steady, 0
	}
}

// misfit returns the squared logarithm of the sum of two shares, which add up by a power. No one probe counts for more
// than 1.
func misfit(left, right, power float64) float64 {
	if miss := math.Log(math.Pow(left, power)+math.Pow(right, power)) / power; miss*miss < 1 {
		return miss * miss
	}
	return 1
}

// tips reports whether errors seem to act mostly by tipping something over.
func (m *noiseModel) tips() bool { return m.gauge == steady || exponents[m.exponent] >= 1.5 }

// surelyTips asks more of the steady gauge. Where errors add up in power, the two fit about alike, and either may be ahead.
func (m *noiseModel) surelyTips() bool {
	const lead = 0.75
	return m.tips() && (m.gauge != steady || m.steadyMisfit < lead*m.misfits[0])
}

// sensitivity puts a reading on the scale that is additive.
func (m *noiseModel) sensitivity(r reading) float64 { return m.additive(r[m.gauge]) }

// additive puts a noise, or a ratio of two, on that scale.
func (m *noiseModel) additive(noise float64) float64 { return math.Pow(noise, exponents[m.exponent]) }

// noiseOf is the inverse of additive.
func (m *noiseModel) noiseOf(sensitivity float64) float64 {
	return math.Pow(sensitivity, 1/exponents[m.exponent])
}
