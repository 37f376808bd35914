// Package randomgraph makes seeded, valid graphs of ONNX operators, for property tests.
//
// Every activation has the batch as its first axis, and stays near 1 in size. Every operator is used in a way that is
// continuous in its input and amplifies it little, so two correct evaluations of a graph differ only slightly.
package randomgraph

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/tensor"
)

// A Kind says how a graph is quantized.
type Kind int

// The kinds.
const (
	Float     Kind = iota
	Quantized      // Q/DQ pairs on most activations, and weights in 8 bits
	Narrow         // only what ONNX Runtime fuses exactly: one scale for an activation, and weights in 7 bits
)

func (k Kind) String() string { return []string{"float", "quantized", "narrow"}[k] }

// maxElements bounds an activation's size for a batch of 1.
const maxElements = 4096

// New returns the graph for a seed. Its one input, x, has a first axis of any size.
func New(seed uint64, kind Kind) (*graph.Graph, error) {
	g := graph.New(ops.Standard())
	m := &maker{Builder: g.Append(), Rand: rand.New(rand.NewPCG(seed, uint64(kind))), kind: kind}
	m.signed = m.chance(3)
	channels := pick(m, 1, 3, 4, 8, 13, 16, 24)
	shape := pick(m,
		[]int{channels, m.between(3, 12), m.between(3, 12)}, []int{channels, 8, 8}, []int{channels, 6, 10},
		[]int{channels, m.between(2, 30)}, []int{m.between(2, 70)})
	dims := append([]graph.Dim{graph.Symbol("batch")}, graph.Dims(shape...)...)
	x := m.link(g.AddInput("x", graph.Type{DType: tensor.Float32, Dims: dims}))
	g.AddOutput(graph.Output{Name: "y", Value: m.grow(x, m.between(2, 12))})
	if m.chance(3) {
		g.AddOutput(graph.Output{Name: "tap", Value: pick(m, m.values...)})
	}
	if err := m.Err(); err != nil {
		return nil, fmt.Errorf("%v graph %d: %w", kind, seed, err)
	}
	g.Prune()
	g.UniqueNames()
	return g, nil
}

// A maker adds to one graph.
type maker struct {
	graph.Builder
	*rand.Rand
	kind   Kind
	signed bool           // most activations are int8
	values []*graph.Value // the activations in scope
	depth  int
}

// A move builds on x, or returns nil if it doesn't suit x's shape.
type move func(m *maker, x *graph.Value) *graph.Value

// grow makes that many moves, each on the result of the last.
func (m *maker) grow(x *graph.Value, count int) *graph.Value {
	moves := []move{
		conv, conv, conv, conv, conv, convTranspose, dense, dense, pool, pool, globalPool, batchNorm,
		activation, activation, longForm, affine, residual, residual, residual, gate, normalize, reduction, selfProduct,
		transpose, reshape, concat, slice, split, pad, resize, gather, blocks, branch, loop, scan, attention, attention,
		fused, warp, rotate, gatedUnit, normPool,
	}
	for count > 0 && m.Err() == nil {
		if y := pick(m, moves...)(m, x); y != nil && sizes(y).Len() <= maxElements {
			x, count = m.link(y), count-1
		}
	}
	return x
}

// link makes v an activation that later moves can use.
func (m *maker) link(v *graph.Value) *graph.Value {
	if m.kind != Float && !m.chance(6) {
		v = m.pair(v)
	}
	m.values = append(m.values, v)
	return v
}

// sizes returns v's shape, with 1 for the batch.
func sizes(v *graph.Value) tensor.Shape {
	shape := make(tensor.Shape, v.Type().Rank())
	for i, d := range v.Type().Dims {
		shape[i], _ = d.Size()
	}
	if len(shape) > 0 {
		shape[0] = 1
	}
	return shape
}

// earlier returns an activation in scope whose shape fits.
func (m *maker) earlier(fits func(tensor.Shape) bool) *graph.Value {
	return pick(m, slices.DeleteFunc(slices.Clone(m.values), func(v *graph.Value) bool { return !fits(sizes(v)) })...)
}

func pick[T any](m *maker, choices ...T) T { return choices[m.IntN(len(choices))] }

// chance is true one time in n.
func (m *maker) chance(n int) bool { return m.IntN(n) == 0 }

func (m *maker) between(least, most int) int { return least + m.IntN(most-least+1) }

// axis returns one of x's axes other than the batch, and a way to spell it.
func (m *maker) axis(x *graph.Value) (axis, spelled int) {
	axis = m.between(1, x.Type().Rank()-1)
	return axis, pick(m, axis, axis-x.Type().Rank())
}

// uniform returns a tensor of floats between two bounds.
func (m *maker) uniform(least, most float32, shape ...int) *tensor.Tensor {
	t := tensor.New(tensor.Float32, shape...)
	for i, data := 0, tensor.Data[float32](t); i < len(data); i++ {
		data[i] = least + (most-least)*m.Float32()
	}
	return t
}
