package diagnose

import (
	"slices"
	"strings"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/layer"
	"github.com/qcompile/qcompile/plan"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// A pair is a layer in both graphs.
type pair struct {
	*Layer
	rule        graph.Quantization // of the float node
	counterpart *graph.Node        // the product in the quantized graph
	quantizer   *graph.Node        // of a static layer's input
	// want and got are the layer's result in each graph, as real values.
	want, got *graph.Value
	gains     *gains       // nil unless channels were rescaled
	alone     *graph.Graph // lowered; nil if the layer can't be cut out

	// Of the run in progress, in which a layer in a loop has many results.
	isolated *tensor.Tensor // the last from alone
	results  []excerpt      // from the float graph, and not yet compared
}

// ONNX Runtime's quantizer adds these to the names of the nodes and values that it replaces with integer ones.
const (
	integerNode  = "_quant"
	integerValue = "_quantized"
)

// An index finds the parts of the quantized graph by name.
type index struct {
	nodes  map[string][]*graph.Node
	values map[string]*graph.Value
}

// match lists the float graph's layers, and pairs those that the quantized graph has.
func (d *diagnosis) match() (layers []Layer) {
	x := index{map[string][]*graph.Node{}, map[string]*graph.Value{}}
	for n := range d.quantized.Walk() {
		x.nodes[n.Name()] = append(x.nodes[n.Name()], n)
	}
	layer.UniqueNames(d.float)
	d.quantized.UniqueNames()
	for n := range d.quantized.Walk() {
		for _, v := range n.Outputs() {
			x.values[v.Name()] = v
			if stem, _, ok := strings.Cut(v.Name(), layer.Rescaled); ok && x.values[stem] == nil {
				x.values[stem] = v // the first such: later ones are made from it
			}
		}
	}
	for n := range d.float.Walk() {
		if layer.Rule(n).Role == graph.Layer {
			layers = append(layers, Layer{Node: n})
		}
	}
	for i := range layers {
		if p := (&pair{Layer: &layers[i], rule: layer.Rule(layers[i].Node)}); x.find(p) {
			p.describe()
			d.pairs = append(d.pairs, p)
		}
	}
	return layers
}

// find sets p's counterpart and results. A clamp counts as part of the layer before it, since a quantizer may leave its work
// to the saturation of that layer's codes.
func (x index) find(p *pair) bool {
	own := p.Node.Output(0)
	if i := slices.IndexFunc(p.Node.Outputs(), func(v *graph.Value) bool { return len(v.Uses()) > 0 }); i > 0 {
		own = p.Node.Output(i)
	}
	type guess struct {
		want *graph.Value
		name string
	}
	guesses := []guess{{own, own.Name()}, {own, own.Name() + integerValue}}
	if clamp := own.Consumer(); layer.Rule(clamp).Role == graph.Clamp && clamp.Graph() == own.Graph() {
		y := clamp.Output(0)
		// Where the clamp was dropped, the codes go by the name of its input.
		guesses = []guess{
			{y, y.Name()}, {y, y.Name() + integerValue}, {y, own.Name() + integerValue}, {own, own.Name()},
		}
	}
	for _, g := range guesses {
		if counterpart := upstream(x.values[g.name], p.isCounterpart); counterpart != nil {
			p.counterpart, p.want, p.got = counterpart, g.want, realForm(x.values[g.name])
			if p.got != nil {
				return true
			}
		}
	}
	for _, counterpart := range slices.Concat(x.nodes[p.Node.Name()], x.nodes[p.Node.Name()+integerNode]) {
		if got := counterpart.Output(slices.Index(p.Node.Outputs(), own)); p.isCounterpart(counterpart) && got != nil {
			p.counterpart, p.want, p.got = counterpart, own, got
			if got.Type().DType == tensor.Float32 {
				return true
			}
		}
	}
	return false
}

func (p *pair) isCounterpart(n *graph.Node) bool {
	return n.Is(p.Node.Op().Name, "ConvInteger", "MatMulInteger")
}

// maxSteps bounds how far from a product its conversions are looked for.
const maxSteps = 16

// upstream follows v back along the first input of each node that isn't a constant, to a node that found accepts.
func upstream(v *graph.Value, found func(*graph.Node) bool) *graph.Node {
	for range maxSteps {
		n := v.Producer()
		if n == nil || found(n) {
			return n
		}
		i := slices.IndexFunc(n.Inputs(), func(v *graph.Value) bool { return v != nil && stored(v) == nil })
		if i < 0 {
			break
		}
		v = n.Input(i)
	}
	return nil
}

// stored returns the constant that v is, or that it is converted and rearranged from, or nil.
func stored(v *graph.Value) *tensor.Tensor {
	if w, _, ok := quant.StoredBehind(v); ok {
		return w.Data()
	}
	return v.Const()
}

// realForm returns the real values that the readers of v get: those of its codes, if it is codes or only ever becomes
// them. It returns nil for codes whose scale is not at hand.
func realForm(v *graph.Value) *graph.Value {
	q := v.Producer()
	if v.Type().DType == tensor.Float32 {
		shapeOnly := func(u graph.Use) bool { return !u.ReadsElements() }
		readers := slices.DeleteFunc(slices.Clone(v.Uses()), shapeOnly)
		exact := func(u graph.Use) bool { return !u.Node.Is(quant.QuantizeOp) || u.Index != 0 || u.Graph != v.Graph() }
		if len(readers) == 0 || slices.ContainsFunc(readers, exact) {
			return v
		}
		q = readers[0].Node
	}
	codes, ok := quant.Read(q)
	if !ok || !q.Is(quant.QuantizeOp) {
		return nil
	}
	b := graph.After(codes.Codes)
	if real := codes.Real(b); b.Err() == nil {
		return real
	}
	return nil
}

// codesOf returns the integers that v is or is dequantized from, or nil.
func codesOf(v *graph.Value) *graph.Value {
	if n := v.Producer(); quant.Dequantizes(n) {
		return n.Input(0)
	}
	if v.Type().DType.Size() == 1 && v.Type().DType != tensor.Bool {
		return v
	}
	return nil
}

func quantizes(n *graph.Node) bool {
	return quant.Quantizes(n) || n.Is("DynamicQuantizeLinear")
}

// describe reads the layer's precision and range off the nodes around its counterpart.
func (p *pair) describe() {
	p.Matched, p.Precision = true, plan.Float
	if len(p.rule.Weights) > 0 {
		if w := stored(p.counterpart.Input(p.rule.Weights[0].Input)); w != nil && !w.DType().IsFloat() {
			p.Precision = plan.Weights
		}
		if w, ok := quant.Stored(p.counterpart.Input(p.rule.Weights[0].Input)); ok && w.Granularity == quant.PerBlock {
			p.Precision = plan.Blocks8
			if w.Bits() == 4 {
				p.Precision = plan.Blocks4
			}
		}
	}
	if len(p.rule.Inputs) == 0 {
		return
	}
	p.Input = layer.Key(p.Node, p.rule, p.rule.Inputs[0])
	codes := codesOf(p.counterpart.Input(p.rule.Inputs[0]))
	if codes == nil || p.Precision == plan.Float {
		return
	}
	p.Precision = plan.Static
	if q := upstream(codes, quantizes); q.Is(quant.QuantizeOp) && q.Input(1).Const() != nil {
		p.Range, p.quantizer = span(q), q
	} else if q != nil {
		p.Precision = plan.Dynamic
	}
}

// span returns the real values that the 8-bit codes of a Q node cover, or nil if it has several scales.
func span(q *graph.Node) *calib.Range {
	codes, _ := quant.Read(q)
	params, ok := codes.Params()
	if !ok {
		return nil
	}
	least, greatest := params.Range()
	return &calib.Range{Min: least, Max: greatest}
}
