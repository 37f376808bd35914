package main

import (
	"context"
	"fmt"

	"github.com/sugarme/tokenizer"
	"github.com/sugarme/tokenizer/pretrained"
	"gonum.org/v1/gonum/floats"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

// An encoder turns sentences into vectors.
type encoder struct {
	tokenizer *tokenizer.Tokenizer
	session   *runtime.Session
}

func newEncoder(tokenizerFile string) (*encoder, error) {
	t, err := pretrained.FromFile(tokenizerFile)
	if err != nil {
		return nil, err
	}
	t.WithPadding(nil) // a batch of one needs none
	t.WithTruncation(&tokenizer.TruncationParams{MaxLength: 256, Strategy: tokenizer.OnlyFirst})
	return &encoder{tokenizer: t}, nil
}

// inputs returns a batch of one sentence.
func (e *encoder) inputs(sentence string) (map[string]*tensor.Tensor, error) {
	tokens, err := e.tokenizer.EncodeSingle(sentence, true)
	if err != nil {
		return nil, fmt.Errorf("%q: %w", sentence, err)
	}
	return map[string]*tensor.Tensor{
		"input_ids": row(tokens.Ids), "attention_mask": row(tokens.AttentionMask),
		"token_type_ids": row(tokens.TypeIds),
	}, nil
}

func row(ints []int) *tensor.Tensor {
	wide := make([]int64, len(ints))
	for i, v := range ints {
		wide[i] = int64(v)
	}
	return tensor.Of(wide, 1, len(wide))
}

// samples returns the sentences as calibration samples.
func (e *encoder) samples(sentences []string) calib.Samples {
	return func(yield func(calib.Sample, error) bool) {
		for _, sentence := range sentences {
			inputs, err := e.inputs(sentence)
			if !yield(calib.Sample{Name: sentence, Inputs: inputs}, err) || err != nil {
				return
			}
		}
	}
}

// embed returns the mean of the sentence's token vectors, at unit length.
func (e *encoder) embed(ctx context.Context, sentence string) ([]float64, error) {
	inputs, err := e.inputs(sentence)
	if err != nil {
		return nil, err
	}
	outputs, err := e.session.Run(ctx, inputs)
	if err != nil {
		return nil, err
	}
	tokens := outputs[e.session.Outputs()[0].Name]
	mean := make([]float64, tokens.Shape()[tokens.Rank()-1])
	for i, v := range tensor.Data[float32](tokens) {
		mean[i%len(mean)] += float64(v)
	}
	floats.Scale(1/floats.Norm(mean, 2), mean)
	return mean, nil
}
