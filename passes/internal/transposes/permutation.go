package transposes

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
)

// A permutation is a transpose: axis i of its result is axis p[i] of its input.
type permutation []int

// permutationOf returns what n does, or nil if n is not a Transpose of a tensor whose rank is known and not zero.
func permutationOf(n *graph.Node) permutation {
	if !n.Is("Transpose") || n.Input(0).Type().Rank() < 1 {
		return nil
	}
	p, _ := dialect.Permutation(n, n.Input(0).Type().Rank()) // the shape rule has checked it
	return p
}

func (p permutation) identity() bool { return slices.IsSorted(p) }

// toChannelsFirst reports whether p moves the last axis to second place.
func (p permutation) toChannelsFirst() bool {
	return len(p) > 2 && p[0] == 0 && p[1] == len(p)-1 && slices.IsSorted(p[2:])
}

func (p permutation) inverse() permutation {
	q := make(permutation, len(p))
	for i, axis := range p {
		q[axis] = i
	}
	return q
}

// then returns the permutation that does p and then q.
func (p permutation) then(q permutation) permutation { return p.move(q...) }

// move returns the axes of p's input that are the given axes of its result, which may count from the end.
func (p permutation) move(axes ...int) []int {
	moved := make([]int, len(axes))
	for i, axis := range axes {
		moved[i] = p[(axis+len(p))%len(p)]
	}
	return moved
}

// without returns what p does to the other axes of an input that has lost the given ones.
func (p permutation) without(axes []int) permutation {
	rest := slices.DeleteFunc(slices.Clone(p), func(axis int) bool { return slices.Contains(axes, axis) })
	sorted := slices.Sorted(slices.Values(rest))
	for i, axis := range rest {
		rest[i] = slices.Index(sorted, axis)
	}
	return rest
}

// free reports whether p leaves the elements of an input of type t in their order. Missing leading axes have size 1.
func (p permutation) free(t graph.Type) bool {
	missing := len(p) - t.Rank()
	return slices.IsSorted(slices.DeleteFunc(slices.Clone(p), func(axis int) bool {
		return axis < missing || t.Dim(axis-missing) == graph.Fixed(1)
	}))
}

// apply returns x transposed by p, after giving it any leading axes that it lacks. It folds a constant, and starts
// from the input of a transpose that x comes from.
func (p permutation) apply(b graph.Builder, x *graph.Value) *graph.Value {
	missing := len(p) - x.Type().Rank()
	if t := x.Const(); t != nil {
		shape := append(slices.Repeat([]int{1}, missing), t.Shape()...)
		return graph.Constant(x.Name(), t.Reshape(shape...).Transpose(p...))
	}
	if missing > 0 {
		x = b.Op("Unsqueeze", x, b.Ints(firstAxes(missing)...))
	}
	if first := permutationOf(x.Producer()); first != nil {
		p, x = first.then(p), x.Producer().Input(0)
	}
	return b.Transpose(x, p...)
}

func firstAxes(count int) []int {
	axes := make([]int, count)
	for i := range axes {
		axes[i] = i
	}
	return axes
}
