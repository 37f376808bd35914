package encoder

import (
	"bytes"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// maxMaskDepth bounds the nodes that [unbroadcast] looks through.
const maxMaskDepth = 12

// unbroadcast returns the smallest value that it can prove to broadcast to v. Exporters spread a mask of keys over all
// queries, which would take memory that is quadratic in the length, and hide that it is the same for each.
func unbroadcast(b graph.Builder, v *graph.Value) *graph.Value {
	return shrinker{b, map[*graph.Value]*graph.Value{}}.shrink(v, maxMaskDepth)
}

type shrinker struct {
	graph.Builder
	done map[*graph.Value]*graph.Value
}

func (s shrinker) shrink(v *graph.Value, depth int) *graph.Value {
	if v != nil && s.done[v] == nil {
		s.done[v] = s.shrunk(v, depth)
	}
	return s.done[v]
}

func (s shrinker) shrunk(v *graph.Value, depth int) *graph.Value {
	n := v.Producer()
	switch {
	case v.Const() != nil:
		if t := withoutRepeats(v.Const()); t != v.Const() {
			return s.Const(t)
		}
	case n == nil || depth == 0:
	case n.Is("Expand"):
		return s.shrink(n.Input(0), depth-1)
	case n.Is("ConstantOfShape"):
		return s.With(n.Attrs()).Op("ConstantOfShape", s.Ints(1))
	case n.Is("GreaterOrEqual", "Less") && countsUp(n.Input(0)) && isInt(n.Input(1), 0):
		return s.Const(tensor.Scalar(n.Is("GreaterOrEqual"))) // how transformers says that every query may attend
	case n.Op().Pointwise && len(n.Outputs()) == 1:
		inputs := n.Inputs()
		for i, input := range inputs {
			inputs[i] = s.shrink(input, depth-1)
		}
		if !slices.Equal(inputs, n.Inputs()) {
			return s.Like(n, inputs...).Output(0)
		}
	}
	return v
}

// countsUp reports whether v holds 0, 1 and so on, in any shape.
func countsUp(v *graph.Value) bool {
	n := reshaped(v).Producer()
	return n.Is("Range") && isInt(n.Input(0), 0) && isInt(n.Input(2), 1)
}

// isInt reports whether v is an integer constant whose one element is want.
func isInt(v *graph.Value, want int) bool {
	t := v.Const()
	return t != nil && t.Len() == 1 && !t.DType().IsFloat() && t.Ints()[0] == want
}

// withoutRepeats returns t with a size of 1 on each axis along which it does not vary.
func withoutRepeats(t *tensor.Tensor) *tensor.Tensor {
	for axis := range t.Rank() {
		shape := slices.Clone(t.Shape())
		size, run := shape[axis], shape[axis+1:].Len()*t.DType().Size()
		if size == 1 || t.Len() == 0 {
			continue
		}
		var kept []byte
		for block := range slices.Chunk(t.Bytes(), size*run) {
			if bytes.Equal(block[run:], block[:len(block)-run]) {
				kept = append(kept, block[:run]...)
			}
		}
		shape[axis] = 1
		if smaller, err := tensor.FromBytes(t.DType(), shape, kept); err == nil { // every block was kept
			t = smaller
		}
	}
	return t
}

// ranked returns v with as many leading axes added as bring it to the given rank.
func ranked(b graph.Builder, v *graph.Value, rank int) *graph.Value {
	if missing := rank - v.Type().Rank(); missing > 0 {
		return b.Op("Unsqueeze", v, b.Ints([]int{0, 1, 2, 3}[:missing]...))
	}
	return v
}
