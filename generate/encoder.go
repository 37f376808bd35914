package generate

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/audio"
	"github.com/qcompile/qcompile/internal/decoding"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

// An encoder is the first half of an encoder-decoder.
type encoder struct {
	session   *runtime.Session
	ports     *decoding.Encoder
	task      *decoding.Task
	extractor *audio.Extractor // nil if it takes text
}

// openParts makes the sessions of an encoder-decoder: one for the encoder, and one for both decoders.
func (m *Model) openParts(ctx context.Context, files *decoding.Files, o qcompile.Options) (err error) {
	e := new(encoder)
	e.task, err = decoding.ReadTask(files.Folder())
	if err != nil {
		return err
	}
	parts, err := files.Read(models.ReadOptions{Ops: o.Ops, Limits: o.Limits})
	if err != nil {
		return err
	}
	source, err := decoding.ForOne(parts.Encoder.Graph)
	if err != nil {
		return fmt.Errorf("%s: %w", files.Encoder, err)
	}
	if err := e.describe(source, files); err != nil {
		return err
	}
	decoder, err := decoding.Join(parts.First.Graph, parts.Step.Graph)
	if err == nil {
		shareWeights(decoder, source)
		err = m.compileDecoder(ctx, &models.Model{Graph: decoder}, o)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", cmp.Or(files.Merged, files.Step), err)
	}
	e.session, err = qcompile.Compile(ctx, &models.Model{Graph: source}, o)
	if err != nil {
		return fmt.Errorf("%s: %w", files.Encoder, err)
	}
	m.encoder = e
	return nil
}

// describe finds what the encoder takes, and for speech how to make that.
func (e *encoder) describe(g *graph.Graph, files *decoding.Files) (err error) {
	e.ports, err = decoding.FindEncoder(g.Inputs(), g.Outputs())
	if err != nil || e.ports.Source != decoding.Features {
		return err
	}
	e.extractor, err = audio.ReadExtractor(files.Folder())
	if err != nil {
		return err
	}
	if features := e.extractor.Features([]float32{0}); !e.ports.Type.As(features.DType()).Admits(features) {
		return fmt.Errorf("%s takes %v, and %s makes %v: copy that from the model's own checkpoint",
			files.Encoder, e.ports.Type, audio.ConfigName, features)
	}
	return nil
}

// shareWeights has g use the tensors of another graph for the constants that both have, such as an embedding.
func shareWeights(g, other *graph.Graph) {
	const least = 1 << 10 // bytes
	byType := map[string][]*tensor.Tensor{}
	for _, v := range other.Constants() {
		if t := v.Const(); len(t.Bytes()) >= least {
			byType[t.String()] = append(byType[t.String()], t)
		}
	}
	for _, v := range g.Constants() {
		alike := byType[v.Const().String()]
		at := slices.IndexFunc(alike, func(t *tensor.Tensor) bool { return bytes.Equal(t.Bytes(), v.Const().Bytes()) })
		if at >= 0 {
			v.ReplaceWith(graph.Constant(v.Name(), alike[at]))
		}
	}
}

// encode returns the encoder's output for some tokens or a spectrogram. It reuses the tensors in outputs.
func (e *encoder) encode(ctx context.Context, source *tensor.Tensor, outputs tensors) (*tensor.Tensor, error) {
	if err := e.session.RunInto(ctx, e.ports.Inputs(source), outputs); err != nil {
		return nil, err
	}
	states := outputs[decoding.Encoded]
	if states.Rank() != 3 || states.Len() == 0 {
		return nil, fmt.Errorf("output %q is %v, want [1,rows,width]", decoding.Encoded, states)
	}
	return states, nil
}
