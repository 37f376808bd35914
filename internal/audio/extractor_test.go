package audio

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/internal/files"
	"github.com/qcompile/qcompile/tensor"
)

// chirp is the sound of testdata/features.py.
func chirp(samples int) []float32 {
	sound := make([]float32, samples)
	for i := range sound {
		square := int64(i) * int64(i)
		sound[i] = float32(0.1 + 0.4*math.Sin(float64(square)*9e-5) + 0.01*float64(square*7919%1009)/1009)
	}
	return sound
}

func extractorOf(t testing.TB, file, config string) (*Extractor, error) {
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, file), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	return ReadExtractor(folder)
}

func TestFeaturesMatchTransformers(t *testing.T) {
	var cases []struct {
		Config  json.RawMessage
		Samples int
		Shape   tensor.Shape
		Mean    float64
		Values  map[int]float64
	}
	if err := files.ReadSettings("testdata/features.json", &cases); err != nil {
		t.Fatal(err)
	}
	for i, c := range cases {
		for file, config := range map[string]string{
			ConfigName:              "\ufeff" + string(c.Config),
			"processor_config.json": `{"feature_extractor": ` + string(c.Config) + "}",
		} {
			e, err := extractorOf(t, file, config)
			if err != nil {
				t.Fatal(err)
			}
			features := e.Features(chirp(c.Samples))
			if !slices.Equal(features.Shape(), c.Shape) {
				t.Fatalf("case %d: the shape is %v, want %v", i, features.Shape(), c.Shape)
			}
			got := tensor.Data[float32](features)
			if mean, _ := moments(got); math.Abs(mean-c.Mean) > 1e-5 {
				t.Errorf("case %d: the mean is %v, want %v", i, mean, c.Mean)
			}
			for place, want := range c.Values {
				if math.Abs(float64(got[place])-want) > 1e-4 {
					t.Errorf("case %d: element %d is %v, want %v", i, place, got[place], want)
				}
			}
		}
	}
}

func TestSilenceHasTheLowestLevel(t *testing.T) {
	e, _ := extractorOf(t, ConfigName, `{"feature_extractor_type": "WhisperFeatureExtractor"}`)
	got := tensor.Data[float32](e.Features(make([]float32, 1000)))
	if lo, hi := slices.Min(got), slices.Max(got); lo < -1.50001 || hi > -1.49999 {
		t.Errorf("silence goes from %v to %v, want -1.5", lo, hi)
	}
}

func TestBadConfigurations(t *testing.T) {
	for _, c := range []struct{ file, config, want string }{
		{"other.json", "{}", "needs the model's preprocessor_config.json"},
		{ConfigName, "{", "preprocessor_config.json: unexpected end"},
		{ConfigName, `{"image_mean": [0.5]}`, "not for sound"},
		{ConfigName, `{"feature_extractor_type": "ASTFeatureExtractor"}`, "features of a ASTFeatureExtractor"},
		{ConfigName, `{"feature_extractor_type": "WhisperFeatureExtractor", "hop_length": 0}`, "hop_length is 0"},
		{ConfigName, `{"feature_size": 1, "sampling_rate": -1}`, "sampling_rate is -1"},
	} {
		if _, err := extractorOf(t, c.file, c.config); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.config, err, c.want)
		}
	}
}

func BenchmarkSpectrogram(b *testing.B) {
	e, _ := extractorOf(b, ConfigName, `{"feature_extractor_type": "WhisperFeatureExtractor"}`)
	sound := chirp(7 * e.Rate)
	for b.Loop() {
		e.Features(sound)
	}
}
