// Package decoding drives a decoder as exporters write one: it finds the model's ports, and makes the inputs for some
// more tokens of one sequence.
package decoding

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// ErrNotDecoder is wrapped by every error of [Find].
var ErrNotDecoder = errors.New("the model is not a decoder that can generate text")

// The names that exporters give to a decoder's ports, apart from its caches.
const (
	IDs           = "input_ids"          // [batch, tokens]
	Mask          = "attention_mask"     // [batch, past+tokens]
	Positions     = "position_ids"       // [batch, tokens]
	CachePosition = "cache_position"     // [tokens]
	UseCache      = "use_cache_branch"   // chooses the branch of a merged export
	LogitsToKeep  = "num_logits_to_keep" // 0 keeps all
	Logits        = "logits"             // [batch, tokens, vocabulary]
)

// PastLength is the input, an int64[1], that takes the place of the caches and the mask once a session keeps the caches
// itself. No file has it.
const PastLength = "past_length"

// ranks has the number of axes of each input that is no cache, or -1 for one element of any rank.
var ranks = map[string]int{IDs: 2, Mask: 2, Positions: 2, CachePosition: 1, UseCache: -1, LogitsToKeep: -1}

// pastName matches the name of a cache's input, and captures what it shares with that of the output.
var pastName = regexp.MustCompile(`^past(?:_key_values)?([._].+)$`)

// LengthAxis is the axis of a cache that counts tokens.
const LengthAxis = 2

// A Cache is the keys or the values of one layer, as [batch, heads, length, size].
type Cache struct {
	Past, Present string // the input, and the output that has the new tokens too
	DType         tensor.DType
	Heads, Size   int
}

// Ports describes a decoder's inputs and outputs.
type Ports struct {
	Caches []Cache
	// Others has the type of each input that is no cache.
	Others map[string]graph.Type
}

// Find returns the ports of a graph or a session.
func Find(inputs []*graph.Value, outputs []graph.Output) (*Ports, error) {
	return find(inputs, func(name string) bool {
		return slices.ContainsFunc(outputs, func(o graph.Output) bool { return o.Name == name })
	})
}

// FindInputs is like [Find] for a caller that only feeds the model. It takes the outputs to have their usual names.
func FindInputs(inputs []*graph.Value) (*Ports, error) {
	return find(inputs, func(string) bool { return true })
}

func find(inputs []*graph.Value, gives func(output string) bool) (*Ports, error) {
	p := &Ports{Others: map[string]graph.Type{}}
	if err := p.add(inputs, gives); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotDecoder, err)
	}
	return p, nil
}

func (p *Ports) add(inputs []*graph.Value, gives func(string) bool) error {
	if !slices.ContainsFunc(inputs, func(v *graph.Value) bool { return v.Name() == IDs }) {
		return fmt.Errorf("it has no input %q", IDs)
	}
	if !slices.ContainsFunc(inputs, func(v *graph.Value) bool { return pastName.MatchString(v.Name()) }) {
		return errors.New("it takes no past keys and values; if it is a language model, export it with " +
			"`optimum-cli export onnx --task text-generation-with-past`")
	}
	if !gives(Logits) {
		return fmt.Errorf("it has no output %q", Logits)
	}
	for _, v := range inputs {
		var err error
		if match := pastName.FindStringSubmatch(v.Name()); match != nil {
			err = p.addCache(v, match[1], gives)
		} else {
			err = p.addOther(v)
		}
		if err != nil {
			return fmt.Errorf("input %q %w", v.Name(), err)
		}
	}
	return nil
}

func (p *Ports) addOther(v *graph.Value) error {
	rank, known := ranks[v.Name()]
	switch t := v.Type(); {
	case !known:
		return errors.New("can't be made from text")
	case rank >= 0 && t.Rank() != rank:
		return fmt.Errorf("is %v, want %d axes", t, rank)
	case rank >= 0 && v.Name() != Mask && t.DType != tensor.Int64 && t.DType != tensor.Int32:
		return fmt.Errorf("is %v, want int64 or int32", t)
	}
	p.Others[v.Name()] = v.Type()
	return nil
}

func (p *Ports) addCache(v *graph.Value, suffix string, gives func(string) bool) error {
	t := v.Type()
	heads, fixedHeads := t.Dim(1).Size()
	size, fixedSize := t.Dim(3).Size()
	if _, fixedLength := t.Dim(LengthAxis).Size(); t.Rank() != 4 || !fixedHeads || !fixedSize || fixedLength {
		return fmt.Errorf("is %v, want [batch,heads,length,size] with fixed heads and size, and any length", t)
	}
	names := []string{"present" + suffix, "present_key_values" + suffix}
	at := slices.IndexFunc(names, gives)
	if at < 0 {
		return fmt.Errorf("has no output %q", names[0])
	}
	p.Caches = append(p.Caches, Cache{v.Name(), names[at], t.DType, heads, size})
	return nil
}

// Takes reports whether the decoder has the named input, which is no cache.
func (p *Ports) Takes(name string) bool {
	_, ok := p.Others[name]
	return ok
}

// A Past is the keys and values of a sequence's earlier tokens, by the names of their inputs. It is nil at the start.
type Past map[string]*tensor.Tensor

// Len returns the number of tokens.
func (p Past) Len() int {
	for _, t := range p {
		return t.Shape()[LengthAxis]
	}
	return 0
}

// Inputs returns all the inputs of a run on some tokens that follow a past.
func (p *Ports) Inputs(ids []int, past Past) map[string]*tensor.Tensor {
	inputs, start := map[string]*tensor.Tensor{}, past.Len()
	for _, c := range p.Caches {
		inputs[c.Past] = past[c.Past]
		if past == nil {
			inputs[c.Past] = tensor.New(c.DType, 1, c.Heads, 0, c.Size)
		}
	}
	for name, t := range p.Others {
		elements := elementsOf(name, ids, start)
		shape := slices.Repeat([]int{1}, max(t.Rank(), 0))
		if len(shape) > 0 {
			shape[len(shape)-1] = len(elements)
		}
		inputs[name] = tensor.Of(elements).Reshape(shape...).Cast(t.DType)
	}
	return inputs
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

// Carry returns the past for the next run, which shares the tensors of a run's outputs.
func (p *Ports) Carry(outputs map[string]*tensor.Tensor) (Past, error) {
	past := Past{}
	for _, c := range p.Caches {
		t := outputs[c.Present]
		if t == nil || t.Rank() != 4 {
			return nil, fmt.Errorf("output %q is %v, want 4 axes", c.Present, t)
		}
		past[c.Past] = t
	}
	return past, nil
}
