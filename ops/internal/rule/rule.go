// Package rule holds the steps that the shape rules of several operator families share.
package rule

import (
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// Exactly returns the arity that admits only n.
func Exactly(n int) graph.Arity { return graph.Arity{Min: n, Max: n} }

// Between returns the arity from least to most.
func Between(least, most int) graph.Arity { return graph.Arity{Min: least, Max: most} }

// One returns the result of a shape rule for one output.
func One(d tensor.DType, dims []graph.Dim) ([]graph.Type, error) {
	return []graph.Type{{DType: d, Dims: dims}}, nil
}

// Unranked returns the result of a shape rule that knows only the element type of its one output.
func Unranked(d tensor.DType) ([]graph.Type, error) {
	return []graph.Type{{DType: d, Unranked: true}}, nil
}

// DType checks that an operand, if it is present, has one of the given element types. Where they include float32
// and float16, bfloat16 passes too: both 16-bit types are widened before a kernel sees them.
func DType(what string, o graph.Operand, allowed ...tensor.DType) error {
	widens := o.DType == tensor.BFloat16 &&
		slices.Contains(allowed, tensor.Float16) && slices.Contains(allowed, tensor.Float32)
	if o.Present() && !widens && !slices.Contains(allowed, o.DType) {
		return fmt.Errorf("%s is %v, want one of %v", what, o.DType, allowed)
	}
	return nil
}

// Float32 checks that n's first input is float32.
func Float32(n *graph.Node) error { return DType("the input", n.Input(0).Operand(), tensor.Float32) }

// SameDType checks that the operands that are present have the first one's element type.
func SameDType(in ...graph.Operand) error {
	for _, o := range in[1:] {
		if err := DType("an operand", o, in[0].DType); err != nil {
			return err
		}
	}
	return nil
}

// Broadcast returns the type that the given ones broadcast to, by NumPy's rules, with the first one's element type.
func Broadcast(types ...graph.Type) (graph.Type, error) {
	rank := 0
	for _, t := range types {
		if t.Unranked {
			return graph.Type{DType: types[0].DType, Unranked: true}, nil
		}
		rank = max(rank, t.Rank())
	}
	one := graph.Fixed(1)
	dims := slices.Repeat([]graph.Dim{one}, rank)
	for _, t := range types {
		for i, d := range t.Dims {
			at := &dims[rank-t.Rank()+i]
			_, atFixed := at.Size()
			_, dFixed := d.Size()
			switch {
			case d == one || d == *at:
			case *at == one || dFixed && !atFixed:
				*at = d
			case dFixed:
				return graph.Type{}, fmt.Errorf("shapes %v do not broadcast", types)
			case !atFixed: // either may turn out to be 1
				*at = graph.Dim{}
			}
		}
	}
	return graph.Type{DType: types[0].DType, Dims: dims}, nil
}
