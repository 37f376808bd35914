package fold

import (
	"context"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/tensor"
)

// Widen makes a float16 or bfloat16 model compute in float32. Afterwards only the top graph's inputs and outputs have
// those types, each beside a Cast.
var Widen = passes.Pass{Name: "widen-float16", Doc: "Compute float16 models in float32.", Run: widen}

// typeAttrs are the attributes by which ONNX operators name an element type.
var typeAttrs = []string{
	"to", "dtype", "output_dtype", "output_datatype", "precision", "softmax_precision", "stash_type",
}

func widen(_ context.Context, g *graph.Graph, _ *passes.Env) error {
	half := func(v *graph.Value) bool { return v.Type().DType.IsHalf() }
	cast := func(b graph.Builder, v *graph.Value, d tensor.DType) *graph.Value {
		return b.With(graph.Attrs{"to": int(d)}).Op("Cast", v)
	}
	b, found := g.Append(), false
	wide := widening{}
	for _, v := range g.Constants() {
		if half(v) {
			wide[v] = graph.Constant(v.Name(), v.Const().Cast(tensor.Float32))
			found = true
		}
	}
	for n := range g.Walk() {
		for _, v := range append(n.Inputs(), n.Outputs()...) {
			found = found || v != nil && half(v)
		}
	}
	if !found {
		return nil
	}

	// Types change everywhere at once, so wide nodes are built after the old ones, which die as the outputs move.
	nodes := slices.Collect(g.Nodes())
	for _, v := range g.Inputs() {
		if half(v) {
			wide[v] = cast(b.Named(v.Name()), v, tensor.Float32)
		}
	}
	outputs := g.Outputs()
	for i, v := range widenNodes(b, nodes, outputs, wide) {
		if old := outputs[i].Value; half(old) {
			if v.Name() == old.Name() {
				v.SetName("")
			}
			v = cast(b.Named(old.Name()), v, old.Type().DType)
			v.SetName(old.Name())
		}
		graph.Use{Graph: g, Index: i}.Set(v)
	}
	return b.Err()
}

// A widening maps values to their wide forms.
type widening map[*graph.Value]*graph.Value

// widenNodes builds the wide form of a graph's nodes, and returns that of its outputs.
func widenNodes(b graph.Builder, nodes []*graph.Node, outputs []graph.Output, wide widening) []*graph.Value {
	widened := func(v *graph.Value) *graph.Value {
		if w, ok := wide[v]; ok {
			return w
		}
		return v
	}
	for _, n := range nodes {
		inputs := n.Inputs()
		for i, v := range inputs {
			inputs[i] = widened(v)
		}
		if n.Is("BitCast") {
			wide[n.Output(0)] = widenBitCast(b.Named(n.Name()), n, inputs[0])
			continue
		}
		w := b.Named(n.Name()).With(widenAttrs(b, n, wide)).Node(n.Op().Name, len(n.Outputs()), inputs...)
		for i, v := range n.Outputs() {
			wide[v] = w.Output(i)
			wide[v].SetName(v.Name())
		}
	}
	var results []*graph.Value
	for _, o := range outputs {
		results = append(results, widened(o.Value))
	}
	return results
}

// widenBitCast keeps a BitCast's own types between two conversions, since its result depends on them.
func widenBitCast(b graph.Builder, n *graph.Node, x *graph.Value) *graph.Value {
	narrow := b.With(graph.Attrs{"to": int(n.Input(0).Type().DType)}).Op("Cast", x)
	y := b.With(graph.Attrs{"to": int(wider(n.Output(0).Type().DType))}).Op("Cast", b.Like(n, narrow).Output(0))
	y.SetName(n.Output(0).Name())
	return y
}

func widenAttrs(b graph.Builder, n *graph.Node, wide widening) graph.Attrs {
	attrs := n.Attrs()
	for _, name := range typeAttrs {
		if attrs[name] == int(tensor.Float16) || attrs[name] == int(tensor.BFloat16) {
			attrs[name] = int(tensor.Float32)
		}
	}
	for name, attr := range attrs {
		switch attr := attr.(type) {
		case *tensor.Tensor:
			attrs[name] = attr.Cast(wider(attr.DType()))
		case *graph.Graph:
			body := b.Nest()
			for _, v := range attr.Inputs() {
				wide[v] = body.Graph().AddInput(v.Name(), v.Type().As(wider(v.Type().DType)))
			}
			body.Graph().Return(widenNodes(body, slices.Collect(attr.Nodes()), attr.Outputs(), wide)...)
			attrs[name] = body.Graph()
		}
	}
	return attrs
}

func wider(d tensor.DType) tensor.DType {
	if d.IsHalf() {
		return tensor.Float32
	}
	return d
}
