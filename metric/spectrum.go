package metric

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/dsp/fourier"
)

const (
	frameLength = 1024 // samples; frames overlap by half
	bandRatio   = 1.2  // of one band's lowest frequency to the last one's: about a quarter of an octave
	// audible is the power, against a sound's loudest band, under which all bands count as silent: -50 dB.
	audible = 1e-5
)

// Spectrum returns the metric for sound along the last axis, whose phase does not matter. It compares the loudness of
// each frequency band in each short frame. Its noise is the squared logarithm of their ratio in amplitude, which is
// about the squared relative error; so 20 dB is a root mean square distance of 0.87 dB.
func Spectrum() Metric {
	const unrelated = 10
	figure := func(noise float64) Figure {
		return Figure{"spectral distance", 20 / math.Ln10 * math.Sqrt(noise), "dB"}
	}
	return Mean("spectrum", byRow(unrelated, func(want, got []float32) float64 {
		w, g := bandPowers(want), bandPowers(got)
		floor, sum := audible*slices.Max(w), 0.0
		for i := range w {
			ratio := math.Log(max(g[i], floor)/max(w[i], floor)) / 2
			sum += ratio * ratio
		}
		return sum / float64(len(w))
	}), figure).ofRows(2)
}

// bandPowers returns the power in each band of each frame. The sound is taken to have silence around it.
func bandPowers(sound []float32) (powers []float64) {
	fft, frame, bins := fourier.NewFFT(frameLength), make([]float64, frameLength), make([]complex128, frameLength/2+1)
	for start := -frameLength / 2; start < len(sound); start += frameLength / 2 {
		clear(frame)
		for i := max(0, -start); i < min(frameLength, len(sound)-start); i++ {
			hann := (1 - math.Cos(2*math.Pi*float64(i)/frameLength)) / 2
			frame[i] = hann * float64(sound[start+i])
		}
		fft.Coefficients(bins, frame)
		for low := 0; low < len(bins); {
			high, power := min(len(bins), max(low+4, int(float64(low)*bandRatio))), 0.0
			for _, c := range bins[low:high] {
				power += real(c)*real(c) + imag(c)*imag(c)
			}
			powers, low = append(powers, power), high
		}
	}
	return powers
}
