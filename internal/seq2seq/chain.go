// Package seq2seq treats an encoder-decoder as one model. It chains the parts into a graph that can be quantized and
// judged as any other, decodes samples to find that graph's inputs, and counts the words that differ between two texts.
package seq2seq

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/decoding"
	"github.com/qcompile/qcompile/models"
)

// decoderPrefix goes before the names of the decoder's inputs in a chain, and before their symbols.
const decoderPrefix = "decoder_"

// Chain returns the model in which the encoder feeds the first decoder. Given a source and the tokens that were decoded
// from it, one run gives the logits of them all. It also has the encoder's outputs, and its metadata and hash.
func Chain(parts *decoding.Parts) (*models.Model, error) {
	g, first := parts.Encoder.Graph.Clone(), parts.First.Graph
	var arguments []*graph.Value
	for _, v := range first.Inputs() {
		if v.Name() == decoding.EncoderStates {
			arguments = append(arguments, decoding.Output(g, decoding.Encoded).Value)
		} else {
			arguments = append(arguments, g.AddInput(decoderPrefix+v.Name(), withOwnSymbols(v.Type())))
		}
	}
	b := g.Append()
	results := b.Inline(first, arguments...)
	logits := slices.IndexFunc(first.Outputs(), func(o graph.Output) bool { return o.Name == decoding.Logits })
	g.SetOutputs(slices.Insert(g.Outputs(), 0, graph.Output{Name: decoding.Logits, Value: results[logits]})...)
	g.Prune()
	if err := cmp.Or(b.Err(), g.Infer()); err != nil {
		return nil, fmt.Errorf("the decoder doesn't fit the encoder: %w", err)
	}
	g.UniqueNames()
	chain := *parts.Encoder
	chain.Graph, chain.Opset = g, max(chain.Opset, parts.First.Opset)
	return &chain, nil
}

// withOwnSymbols keeps a rewrite from taking one of the encoder's sizes from an input of the decoder.
func withOwnSymbols(t graph.Type) graph.Type {
	t.Dims = slices.Clone(t.Dims)
	for i, d := range t.Dims {
		if d.Symbol() != "" {
			t.Dims[i] = graph.Symbol(decoderPrefix + d.Symbol())
		}
	}
	return t
}

func isDecoders(input *graph.Value) bool { return strings.HasPrefix(input.Name(), decoderPrefix) }

// EncoderOf returns the encoder of a chain, which may have been rewritten or quantized.
func EncoderOf(chain *graph.Graph) (*graph.Graph, error) {
	g := chain.Clone()
	g.SetOutputs(g.Outputs()[1:]...)
	g.Prune()
	for _, v := range g.Inputs() {
		if !isDecoders(v) {
			continue
		}
		if len(v.Uses()) > 0 {
			return nil, fmt.Errorf("a pass has made the encoder depend on %q", v.Name())
		}
		g.RemoveInput(v)
	}
	return g, nil
}

// A Stage is when a node of a chain runs, as text is generated. The zero Stage is that of a node of any other graph.
type Stage int

// The stages.
const (
	Encoding   Stage = iota + 1 // once, on all the rows of the source
	Projecting                  // once, in the decoder, to make keys and values of those rows
	Stepping                    // for each token, on one row
)

// InDecoder reports whether s is one of the decoder's stages.
func (s Stage) InDecoder() bool { return s == Projecting || s == Stepping }

// Stages returns the stage of each node of a chain, the nested ones too. It returns nil for another graph.
func Stages(g *graph.Graph) map[*graph.Node]Stage {
	outputs := g.Outputs()
	encodes := func(o graph.Output) bool { return o.Name == decoding.Encoded }
	if decoding.Input(g, decoderPrefix+decoding.IDs) == nil || !slices.ContainsFunc(outputs, encodes) ||
		outputs[0].Name != decoding.Logits {
		return nil
	}
	nodes, stages := slices.Collect(g.Nodes()), map[*graph.Node]Stage{}
	operands := func(n *graph.Node) []*graph.Value { return slices.Concat(n.Inputs(), n.Captures()) }
	followsTokens := func(v *graph.Value) bool {
		return stages[v.Producer()] == Stepping || slices.Contains(g.Inputs(), v) && isDecoders(v)
	}
	for _, n := range nodes {
		stages[n] = Projecting
		if slices.ContainsFunc(operands(n), followsTokens) {
			stages[n] = Stepping
		}
	}
	for _, o := range outputs[1:] {
		stages[o.Value.Producer()] = Encoding
	}
	for _, n := range slices.Backward(nodes) {
		if stages[n] == Encoding {
			for _, v := range operands(n) {
				stages[v.Producer()] = Encoding
			}
		}
		for _, body := range n.Bodies() {
			for nested := range body.Walk() {
				stages[nested] = stages[n]
			}
		}
	}
	return stages
}
