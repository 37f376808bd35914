package rule

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// Floating checks that the operands that are present have one floating-point element type.
func Floating(in ...graph.Operand) error {
	if !in[0].DType.IsFloat() {
		return fmt.Errorf("the input is %v, want floats", in[0].DType)
	}
	return SameDType(in...)
}

// Shaped checks that an operand, if it is present, can have the given dimensions. The zero Dim admits any size.
func Shaped(what string, o graph.Operand, dims ...graph.Dim) error {
	if !o.Present() || o.Unranked {
		return nil
	}
	fits := slices.EqualFunc(o.Dims, dims, func(have, want graph.Dim) bool {
		_, ok := graph.Unify(have, want)
		return ok
	})
	if !fits {
		return fmt.Errorf("%s is %v, want %v", what, o.Type, graph.Type{DType: o.DType, Dims: dims})
	}
	return nil
}

// Count checks that an operand, if it is present, is one integer no less than least, and returns what is known of it.
func Count(what string, o graph.Operand, least int) (graph.Dim, error) {
	if !o.Present() {
		return graph.Dim{}, nil
	}
	if err := DType(what, o, tensor.Int32, tensor.Int64); err != nil {
		return graph.Dim{}, err
	}
	if shape, ok := o.Shape(); ok && shape.Len() != 1 {
		return graph.Dim{}, fmt.Errorf("%s is %v, want one element", what, o.Type)
	}
	count, known := o.Ints()
	if !known {
		return graph.Dim{}, nil
	}
	if count[0] < least {
		return graph.Dim{}, fmt.Errorf("%s is %d, want at least %d", what, count[0], least)
	}
	return graph.Fixed(count[0]), nil
}

// Choice checks that a text attribute has one of the allowed values.
func Choice(n *graph.Node, attr string, allowed ...string) error {
	if !slices.Contains(allowed, n.Text(attr)) {
		return fmt.Errorf("%s is %q, want one of %q", attr, n.Text(attr), allowed)
	}
	return nil
}

// NamedDType returns the element type that an attribute names, or fallback if it is 0.
func NamedDType(n *graph.Node, attr string, fallback tensor.DType) (tensor.DType, error) {
	code := cmp.Or(n.Int(attr), int(fallback))
	d := tensor.DType(code)
	if int(d) != code || !d.Valid() {
		return 0, fmt.Errorf("%s is %d, which is no element type that is supported", attr, code)
	}
	return d, nil
}
