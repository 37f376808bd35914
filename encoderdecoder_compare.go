package qcompile

import (
	"context"
	"errors"
	"fmt"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/internal/decoding"
	"github.com/qcompile/qcompile/internal/seq2seq"
	"github.com/qcompile/qcompile/models"
)

// Words is how much the texts of an encoder-decoder differ from those of its source, when each takes its own likeliest
// tokens, and at most 64 of them.
type Words struct {
	// Total counts the source's words, and Changed those that are replaced, added or dropped, whatever their case and
	// punctuation.
	Total   int `json:"total"`
	Changed int `json:"changed"`
	// Texts counts the samples, and ChangedTexts those whose text differs at all.
	Texts        int `json:"texts"`
	ChangedTexts int `json:"changed_texts"`
}

// add has a model decode the source of a text, and counts what differs.
func (w *Words) add(ctx context.Context, model *seq2seq.Greedy, want *seq2seq.Text) error {
	got, err := model.Redo(ctx, want)
	if err != nil {
		return err
	}
	total, changed := seq2seq.ChangedWords(want.Text, got.Text)
	w.Total += total
	w.Changed += changed
	w.Texts++
	if got.Text != want.Text {
		w.ChangedTexts++
	}
	return nil
}

// Compare is like the function [Compare], with samples for the encoder. The logits of other are judged on the tokens
// that m decodes, and its words on its own.
func (m *EncoderDecoder) Compare(
	ctx context.Context, other *EncoderDecoder, samples calib.Samples, o CompareOptions,
) (*Comparison, error) {
	switch {
	case samples == nil:
		return nil, errNoSamples
	case o.Labels != nil || len(o.State) > 0:
		return nil, errors.New("an encoder-decoder takes no labels and no state")
	}
	var chains [2]*models.Model
	var decoders [2]*seq2seq.Greedy
	for i, parts := range []*decoding.Parts{m.parts, other.parts} {
		var err error
		if chains[i], err = seq2seq.Chain(parts); err == nil {
			decoders[i], err = m.greedy(ctx, parts, o.Options)
		}
		if err != nil {
			return nil, fmt.Errorf("the %s model: %w", []string{"first", "second"}[i], err)
		}
	}
	words := new(Words)
	decode := func(sample calib.Sample) (calib.Sample, error) {
		text, err := decoders[0].Decode(ctx, sample)
		if err != nil {
			return sample, err
		}
		return text.Sample, words.add(ctx, decoders[1], text)
	}
	decoded := func(yield func(calib.Sample, error) bool) {
		*words = Words{}
		for sample, err := range m.rows(samples) {
			if err == nil {
				sample, err = decode(sample)
			}
			if !yield(sample, err) || err != nil {
				return
			}
		}
	}
	o.Metrics = m.metrics(o.Metrics)
	comparison, err := Compare(ctx, chains[0], chains[1], decoded, o)
	if err != nil {
		return nil, err
	}
	comparison.Words, comparison.Speed = words, nil // a run of the chain says little of generating
	return comparison, nil
}
