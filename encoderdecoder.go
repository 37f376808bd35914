package qcompile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/internal/decoding"
	"github.com/qcompile/qcompile/internal/seq2seq"
	"github.com/qcompile/qcompile/metric"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/runtime"
)

// ErrNotEncoderDecoder is wrapped by the error of [ReadEncoderDecoder] for a path that holds another kind of model.
var ErrNotEncoderDecoder = errors.New("it is not the folder of an encoder-decoder")

// An EncoderDecoder is a model such as Whisper or T5, in the files that optimum exports: an encoder, and a decoder that
// is split in two or merged, or both.
type EncoderDecoder struct {
	files models.Set
	parts *decoding.Parts
	// unread has the paths of a split decoder that lies beside a merged one, by name. Only quantizing needs them.
	unread map[string]string
}

// ReadEncoderDecoder reads the model in a folder, float or quantized. A missing part is an error.
func ReadEncoderDecoder(folder string, o Options) (*EncoderDecoder, error) {
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s: %w", folder, ErrNotEncoderDecoder)
	}
	located, err := decoding.Locate(folder)
	if err != nil {
		return nil, err
	}
	if located == nil {
		return nil, fmt.Errorf("%s: %w", folder, ErrNotEncoderDecoder)
	}
	m := &EncoderDecoder{unread: located.Unmerged()}
	if m.files, err = located.ReadSet(o.reading()); err != nil {
		return nil, err
	}
	if m.parts, err = decoding.Assemble(m.files); err != nil {
		return nil, err
	}
	return m, nil
}

// Encoder returns the part that takes the samples, for [OpenSamples].
func (m *EncoderDecoder) Encoder() *models.Model { return m.parts.Encoder }

// Files returns the paths of the ONNX files that m, or its source, was read from, and those of their external data.
func (m *EncoderDecoder) Files() []string {
	paths := slices.Collect(maps.Values(m.unread))
	for _, file := range m.files {
		paths = append(paths, file.Files()...)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// WriteFolder is like [models.Model.WriteFolder], and returns the paths of all the parts and their external data.
func (m *EncoderDecoder) WriteFolder(ctx context.Context, dir string, o models.WriteOptions) ([]string, error) {
	if err := checkNoOtherParts(dir, m.files); err != nil {
		return nil, err
	}
	return m.files.WriteFolder(ctx, dir, o)
}

// CheckFolder is like [models.Model.CheckFolder], for the result of quantizing m.
func (m *EncoderDecoder) CheckFolder(ctx context.Context, dir string) ([]string, error) {
	files := maps.Clone(m.files)
	for name := range m.unread {
		files[name] = m.Encoder() // only the name counts
	}
	if err := checkNoOtherParts(dir, files); err != nil {
		return nil, err
	}
	return files.CheckFolder(ctx, dir)
}

// checkNoOtherParts refuses a folder with a file that would be opened in place of those that are to be written.
func checkNoOtherParts(dir string, files models.Set) error {
	for _, name := range []string{models.FolderModel, decoding.FirstFile, decoding.StepFile, decoding.MergedFile} {
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); err == nil && files[name] == nil {
			return fmt.Errorf("%s is not from this model, and would be read with it: move it away, or choose another folder",
				path)
		}
	}
	return nil
}

// greedy returns a decoder of some parts, which are m's or are to be judged against those.
func (m *EncoderDecoder) greedy(ctx context.Context, parts *decoding.Parts, o Options) (*seq2seq.Greedy, error) {
	settings, err := seq2seq.ReadSettings(m.Encoder().Folder())
	if err != nil {
		return nil, err
	}
	o.Watch, o.Trace = passes.Watch{}, nil // this is not the compilation that the user asked to see
	return seq2seq.NewGreedy(settings, parts, func(part *models.Model) (*runtime.Session, error) {
		return Compile(ctx, part, o)
	})
}

// rows returns samples for the encoder that have one source each.
func (m *EncoderDecoder) rows(samples calib.Samples) calib.Samples {
	return calib.Fit(samples, m.Encoder().Graph.Inputs(), calib.Options{BatchSize: 1})
}

// metrics returns how m's chain is judged, unless the user says otherwise: the encoder matters only through the
// decoder's probabilities.
func (m *EncoderDecoder) metrics(given map[string]metric.Metric) map[string]metric.Metric {
	metrics := map[string]metric.Metric{decoding.Logits: metric.KL()}
	for _, o := range m.Encoder().Graph.Outputs() {
		metrics[o.Name] = metric.None()
	}
	maps.Copy(metrics, given)
	return metrics
}
