package qcompile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/decoding"
	"github.com/qcompile/qcompile/internal/quantize"
	"github.com/qcompile/qcompile/internal/seq2seq"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/passes/canonical"
	"github.com/qcompile/qcompile/passes/export"
	"github.com/qcompile/qcompile/plan"
)

// An EncoderDecoderResult is a quantized encoder-decoder, and how it came to be.
type EncoderDecoderResult struct {
	// Model has all the files that its source has.
	Model *EncoderDecoder
	// Plan names the nodes of the encoder, and those of the decoder that makes the first token.
	Plan    *plan.Plan
	Summary Summary
}

// These bound the work of quantizing. Each sample is decoded twice, and a spectrogram has thousands of rows.
const (
	mostTexts, mostClips = 128, 32
	fittedFeatures       = 2_000_000 // of spectrograms: about 8 of Whisper's
)

// Quantize is like the function [Quantize], with samples for the encoder: see [EncoderDecoder.Encoder]. It uses up to
// 128 texts or 32 clips, evenly spread. The float model decodes them, and the budget holds for the decoder's
// probabilities of those tokens, with the quantized encoder before it. Weights that files share get the same bytes in
// each. The options can have no labels, state or table.
func (m *EncoderDecoder) Quantize(
	ctx context.Context, samples calib.Samples, o QuantizeOptions,
) (*EncoderDecoderResult, error) {
	if o.Labels != nil || len(o.State) > 0 || o.Table != nil {
		return nil, errors.New("an encoder-decoder takes no labels, no state and no table")
	}
	o.Metrics = m.metrics(o.Metrics)
	o, err := o.withDefaults(new(decoding.Ports))
	if err != nil {
		return nil, err
	}
	if o.Progress == nil {
		o.Progress = func(string, int, int) {}
	}
	chain, err := seq2seq.Chain(m.parts)
	if err != nil {
		return nil, err
	}
	var texts []*seq2seq.Text
	if samples != nil {
		if texts, err = m.decode(ctx, m.rows(samples), o); err != nil {
			return nil, err
		}
		samples = samplesOf(texts)
	}
	o.Canonical = seq2seq.KeepingWeights(pipeline(o.Canonical, canonical.Pipeline))
	q, err := newQuantizer(ctx, chain, samples, o)
	if err != nil {
		return nil, err
	}
	q.splitter = &splitter{quantizer: q, source: m}
	if q.data != nil {
		q.data.FitTo(decoding.Features, fittedFeatures)
	}
	if err := q.run(ctx, chain); err != nil {
		return nil, err
	}
	return q.splitter.finish(ctx, texts)
}

// decode returns the texts that m makes of as many of the samples as are worth their time.
func (m *EncoderDecoder) decode(
	ctx context.Context, samples calib.Samples, o QuantizeOptions,
) (texts []*seq2seq.Text, _ error) {
	data, err := quantize.Count(ctx, samples)
	if err != nil {
		return nil, err
	}
	greedy, err := m.greedy(ctx, m.parts, o.Options)
	if err != nil {
		return nil, err
	}
	wanted := min(data.Len(), mostTexts)
	if decoding.Input(m.Encoder().Graph, decoding.Features) != nil {
		wanted = min(wanted, mostClips)
	}
	seen := 0
	for sample, err := range samples {
		if err != nil {
			return nil, err
		}
		seen++
		if len(texts) == seen*wanted/data.Len() {
			continue
		}
		text, err := greedy.Decode(ctx, sample)
		if err != nil {
			return nil, err
		}
		texts = append(texts, text)
		o.Progress("decoding", len(texts), wanted)
	}
	return texts, nil
}

func samplesOf(texts []*seq2seq.Text) calib.Samples {
	return func(yield func(calib.Sample, error) bool) {
		for _, text := range texts {
			if !yield(text.Sample, nil) {
				return
			}
		}
	}
}

// A splitter makes the files of an encoder-decoder from its quantized chain.
type splitter struct {
	*quantizer
	source *EncoderDecoder

	// The rest is of the last choice that was built.
	builder *quantize.Builder
	choice  quantize.Choice
	files   models.Set
	parts   *decoding.Parts // as the files read
}

// split takes the quantized chain in the result, and puts in its place the chain of the files, as they read.
func (s *splitter) split(ctx context.Context, builder *quantize.Builder, choice quantize.Choice) (err error) {
	s.builder, s.choice, s.files = builder, choice, models.Set{}
	read := models.Set{}
	for _, name := range slices.Sorted(maps.Keys(s.source.files)) {
		if err := s.addFile(ctx, name, s.source.files[name]); err != nil {
			return err
		}
		if read[name], err = s.readBack(s.files[name]); err != nil {
			return err
		}
	}
	if s.parts, err = decoding.Assemble(read); err != nil {
		return err
	}
	chain, err := seq2seq.Chain(s.parts)
	if err == nil {
		s.result.Model.Graph = chain.Graph
	}
	return err
}

// addFile adds the quantized form of one of the source's files.
func (s *splitter) addFile(ctx context.Context, name string, source *models.Model) (err error) {
	file := *source
	if name == decoding.EncoderFile {
		file.Graph, err = seq2seq.EncoderOf(s.result.Model.Graph)
	} else {
		file.Graph, err = s.buildDecoder(ctx, name, source.Graph)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	s.files[name] = &file
	return export.Pipeline(*s.Target).Run(ctx, file.Graph, &s.engine.Env)
}

func (s *splitter) buildDecoder(ctx context.Context, name string, source *graph.Graph) (*graph.Graph, error) {
	g, err := s.canonicalizeForFile(ctx, source)
	if err != nil {
		return nil, err
	}
	g, unmatched, err := s.builder.BuildDecoder(ctx, g, s.choice, s.engine.Env)
	if unmatched > 0 {
		s.result.Summary.warn("%s has %d layers whose weights the first decoder lacks, so the budget does not cover them",
			name, unmatched)
	}
	return g, err
}

// finish adds the files that the check had no need of, and has the others decode the texts' sources.
func (s *splitter) finish(ctx context.Context, texts []*seq2seq.Text) (*EncoderDecoderResult, error) {
	for _, name := range slices.Sorted(maps.Keys(s.source.unread)) {
		source, err := models.Read(s.source.unread[name], s.reading())
		if err == nil {
			err = s.addFile(ctx, name, source)
		}
		if err != nil {
			return nil, err
		}
	}
	parts, err := decoding.Assemble(s.files)
	if err == nil && texts != nil {
		s.result.Summary.Words, err = s.countWords(ctx, texts)
	}
	if err != nil {
		return nil, err
	}
	return &EncoderDecoderResult{&EncoderDecoder{files: s.files, parts: parts}, s.result.Plan, s.result.Summary}, nil
}

func (s *splitter) countWords(ctx context.Context, texts []*seq2seq.Text) (*Words, error) {
	greedy, err := s.source.greedy(ctx, s.parts, s.Options)
	if err != nil {
		return nil, err
	}
	words := new(Words)
	for _, text := range texts {
		if err := words.add(ctx, greedy, text); err != nil {
			return nil, err
		}
		s.Progress("comparing words", words.Texts, len(texts))
	}
	return words, nil
}
