package decoding

import (
	"fmt"
	"maps"
	"slices"

	"github.com/qcompile/qcompile/tensor"
)

// A Past is what a sequence's next run needs of its earlier ones, by the names of the inputs: the keys and values, and
// any encoder's output. It starts as nil, or from [Start].
type Past map[string]*tensor.Tensor

// Start returns the past of an encoder-decoder's first token, given the encoder's output.
func Start(states *tensor.Tensor) Past { return Past{EncoderStates: states} }

// Len returns the number of tokens.
func (p Past) Len() int {
	for name, t := range p {
		if name != EncoderStates && !isCross(name) {
			return t.Shape()[LengthAxis]
		}
	}
	return 0
}

// Inputs returns all the inputs of a run on some tokens that follow a past.
func (p *Ports) Inputs(ids []int, past Past) map[string]*tensor.Tensor {
	inputs, start := map[string]*tensor.Tensor{}, past.Len()
	for _, c := range p.Caches {
		inputs[c.Past] = past[c.Past]
		if past[c.Past] == nil {
			inputs[c.Past] = tensor.New(c.DType, 1, c.Heads, 0, c.Size)
		}
	}
	for name, t := range p.Others {
		if crossRanks[name] > 0 {
			inputs[name] = fromEncoder(name, past[EncoderStates], start).Cast(t.DType)
			continue
		}
		elements := elementsOf(name, ids, start)
		shape := slices.Repeat([]int{1}, max(t.Rank(), 0))
		if len(shape) > 0 {
			shape[len(shape)-1] = len(elements)
		}
		inputs[name] = tensor.Of(elements).Reshape(shape...).Cast(t.DType)
	}
	return inputs
}

func fromEncoder(input string, states *tensor.Tensor, start int) *tensor.Tensor {
	switch {
	case input == EncoderMask:
		return ones(states.Shape()[1])
	case input == NewStates && start > 0:
		return tensor.New(states.DType(), 1, 0, states.Shape()[2])
	}
	return states
}

// ones returns the mask of one sequence that has no padding.
func ones(length int) *tensor.Tensor {
	return tensor.Of(slices.Repeat([]int64{1}, length)).Reshape(1, length)
}

func elementsOf(input string, ids []int, start int) (elements []int64) {
	switch input {
	case Mask:
		return slices.Repeat([]int64{1}, start+len(ids))
	case UseCache:
		return []int64{int64(min(start, 1))}
	case LogitsToKeep:
		return []int64{0}
	}
	for i, id := range ids {
		if input != IDs {
			id = start + i
		}
		elements = append(elements, int64(id))
	}
	return elements
}

// Carry returns the past for the next run, which shares the tensors of the last run's past and outputs. The ports are
// those of the next run, so an encoder-decoder's step takes over from its first decoder.
func (p *Ports) Carry(past Past, outputs map[string]*tensor.Tensor) (Past, error) {
	next := Past{}
	maps.Copy(next, past)
	for _, c := range p.Caches {
		if c.IsCross() && past[c.Past] != nil {
			continue
		}
		t := outputs[c.Present]
		if t == nil || t.Rank() != 4 {
			return nil, fmt.Errorf("output %q is %v, want 4 axes", c.Present, t)
		}
		next[c.Past] = t
	}
	return next, nil
}
