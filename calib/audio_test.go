package calib_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tphakala/go-wav/pcm"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// ramp returns a WAV file whose sample i is i/32768, until that wraps.
func ramp(t *testing.T, rate, samples int) *fstest.MapFile {
	var data []byte
	for i := range samples {
		data = binary.LittleEndian.AppendUint16(data, uint16(i%32768))
	}
	var file bytes.Buffer
	if err := pcm.EncodeInterleaved(&file, pcm.Config{SampleRate: rate, BitDepth: 16, Channels: 1}, data); err != nil {
		t.Fatal(err)
	}
	return &fstest.MapFile{Data: file.Bytes()}
}

const rawWaveform = `{"feature_extractor_type": "Wav2Vec2FeatureExtractor", "sampling_rate": 1000, "do_normalize": false}`

// openClips opens the files for a model that has an input "x" of those sizes, and a mask.
func openClips(t *testing.T, files fstest.MapFS, config string, dims ...graph.Dim) (*calib.Dataset, error) {
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, calib.ConfigName), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	g := graph.New(nil)
	g.AddInput("x", graph.Type{DType: tensor.Float32, Dims: dims})
	g.AddInput("attention_mask", graph.Type{DType: tensor.Int32, Dims: []graph.Dim{dims[0], dims[len(dims)-1]}})
	return calib.OpenFS(files, ".", g.Inputs(), calib.Options{Folders: []string{t.TempDir(), folder}})
}

func TestClipsAreCutIntoEqualPieces(t *testing.T) {
	files := fstest.MapFS{
		"1.WAV": ramp(t, 1000, 61_000), "2.wav": ramp(t, 3000, 1501), "more/3.Wav": ramp(t, 1000, 70), "cover.jpg": {},
	}
	data, err := openClips(t, files, rawWaveform, graph.Symbol("batch"), graph.Symbol("time"))
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	var lengths []int
	for s, err := range data.Select(func(i int) bool { return i != 0 }) {
		if err != nil {
			t.Fatal(err)
		}
		x := tensor.Data[float32](s.Inputs["x"])
		if len(names) == 0 && x[0] != 20334./32768 {
			t.Errorf("the second piece starts with sample %v, want 20334", x[0]*32768)
		}
		if mask := tensor.Data[int32](s.Inputs["attention_mask"]); len(mask) != len(x) || slices.Min(mask) != 1 {
			t.Errorf("%s has the mask %v", s.Name, s.Inputs["attention_mask"])
		}
		names, lengths = append(names, s.Name), append(lengths, len(x))
	}
	if !slices.Equal(names, []string{"1.WAV[1]", "1.WAV[2]", "2.wav", "more/3.Wav"}) ||
		!slices.Equal(lengths, []int{20334, 20334, 501, 70}) {
		t.Errorf("got %q, of the lengths %v", names, lengths)
	}
}

func TestClipsForFixedShapes(t *testing.T) {
	const spectrogram = `{"feature_extractor_type": "WhisperFeatureExtractor", "chunk_length": 1}`
	for config, shape := range map[string]tensor.Shape{rawWaveform: {1, 1000}, spectrogram: {1, 80, 100}} {
		data, err := openClips(t, fstest.MapFS{"a.wav": ramp(t, 8000, 20_000)}, config, graph.Dims(shape...)...)
		if err != nil || data.Len() != 3 {
			t.Fatalf("%v: got %v and %v, want 3 samples", shape, data, err)
		}
		for s, err := range data.All() {
			if err != nil || !slices.Equal(s.Inputs["x"].Shape(), shape) {
				t.Errorf("got %v and %v, want the shape %v", s.Inputs, err, shape)
			}
		}
	}
}

func TestBadClipsAreRefusedOnOpening(t *testing.T) {
	for want, files := range map[string]fstest.MapFS{
		"b.wav: the file is truncated": {"b.wav": {Data: ramp(t, 1000, 500).Data[:300]}},
		"b.wav: the clip is empty":     {"b.wav": ramp(t, 1000, 0)},
		"b.mp3: expected a WAV file":   {"b.mp3": {Data: []byte("ID3 and then some frames")}},
	} {
		files["a.wav"] = ramp(t, 1000, 500)
		_, err := openClips(t, files, rawWaveform, graph.Fixed(1), graph.Symbol("time"))
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
