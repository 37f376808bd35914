package audio

import (
	"math"

	"gonum.org/v1/gonum/dsp/fourier"

	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/tensor"
)

// Whisper's constants. They are not in its configuration.
const (
	topFrequency = 8000  // of the last band, in Hz
	leastPower   = 1e-10 // which is that of silence
	decades      = 8     // of power that are kept, below the loudest
)

// A spectrogram makes Whisper's log-mel spectrograms.
type spectrogram struct {
	length, hop int       // of the padded sound, and between frames
	taper       []float64 // the Hann window
	bands       []band
}

// A band is a triangular filter on the power spectrum.
type band struct {
	first   int // bin
	weights []float32
}

func newSpectrogram(c config) *spectrogram {
	s := &spectrogram{length: c.Seconds * c.Rate, hop: c.Hop, taper: make([]float64, c.Frame)}
	for i := range s.taper {
		s.taper[i] = (1 - math.Cos(2*math.Pi*float64(i)/float64(c.Frame))) / 2
	}
	edge := func(i int) float64 { return melToHertz(hertzToMel(topFrequency) * float64(i) / float64(c.Bands+1)) }
	lastBin := c.Frame / 2
	for i := range c.Bands {
		var b band
		low, peak, high := edge(i), edge(i+1), edge(i+2)
		for bin := range lastBin + 1 {
			hertz := float64(bin*(c.Rate/2)) / float64(lastBin)
			if height := min((hertz-low)/(peak-low), (high-hertz)/(high-peak)); height > 0 {
				b.first = bin - len(b.weights)
				b.weights = append(b.weights, float32(height*2/(high-low))) // all bands have one area
			}
		}
		s.bands = append(s.bands, b)
	}
	return s
}

// Slaney's mel scale is linear up to 1000 Hz, which is 15 mels, and then gains 27 mels for each factor of 6.4.
func hertzToMel(hertz float64) float64 {
	if hertz < 1000 {
		return hertz * 15 / 1000
	}
	return 15 + 27*math.Log(hertz/1000)/math.Log(6.4)
}

func melToHertz(mel float64) float64 {
	if mel < 15 {
		return mel * 1000 / 15
	}
	return 1000 * math.Pow(6.4, (mel-15)/27)
}

// of returns the spectrogram of sound that is no longer than s.length. Frames that are all padding are only filled in.
func (s *spectrogram) of(sound []float32) *tensor.Tensor {
	frames := s.length / s.hop
	heard := min((len(sound)+len(s.taper)/2)/s.hop+1, frames)
	levels := s.powers(sound, heard)
	vec.Log(levels, levels)
	const perDecade = math.Ln10
	_, loudest := vec.MinMax(levels)
	floor := max(loudest-decades*perDecade, float32(math.Log(leastPower)))
	scaled := func(level float32) float32 { return level*(1/(4*perDecade)) + 1 }
	for i, level := range levels {
		levels[i] = scaled(max(level, floor))
	}

	result := tensor.New(tensor.Float32, 1, len(s.bands), frames)
	values := tensor.Data[float32](result)
	vec.Transpose(values, frames, levels, len(s.bands), heard, len(s.bands))
	silence := values[heard:frames]
	for i := range silence {
		silence[i] = scaled(floor)
	}
	for b := 1; b < len(s.bands); b++ {
		copy(values[b*frames+heard:], silence)
	}
	return result
}

// powers returns the power in each band, for each of the first frames.
func (s *spectrogram) powers(sound []float32, frames int) []float32 {
	fft := fourier.NewFFT(len(s.taper))
	frame := make([]float64, len(s.taper))
	spectrum := make([]complex128, len(frame)/2+1)
	power := make([]float32, len(spectrum))
	powers := make([]float32, 0, frames*len(s.bands))
	for f := range frames {
		s.cut(frame, sound, f*s.hop-len(frame)/2)
		for bin, z := range fft.Coefficients(spectrum, frame) {
			power[bin] = float32(real(z)*real(z) + imag(z)*imag(z))
		}
		for _, b := range s.bands {
			var sum float32
			for i, weight := range b.weights {
				sum += weight * power[b.first+i]
			}
			powers = append(powers, max(sum, leastPower))
		}
	}
	return powers
}

// cut sets frame to the tapered sound from start on. The padded sound is mirrored at both its ends.
func (s *spectrogram) cut(frame []float64, sound []float32, start int) {
	for i, taper := range s.taper {
		at := max(start+i, -(start + i))
		at = min(at, 2*(s.length-1)-at)
		frame[i] = 0
		if at < len(sound) {
			frame[i] = taper * float64(sound[at])
		}
	}
}
