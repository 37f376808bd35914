// Package decoding drives a decoder as exporters write one: it finds the model's ports, and makes the inputs for some
// more tokens of one sequence. Of an encoder-decoder it also finds the [Files], and reads the [Parts] and the [Task].
package decoding

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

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

// The further inputs of a decoder that attends to an encoder's output.
const (
	EncoderStates = "encoder_hidden_states"  // [batch, rows, width]
	EncoderMask   = "encoder_attention_mask" // [batch, rows]
)

// The inputs that no file has. Each length is an int64[1].
const (
	// PastLength takes the place of the caches and the mask, once a session keeps the caches itself.
	PastLength = "past_length"
	// NewStates is the rows of the encoder's output that a graph from [Join] has yet to be given: at first all, and
	// then none.
	NewStates = "new_encoder_states"
	// CrossLength is to the caches of cross-attention what PastLength is to the others.
	CrossLength = "cross_length"
)

// ranks has the number of axes of each input that is no cache, or -1 for one element of any rank.
var ranks = map[string]int{IDs: 2, Mask: 2, Positions: 2, CachePosition: 1, UseCache: -1, LogitsToKeep: -1}

// crossRanks is like ranks, for the inputs that come from an encoder.
var crossRanks = map[string]int{EncoderStates: 3, NewStates: 3, EncoderMask: 2}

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

// IsCross reports whether the cache has a row for each of the encoder's, and not for each token.
func (c Cache) IsCross() bool { return isCross(c.Past) }

func isCross(port string) bool { return strings.Contains(port, ".encoder.") }

// Ports describes a decoder's inputs and outputs.
type Ports struct {
	Caches []Cache
	// Others has the type of each input that is no cache.
	Others map[string]graph.Type

	part bool // of an encoder-decoder
}

// Find returns the ports of a graph or a session.
func Find(inputs []*graph.Value, outputs []graph.Output) (*Ports, error) {
	return find(&Ports{}, inputs, among(outputs))
}

// FindPart is like [Find], and also takes any decoder of an encoder-decoder. The first one has no caches.
func FindPart(inputs []*graph.Value, outputs []graph.Output) (*Ports, error) {
	return find(&Ports{part: true}, inputs, among(outputs))
}

func among(outputs []graph.Output) func(name string) bool {
	return func(name string) bool {
		return slices.ContainsFunc(outputs, func(o graph.Output) bool { return o.Name == name })
	}
}

// FindInputs is like [Find] for a caller that only feeds the model. It takes the outputs to have their usual names.
func FindInputs(inputs []*graph.Value) (*Ports, error) {
	return find(&Ports{}, inputs, func(string) bool { return true })
}

func find(p *Ports, inputs []*graph.Value, gives func(output string) bool) (*Ports, error) {
	p.Others = map[string]graph.Type{}
	if err := p.add(inputs, gives); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotDecoder, err)
	}
	return p, nil
}

func (p *Ports) add(inputs []*graph.Value, gives func(string) bool) error {
	if !slices.ContainsFunc(inputs, func(v *graph.Value) bool { return v.Name() == IDs }) {
		return fmt.Errorf("it has no input %q", IDs)
	}
	if !p.part && slices.ContainsFunc(inputs, func(v *graph.Value) bool {
		return crossRanks[v.Name()] > 0 || isCross(v.Name())
	}) {
		return errors.New("it is one part of an encoder-decoder: give the whole folder")
	}
	if !p.part && !slices.ContainsFunc(inputs, func(v *graph.Value) bool { return pastName.MatchString(v.Name()) }) {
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
	crossRank, cross := crossRanks[v.Name()]
	if cross {
		rank = crossRank
	}
	switch t := v.Type(); {
	case !known && !cross:
		return errors.New("can't be made from text")
	case rank >= 0 && t.Rank() != rank:
		return fmt.Errorf("is %v, want %d axes", t, rank)
	case rank >= 0 && !cross && v.Name() != Mask && t.DType != tensor.Int64 && t.DType != tensor.Int32:
		return fmt.Errorf("is %v, want int64 or int32", t)
	}
	p.Others[v.Name()] = v.Type()
	return nil
}

func (p *Ports) addCache(v *graph.Value, suffix string, gives func(string) bool) error {
	t := v.Type()
	heads, fixedHeads := t.Dim(1).Size()
	size, fixedSize := t.Dim(3).Size()
	_, fixedLength := t.Dim(LengthAxis).Size()
	if t.Rank() != 4 || !fixedHeads || !fixedSize || fixedLength && !isCross(v.Name()) {
		return fmt.Errorf("is %v, want [batch,heads,length,size] with fixed heads and size, and any length", t)
	}
	names := []string{"present" + suffix, "present_key_values" + suffix}
	at := slices.IndexFunc(names, gives)
	if at < 0 && !isCross(v.Name()) { // a step only reads those
		return fmt.Errorf("has no output %q", names[0])
	}
	p.Caches = append(p.Caches, Cache{v.Name(), names[max(at, 0)], t.DType, heads, size})
	return nil
}

// Takes reports whether the decoder has the named input, which is no cache.
func (p *Ports) Takes(name string) bool {
	_, ok := p.Others[name]
	return ok
}
