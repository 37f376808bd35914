package calib

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/tensor"
)

// A Sample is the inputs of one run of a model.
type Sample struct {
	// Name says where the sample came from, for errors: a file, as in "a.npz", or a part of one, as in "a.npz[3]".
	// A text has its line, as in "a.txt:4".
	Name string
	// Inputs holds a tensor for each input, by name. Samples may share tensors, so don't change their elements.
	Inputs map[string]*tensor.Tensor
	// Start marks the first frame of a stream, before which a model's state is reset. The first of several samples in
	// one file has it.
	Start bool
	// Preprocessing is how the sample was made from an image, or nil if it was not.
	Preprocessing *Preprocessing
}

// Samples is a stream of samples that can be ranged over many times, with the same result. An error ends it.
type Samples = iter.Seq2[Sample, error]

// CheckFinite returns an error if s holds a NaN or an infinity, which makes it unfit for calibration.
func (s Sample) CheckFinite() error {
	for _, name := range slices.Sorted(maps.Keys(s.Inputs)) {
		if t := s.Inputs[name]; t.DType().IsFloat() {
			data := tensor.Data[float32](t.Cast(tensor.Float32))
			if i := slices.IndexFunc(data, func(v float32) bool { return !finite(v) }); i >= 0 {
				return fmt.Errorf("%s: input %q: expected finite numbers, found %v at element %d",
					s.Name, name, data[i], i)
			}
		}
	}
	return nil
}

// Options say how to read samples and fit them to a model. The zero Options are the defaults.
type Options struct {
	// BatchSize, if positive, splits an array along its input's dynamic first axis into samples of that many rows; the
	// last may have fewer. By default, such an axis takes all the rows as one sample, which qcompile.OpenSamples and
	// qcompile.Quantize split if the model allows it.
	BatchSize int
	// Optional names the inputs that a sample may lack, such as state that the caller feeds back.
	Optional []string
	// Images says how an image becomes a tensor.
	Images Preprocessing
	// ImagesOf lists models whose own preprocessing is used, changed by Images, if Images has no White, Mean or Std.
	// That is the one that a model was quantized with, or else the [ConfigName] file beside it.
	ImagesOf []*models.Model
	// Columns chooses the column of text in a table, or two for pairs, by name or by number from 1. By default they are
	// found by their names or contents.
	Columns []string
	// Folders lists model folders. Text is tokenized and truncated as the first with a tokenizer.json says, and
	// sound becomes features as the first with a [ConfigName] says.
	Folders []string
	// MaxSampleBytes limits the size of one sample from a file, once decompressed and cast. The default is 2 GiB.
	MaxSampleBytes int64
	// MaxPixels limits the size of an image, as stored and as cropped. The default is 2^27, or 134 megapixels.
	MaxPixels int
}

func (o *Options) maxSampleBytes() int64 { return cmp.Or(o.MaxSampleBytes, 2<<30) }
func (o *Options) maxPixels() int        { return cmp.Or(o.MaxPixels, 1<<27) }
