package audio

import (
	"math"

	"github.com/qcompile/qcompile/kernels/vec"
)

// The filter is a sinc under a Kaiser window. It is flat up to 90% of the lower of the two Nyquist frequencies, and
// takes 90 dB off all that is above that frequency.
const (
	zeroCrossings = 56 // on each side
	cutoff        = 0.95
	kaiserBeta    = 9
	// maxPhases bounds the filters. The usual rates need fewer, and others are off by under a thousandth of a sample.
	maxPhases = 1024
)

// A resampler changes the rate of a stream, with no delay: output i is the sound at the time of input i*from/to.
type resampler struct {
	from, to int64       // in lowest terms
	reach    int         // a filter covers so many inputs on each side
	filters  [][]float32 // by the fraction of an input that the output comes after

	held    []float32 // the inputs that later outputs need
	dropped int64     // inputs before held, counting the silence that goes before the stream
	made    int64     // outputs so far
	outputs []float32
}

func newResampler(from, to int) *resampler {
	divisor := from
	for rest := to; rest > 0; {
		divisor, rest = rest, divisor%rest
	}
	band := cutoff * min(float64(to)/float64(from), 1)
	r := &resampler{from: int64(from / divisor), to: int64(to / divisor), reach: int(zeroCrossings/band) + 1}
	r.filters = make([][]float32, min(r.to, maxPhases))
	for phase := range r.filters {
		r.filters[phase] = lowPass(band, r.reach, float64(phase)/float64(len(r.filters)))
	}
	r.held = make([]float32, r.reach-1)
	return r
}

// lowPass returns 2*reach taps that keep a fraction of the band, centred so far after tap reach-1.
func lowPass(band float64, reach int, offset float64) []float32 {
	taps := make([]float32, 2*reach)
	gain := band / besselI0(kaiserBeta)
	for i := range taps {
		t := float64(i-(reach-1)) - offset
		sinc := 1.0
		if x := math.Pi * band * t; x != 0 {
			sinc = math.Sin(x) / x
		}
		place := t / float64(reach)
		taps[i] = float32(gain * sinc * besselI0(kaiserBeta*math.Sqrt(1-place*place)))
	}
	return taps
}

// besselI0 is the modified Bessel function of the first kind and order 0, by its power series.
func besselI0(x float64) float64 {
	sum, term := 1.0, 1.0
	for k := 1.0; term > 1e-9*sum; k++ {
		term *= x * x / (4 * k * k)
		sum += term
	}
	return sum
}

// convert takes the next inputs, and returns the outputs that they complete, which last until the next call.
func (r *resampler) convert(inputs []float32, last bool) []float32 {
	r.held = append(r.held, inputs...)
	if last {
		r.held = append(r.held, make([]float32, r.reach)...)
	}
	r.outputs = r.outputs[:0]
	for {
		time := r.made * r.from
		start := int(time/r.to - r.dropped)
		if start+2*r.reach > len(r.held) {
			r.held = append(r.held[:0], r.held[start:]...)
			r.dropped += int64(start)
			return r.outputs
		}
		filter := r.filters[time%r.to*int64(len(r.filters))/r.to]
		r.outputs = append(r.outputs, vec.Dot(filter, r.held[start:start+len(filter)]))
		r.made++
	}
}
