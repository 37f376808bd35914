package decodertest

import (
	_ "embed"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/qcompile/qcompile/internal/decoding"
	"github.com/qcompile/qcompile/models"
)

// A Family is a kind of encoder-decoder. Each has a decoder of 2 layers with 4 heads of 8.
type Family string

// The families.
const (
	T5      Family = "t5"      // takes text, and has a position bias
	Whisper Family = "whisper" // takes windows of one second at 16 kHz, and has PartsContext positions
)

// PartsContext is the number of positions of [Whisper]'s decoder.
const PartsContext = 24

// The special tokens of both families. Those after NoTimestamps are Whisper's times.
const (
	End = iota + 22
	Start
	English
	German
	Transcribe
	NoTimestamps
)

//go:embed parts.txt
var partsSource string

var partTemplates = map[string]string{
	decoding.EncoderFile: "encoder", decoding.FirstFile: "first", decoding.StepFile: "step", decoding.MergedFile: "merged",
}

// PartText returns one of the files of an encoder-decoder as [graph.Parse] reads it.
func PartText(family Family, file string) string {
	data := map[string]any{string(family): true, "layers": []int{0, 1}, "vocabulary": Vocabulary, "context": PartsContext}
	step := maps.Clone(data)
	step["past"], data["step"] = true, step
	list := template.FuncMap{"list": func(items ...any) []any { return items }}
	var text strings.Builder
	parts := template.Must(template.New("").Funcs(list).Parse(partsSource))
	if err := parts.ExecuteTemplate(&text, partTemplates[file], data); err != nil {
		panic(err)
	}
	return text.String()
}

// PartsFolder is like [Folder] for an encoder-decoder, and writes all four of its files as optimum does. The edits are
// pairs of old and new text for them.
func PartsFolder(t testing.TB, family Family, edits ...string) string {
	t.Helper()
	folder := t.TempDir()
	for file := range partTemplates {
		model := &models.Model{Graph: Parse(t, strings.NewReplacer(edits...).Replace(PartText(family, file)))}
		must(t, model.Write(t.Context(), filepath.Join(folder, file), models.WriteOptions{}))
	}
	writeTokenizer(t, folder)
	config := fmt.Sprintf(`"model_type": %q, "is_encoder_decoder": true`, family)
	generation := fmt.Sprintf(`"decoder_start_token_id": %d, "eos_token_id": %d`, Start, End)
	if family == Whisper {
		config += fmt.Sprintf(`, "max_target_positions": %d`, PartsContext)
		generation += fmt.Sprintf(`, "is_multilingual": true, "lang_to_id": {"<|en|>": %d, "<|de|>": %d},
			"task_to_id": {"transcribe": %d}, "no_timestamps_token_id": %d,
			"suppress_tokens": [1, %d, %[1]d, %[2]d, %[3]d, %[4]d], "begin_suppress_tokens": [2, %[6]d]`,
			English, German, Transcribe, NoTimestamps, Start, End)
		Write(t, folder, "preprocessor_config.json",
			`{"feature_extractor_type": "WhisperFeatureExtractor", "feature_size": 8, "chunk_length": 1}`)
	}
	Write(t, folder, "config.json", "{"+config+"}")
	Write(t, folder, "generation_config.json", "{"+generation+"}")
	return folder
}

// Noise returns seeded sound whose pitch and loudness wander.
func Noise(samples int, seed uint64) []float32 {
	random, sound := rand.New(rand.NewPCG(seed, 0)), make([]float32, samples)
	for part := range slices.Chunk(sound, 800) {
		pitch, level := 3*random.Float64(), 0.1+0.4*random.Float64()
		for i := range part {
			part[i] = float32(math.Round(level*math.Sin(pitch*float64(i))*(1<<15)) / (1 << 15))
		}
	}
	return sound
}

// WAV returns a file of sound in 16 bits, at 16 kHz.
func WAV(sound []float32) []byte {
	samples := make([]int16, len(sound))
	for i, x := range sound {
		samples[i] = int16(x * (1 << 15))
	}
	var file []byte
	for _, field := range []any{
		[]byte("RIFF"), uint32(36 + 2*len(sound)), []byte("WAVEfmt "), uint32(16), []uint16{1, 1},
		[]uint32{16000, 32000}, []uint16{2, 16}, []byte("data"), uint32(2 * len(sound)), samples,
	} {
		file, _ = binary.Append(file, binary.LittleEndian, field) // all have fixed sizes
	}
	return file
}
