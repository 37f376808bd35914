package quantize

import (
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/quant"
)

// params returns how an input of s is quantized, in view of its neighbours. Where nodes only move elements, one scale
// serves from end to end, so that nothing is rounded twice: a Movement's results keep its input's, and a Concat's own
// inputs take its result's. An Add's own inputs lose the part of their range that can't show in its result.
func (in *inserter) params(s *site, input int) (quant.Params, error) {
	v := s.node.Input(input)
	if in.reader(in.choice, v, graph.Use{Graph: s.node.Graph(), Node: s.node, Index: input}) == nil {
		return in.ownParams(s, input)
	}
	if producer := in.static(in.choice, v.Producer()); producer != nil && producer.Role == graph.Movement {
		if p, ok := in.pairs[producer.key(producer.Inputs[0])]; ok {
			return p.Params, nil
		}
	}
	switch reader, at := in.resultReader(s); {
	case reader == nil || v.Consumer() != s.node:
	case s.node.Moves() == graph.Joins:
		return in.params(reader, at)
	case s.node.Is("Add"):
		if p, err := in.paramsOf(in.visible(s, input, reader.key(at))); err == nil {
			return p, nil
		}
	}
	return in.ownParams(s, input)
}

// resultReader returns a site that reads s's result in 8 bits, after any clamp that s absorbs, and at which input.
func (in *inserter) resultReader(s *site) (*site, int) {
	v := s.node.Output(0)
	if clamp := in.static(in.choice, v.Consumer()); clamp != nil && clamp.Role == graph.Clamp && in.absorbs(clamp) {
		v = clamp.node.Output(0)
	}
	for _, u := range v.Uses() {
		if reader := in.reader(in.choice, v, u); reader != nil {
			return reader, u.Index
		}
	}
	return nil, 0
}

// visible returns the range of one term of a sum, less the ends that saturate the result whatever the other term is.
// Before a residual Add and a Relu, a convolution often has a long negative tail, which would take most of the levels.
// It returns the zero Range if one of the three is unknown.
func (in *inserter) visible(s *site, input int, resultKey string) calib.Range {
	var ranges [3]calib.Range
	for i, key := range []string{s.key(input), s.key(1 - input), resultKey} {
		r, err := in.rangeOf(key)
		if err != nil {
			return calib.Range{}
		}
		ranges[i] = calib.Range{Min: min(r.Min, 0), Max: max(r.Max, 0)}
	}
	own, other, result := ranges[0], ranges[1], ranges[2]
	return calib.Range{Min: max(own.Min, result.Min-other.Max), Max: min(own.Max, result.Max-other.Min)}
}
