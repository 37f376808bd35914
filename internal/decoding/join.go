package decoding

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
)

// Join returns one decoder that does the work of both of the [Parts], for one sequence at a time. It is
// the step, which needs no first decoder if its past may be empty, and the layers of the first decoder that project the
// encoder's output. So it has each weight once. Its caches of cross-attention grow as the others do, by [NewStates].
//
// Like the step, it may be right only for one token to a run, whatever its types say.
func Join(first, step *graph.Graph) (*graph.Graph, error) {
	ports, err := FindPart(step.Inputs(), step.Outputs())
	if err != nil {
		return nil, err
	}
	cross := slices.DeleteFunc(slices.Clone(ports.Caches), func(c Cache) bool { return !c.IsCross() })
	projections, err := projectionsOf(first, cross)
	if err != nil {
		return nil, err
	}
	g := step.Clone()
	outputs := []graph.Output{Output(g, Logits)} // and not, say, the weights of attention
	for _, c := range ports.Caches {
		if !c.IsCross() {
			outputs = append(outputs, Output(g, c.Present))
		}
	}
	g.SetOutputs(outputs...)
	g.Prune()
	narrow(g, cmp.Or(Input(g, IDs).Type().Dim(1), graph.Symbol("tokens")))
	states := g.AddInput(NewStates, projections.Inputs()[0].Type())
	b := g.Append()
	var present *graph.Value
	for i, added := range b.Inline(projections, states) {
		past := Input(g, cross[i].Past)
		readers := slices.Clone(past.Uses())
		present = b.With(graph.Attrs{"axis": LengthAxis}).Op("Concat", past, added)
		for _, u := range readers {
			u.Set(present)
		}
		g.AddOutput(graph.Output{Name: cross[i].Present, Value: present})
	}
	if err := cmp.Or(b.Err(), dropStates(b, states.Type(), present)); err != nil {
		return nil, err
	}
	g.Sort() // each projection comes just before its reader, so few are in memory at once
	g.Prune()
	return g, g.Infer()
}

// ForOne returns a copy of an encoder that takes one source at a time, and returns only [Encoded].
func ForOne(encoder *graph.Graph) (*graph.Graph, error) {
	g := encoder.Clone()
	g.SetOutputs(Output(g, Encoded))
	g.Prune()
	retype(g, func(string, []graph.Dim) {})
	return g, g.Infer()
}

// narrow has the types of g's inputs say that a run has some tokens of one sequence, and any number of encoded rows.
func narrow(g *graph.Graph, tokens graph.Dim) {
	retype(g, func(name string, dims []graph.Dim) {
		switch {
		case name == IDs || name == Positions:
			dims[1] = tokens
		case name == CachePosition:
			dims[0] = tokens
		case name == EncoderStates:
			dims[1] = graph.Symbol("new_rows")
		case isCross(name):
			dims[LengthAxis] = graph.Symbol("held_rows")
		}
	})
}

// retype fixes the first axis of each of g's inputs at 1, and lets edit change the others.
func retype(g *graph.Graph, edit func(name string, dims []graph.Dim)) {
	for _, v := range g.Inputs() {
		t := v.Type()
		if t.Rank() < 1 {
			continue
		}
		t.Dims = slices.Concat(graph.Dims(1), t.Dims[1:])
		edit(v.Name(), t.Dims)
		v.ReplaceWith(g.AddInput(v.Name(), t))
		g.RemoveInput(v)
	}
}

// projectionsOf returns the graph from the encoder's output to what the first decoder returns for some caches.
func projectionsOf(first *graph.Graph, caches []Cache) (*graph.Graph, error) {
	g := first.Clone()
	var outputs []graph.Output
	for _, c := range caches {
		outputs = append(outputs, Output(g, c.Present))
	}
	g.SetOutputs(outputs...)
	narrow(g, graph.Fixed(1))
	if err := g.Infer(); err != nil {
		return nil, err
	}
	for n := range g.Nodes() {
		fixSizes(n)
	}
	g.Prune()
	for _, v := range g.Inputs() {
		if v.Name() == EncoderStates {
			continue
		}
		if len(v.Uses()) > 0 {
			return nil, fmt.Errorf("the keys and values of the encoder's output depend on the input %q", v.Name())
		}
		g.RemoveInput(v)
	}
	return g, nil
}

// fixSizes replaces the sizes that n computes or reshapes to by those that were inferred. A projection otherwise takes
// the batch from the tokens' own activations, and may infer its heads by dividing by the rows, of which there may be 0.
func fixSizes(n *graph.Node) {
	for _, v := range n.Outputs() {
		if t := v.Operand().Known(); t != nil {
			v.ReplaceWith(graph.Constant(v.Name(), t))
		}
	}
	if !n.Is("Reshape") {
		return
	}
	var sizes []int
	open := 0
	for _, d := range n.Output(0).Type().Dims {
		size, _ := d.Size()
		if size == 0 {
			size = -1
			open++
		}
		sizes = append(sizes, size)
	}
	if open == 1 {
		n.SetInput(1, graph.Before(n).Ints(sizes...))
	}
}

// dropStates removes the input by which the steps of older exports learn the shape of the encoder's output. A cache
// of cross-attention has as many rows.
func dropStates(b graph.Builder, states graph.Type, cache *graph.Value) error {
	v := Input(b.Graph(), EncoderStates)
	if v == nil {
		return nil
	}
	width, fixed := states.Dim(2).Size()
	if !fixed || slices.ContainsFunc(v.Uses(), graph.Use.ReadsElements) {
		return fmt.Errorf("the step reads %q as well as its keys and values", EncoderStates)
	}
	rows := b.Op("Gather", b.Op("Shape", cache), b.Ints(LengthAxis))
	shape := b.With(graph.Attrs{"axis": 0}).Op("Concat", b.Ints(1), rows, b.Ints(width))
	v.ReplaceWith(b.Op("ConstantOfShape", shape))
	b.Graph().RemoveInput(v)
	return b.Err()
}
