package linear

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// dense contracts x with weights in the form of a layer, which is what gets quantized. It reports false if the sizes
// that it must merge are not fixed.
func dense(b graph.Builder, x, weights term, needed []rune) (term, bool) {
	shared := among(x.labels, weights.labels, true)
	c := contraction{
		x: x, weights: weights, groups: among(shared, needed, true), summed: among(shared, needed, false),
		rows: among(x.labels, shared, false), columns: among(weights.labels, shared, false),
	}
	// Sizes that differ may broadcast, and merging axes would hide that they don't fit.
	differs := func(label rune) bool {
		_, known := x.dim(label).Size()
		return x.dim(label) != weights.dim(label) && (known || len(shared) > 1)
	}
	switch shape, fixed := weights.value.Type().Shape(); {
	case !fixed || shape.Len() == 0 || len(c.summed) == 0 || slices.ContainsFunc(shared, differs):
		return term{}, false
	case len(c.groups) == 0:
		return c.byMatrix(b), true
	case weights.value.Const() == nil || weights.value.Type().DType != tensor.Float32: // MatMul needs no packing
		return term{}, false
	}
	return c.byGroups(b), true
}

// A contraction sorts the labels of a product with weights.
type contraction struct {
	x, weights     term
	rows, columns  []rune // those that only x has, and only the weights
	groups, summed []rune // those that both have, which the result keeps, and lacks
}

// reshapedWeights returns the weights with their axes in the order of labels, and then in a shape.
func (c contraction) reshapedWeights(b graph.Builder, labels []rune, shape ...int) *graph.Value {
	w := b.Op("Reshape", c.weights.arrange(b, labels), b.Ints(shape...))
	w.SetName(c.weights.value.Name())
	return w
}

// byMatrix is for a contraction without groups.
func (c contraction) byMatrix(b graph.Builder) term {
	depth, widths := c.weights.sizes(c.summed).Len(), c.weights.sizes(c.columns)
	keepRows := func(v *graph.Value, sizes ...int) *graph.Value { // a size of 0 has Reshape keep an axis as it is
		return b.Op("Reshape", v, b.Ints(append(make([]int, len(c.rows)), sizes...)...))
	}
	data := c.x.arrange(b, slices.Concat(c.rows, c.summed))
	if len(c.summed) > 1 {
		data = keepRows(data, depth)
	}
	product := b.Op("MatMul", data, c.reshapedWeights(b, slices.Concat(c.summed, c.columns), depth, widths.Len()))
	if len(c.columns) != 1 {
		product = keepRows(product, widths...)
	}
	return term{product, slices.Concat(c.rows, c.columns)}
}

// byGroups makes the rows the positions of a pointwise convolution in groups. Lowering cancels the transposes.
func (c contraction) byGroups(b graph.Builder) term {
	outputs := slices.Concat(c.groups, c.columns)
	groups, depth, widths := c.weights.sizes(c.groups).Len(), c.weights.sizes(c.summed).Len(), c.weights.sizes(outputs)
	filters := c.reshapedWeights(b, slices.Concat(outputs, c.summed), widths.Len(), depth, 1)
	data := c.x.arrange(b, slices.Concat(c.rows, c.groups, c.summed))
	image := b.Transpose(b.Op("Reshape", data, b.Ints(1, -1, groups*depth)), 0, 2, 1)
	product := b.Transpose(b.With(graph.Attrs{"group": groups}).Op("Conv", image, filters), 0, 2, 1)
	rows := b.Op("Slice", b.Op("Shape", data), b.Ints(0), b.Ints(len(c.rows)))
	shape := b.With(graph.Attrs{"axis": 0}).Op("Concat", rows, b.Ints(widths...))
	return term{b.With(graph.Attrs{"allowzero": 1}).Op("Reshape", product, shape), slices.Concat(c.rows, outputs)}
}

func (t term) dim(label rune) graph.Dim { return t.value.Type().Dim(slices.Index(t.labels, label)) }

// sizes returns those of some axes of a term whose shape is fixed.
func (t term) sizes(labels []rune) tensor.Shape {
	shape := make(tensor.Shape, len(labels))
	for i, label := range labels {
		shape[i], _ = t.dim(label).Size()
	}
	return shape
}
