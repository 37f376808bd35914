package graph

import (
	"fmt"
	"slices"
)

// Axis checks an axis against a rank, and counts it from the start.
func Axis(axis, rank int) (int, error) {
	if axis < -rank || axis >= rank {
		return 0, fmt.Errorf("axis %d is out of range for rank %d", axis, rank)
	}
	return (axis + rank) % rank, nil
}

// Axes is [Axis] for a list, which must have no repeats.
func Axes(axes []int, rank int) ([]int, error) {
	out := make([]int, len(axes))
	for i, axis := range axes {
		var err error
		if out[i], err = Axis(axis, rank); err != nil {
			return nil, err
		}
		if slices.Contains(out[:i], out[i]) {
			return nil, fmt.Errorf("axis %d is repeated in %v", axis, axes)
		}
	}
	return out, nil
}

// Unify returns the better known of two dimensions that must be equal, and whether they can be.
func Unify(a, b Dim) (Dim, bool) {
	_, aFixed := a.Size()
	_, bFixed := b.Size()
	if bFixed || a == (Dim{}) {
		return b, !aFixed || a == b
	}
	return a, true
}

// MaySpread reports whether broadcasting an axis of size from against one of size other could repeat it. Two sizes
// that share a symbol count as equal, so an operator that relies on that must refuse a run in which they differ.
func MaySpread(from, other Dim) bool {
	size, fixed := from.Size()
	return (!fixed || size == 1) && other != Fixed(1) && (from != other || from == Dim{})
}

// Product returns the product of dims: a symbol survives only among ones.
func Product(dims ...Dim) Dim {
	product := Fixed(1)
	for _, d := range dims {
		a, aFixed := product.Size()
		b, bFixed := d.Size()
		switch {
		case aFixed && bFixed:
			product = Fixed(a * b)
		case product == Fixed(1):
			product = d
		case d != Fixed(1):
			product = Dim{}
		}
	}
	return product
}

// Swap returns the permutation that exchanges two of so many axes.
func Swap(rank, i, j int) []int {
	perm := make([]int, rank)
	for axis := range perm {
		perm[axis] = axis
	}
	perm[i], perm[j] = j, i
	return perm
}
