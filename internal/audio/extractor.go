package audio

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"

	"github.com/qcompile/qcompile/internal/files"
	"github.com/qcompile/qcompile/tensor"
)

// ConfigName is the file in a model's folder that says how sound becomes its input.
const ConfigName = "preprocessor_config.json"

// An Extractor turns sound into a model's input, as transformers' feature extractor does. It is safe for concurrent
// use.
type Extractor struct {
	// Rate is that of the sound, in Hz.
	Rate int
	// Window is the number of samples in a spectrogram, and Hop the number in each of its frames. Both are 0 for a
	// model that takes the waveform, which may have any length.
	Window, Hop int

	spectrogram *spectrogram // nil for the waveform
	normalize   bool
}

// A config is the settings of a feature extractor.
type config struct {
	Type      string `json:"feature_extractor_type"`
	Rate      int    `json:"sampling_rate"`
	Bands     int    `json:"feature_size"`
	Seconds   int    `json:"chunk_length"`
	Hop       int    `json:"hop_length"`
	Frame     int    `json:"n_fft"`
	Normalize bool   `json:"do_normalize"`
}

// ReadExtractor reads the [ConfigName] of a model's folder or, if there is none, the same settings from the
// processor_config.json that transformers 5 writes. With neither, the error wraps [fs.ErrNotExist].
func ReadExtractor(folder string) (*Extractor, error) {
	settings := config{Rate: 16000, Bands: 80, Seconds: 30, Hop: 160, Frame: 400, Normalize: true}
	path := filepath.Join(folder, ConfigName)
	err := files.ReadSettings(path, &settings)
	if errors.Is(err, fs.ErrNotExist) {
		path = filepath.Join(folder, "processor_config.json")
		err = files.ReadSettings(path, &struct {
			Settings *config `json:"feature_extractor"`
		}{&settings})
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("sound needs the model's %s beside it: copy that to %q (%w)",
			ConfigName, cmp.Or(folder, "."), fs.ErrNotExist)
	}
	if err != nil {
		return nil, err
	}
	if err := settings.check(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if settings.Type != whisperType {
		return &Extractor{Rate: settings.Rate, normalize: settings.Normalize}, nil
	}
	window := settings.Seconds * settings.Rate
	return &Extractor{Rate: settings.Rate, Window: window, Hop: settings.Hop, spectrogram: newSpectrogram(settings)}, nil
}

const (
	whisperType  = "WhisperFeatureExtractor"
	waveformType = "Wav2Vec2FeatureExtractor"
)

func (c config) check() error {
	within := func(name string, value, least, most int) error {
		if value < least || value > most {
			return fmt.Errorf("%s is %d, want %d to %d", name, value, least, most)
		}
		return nil
	}
	rate := within("sampling_rate", c.Rate, minRate, maxRate)
	switch c.Type {
	case whisperType:
		return cmp.Or(rate, within("feature_size", c.Bands, 1, 512), within("chunk_length", c.Seconds, 1, 120),
			within("n_fft", c.Frame, 2, min(c.Rate, 1<<14)), within("hop_length", c.Hop, max(c.Rate/1000, 1), c.Frame))
	case waveformType, "": // early files don't give the type
		if c.Type == "" && c.Bands != 1 {
			return errors.New("it has no feature_extractor_type, so it is not for sound")
		}
		return rate
	}
	return fmt.Errorf("can't make the features of a %s, only those of %s and %s: save them as .npy files",
		c.Type, whisperType, waveformType)
}

// Shape returns that of the features of so many samples: [1, bands, Window/Hop], or [1, samples] for a waveform.
func (e *Extractor) Shape(samples int) tensor.Shape {
	if e.spectrogram != nil {
		return tensor.Shape{1, len(e.spectrogram.bands), e.Window / e.Hop}
	}
	return tensor.Shape{1, samples}
}

// Features returns the input for some sound. A spectrogram is of the first Window samples, with silence after them if
// there are fewer.
func (e *Extractor) Features(sound []float32) *tensor.Tensor {
	if e.spectrogram != nil {
		return e.spectrogram.of(sound[:min(len(sound), e.Window)])
	}
	mean, deviation := 0.0, 1.0
	if e.normalize {
		mean, deviation = moments(sound)
	}
	values := make([]float32, len(sound))
	for i, x := range sound {
		values[i] = float32((float64(x) - mean) / deviation)
	}
	return tensor.Of(values, 1, len(values))
}

// moments returns the mean, and a standard deviation that is never 0.
func moments(sound []float32) (mean, deviation float64) {
	for _, x := range sound {
		mean += float64(x)
	}
	mean /= float64(len(sound))
	var squares float64
	for _, x := range sound {
		squares += (float64(x) - mean) * (float64(x) - mean)
	}
	return mean, math.Sqrt(squares/float64(len(sound)) + 1e-7)
}
