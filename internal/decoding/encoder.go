package decoding

import (
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// The names that exporters give to an encoder's ports, apart from [IDs] and [Mask].
const (
	Features = "input_features"    // [batch, mel bins, frames]
	Encoded  = "last_hidden_state" // [batch, rows, width]
)

// An Encoder describes the ports of an encoder-decoder's encoder.
type Encoder struct {
	// Source is the input that it reads, [IDs] or [Features], and Type the type of that.
	Source string
	Type   graph.Type

	mask tensor.DType // or 0
}

// FindEncoder returns the ports of a graph or a session.
func FindEncoder(inputs []*graph.Value, outputs []graph.Output) (*Encoder, error) {
	e := new(Encoder)
	for _, v := range inputs {
		switch name, t := v.Name(), v.Type(); {
		case e.Source == "" && (name == IDs && t.Rank() == 2 || name == Features && t.Rank() == 3):
			e.Source, e.Type = name, t
		case name == Mask && t.Rank() == 2:
			e.mask = t.DType
		default:
			return nil, fmt.Errorf("input %q is %v, which can't be made from text or a spectrogram", name, t)
		}
	}
	if e.Source == "" || !among(outputs)(Encoded) {
		return nil, fmt.Errorf("an encoder needs the input %q or %q, and the output %q", IDs, Features, Encoded)
	}
	return e, nil
}

// Inputs returns all the inputs of a run on one source: ids as [1, tokens], or features as [1, mel bins, frames].
func (e *Encoder) Inputs(source *tensor.Tensor) map[string]*tensor.Tensor {
	inputs := map[string]*tensor.Tensor{e.Source: source.Cast(e.Type.DType)}
	if e.mask != 0 {
		inputs[Mask] = ones(source.Shape()[source.Rank()-1]).Cast(e.mask)
	}
	return inputs
}

// Row returns some tokens as the source of a run.
func Row(ids []int) *tensor.Tensor {
	return tensor.Of(elementsOf(IDs, ids, 0)).Reshape(1, len(ids))
}
