package elementwise

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

type trackFunc = func(*graph.Node, []graph.Operand) []graph.Dim

var (
	unknown graph.Dim
	zero    = graph.Fixed(0)
	one     = graph.Fixed(1)
)

// trackEach follows shape arithmetic through an operator that applies f at each position of its broadcast inputs.
func trackEach(f func(args []graph.Dim) graph.Dim) trackFunc {
	return func(_ *graph.Node, in []graph.Operand) []graph.Dim {
		count, operands := 1, make([][]graph.Dim, len(in))
		for i, o := range in {
			elems, ok := o.Elems()
			if !ok || o.DType == tensor.Uint64 { // an int can't hold those
				return nil
			}
			operands[i] = elems
			if len(elems) != 1 {
				count = len(elems)
			}
		}
		out, args := make([]graph.Dim, count), make([]graph.Dim, len(in))
		for at := range out {
			for i, elems := range operands {
				args[i] = elems[at%len(elems)]
			}
			out[at] = f(args)
		}
		return out
	}
}

// trackFold is [trackEach] for an operator that folds its inputs from the left, in their own type.
func trackFold(f func(a, b graph.Dim) graph.Dim) trackFunc {
	return func(n *graph.Node, in []graph.Operand) []graph.Dim {
		return trackEach(func(args []graph.Dim) graph.Dim {
			result := args[0]
			for _, next := range args[1:] {
				result = f(result, next)
			}
			return narrow(result, in[0].DType)
		})(n, in)
	}
}

// narrow returns what is known of x once it is cast to d. Sizes are taken to fit 32 bits.
func narrow(x graph.Dim, d tensor.DType) graph.Dim {
	if v, ok := x.Size(); ok && d != tensor.Int64 {
		return graph.Fixed(tensor.Scalar(int64(v)).Cast(d).Ints()[0])
	}
	if d.Size() < 4 {
		return unknown
	}
	return x
}

// whenFixed lifts f to values that may be unknown.
func whenFixed(f func(a, b int) int) func(a, b graph.Dim) graph.Dim {
	return func(a, b graph.Dim) graph.Dim {
		x, xFixed := a.Size()
		y, yFixed := b.Size()
		if !xFixed || !yFixed {
			return unknown
		}
		return graph.Fixed(f(x, y))
	}
}

func trackAdd(a, b graph.Dim) graph.Dim {
	switch zero {
	case a:
		return b
	case b:
		return a
	}
	return whenFixed(func(a, b int) int { return a + b })(a, b)
}

func trackSub(a, b graph.Dim) graph.Dim {
	if b == zero {
		return a
	}
	return whenFixed(func(a, b int) int { return a - b })(a, b)
}

func trackMul(a, b graph.Dim) graph.Dim { return graph.Product(a, b) }

func trackDiv(a, b graph.Dim) graph.Dim {
	switch b {
	case zero:
		return unknown
	case one:
		return a
	}
	return whenFixed(func(a, b int) int { return a / b })(a, b)
}

// trackMod knows only the remainders on which both kinds of Mod agree.
func trackMod(a, b graph.Dim) graph.Dim {
	if b == zero || negative(a) || negative(b) {
		return unknown
	}
	return whenFixed(func(a, b int) int { return a % b })(a, b)
}

// trackEqual knows that a symbol, being a size, is not negative. It doesn't trust two uses of a symbol to be equal,
// since no run enforces that.
func trackEqual(a, b graph.Dim) graph.Dim {
	if a.Symbol() != "" && negative(b) || b.Symbol() != "" && negative(a) {
		return zero
	}
	return whenFixed(func(a, b int) int { return truth(a == b) })(a, b)
}

func trackWhere(args []graph.Dim) graph.Dim {
	switch args[0] {
	case one:
		return args[1]
	case zero:
		return args[2]
	}
	return unknown
}

func negative(d graph.Dim) bool {
	v, _ := d.Size()
	return v < 0
}

func truth(b bool) int {
	if b {
		return 1
	}
	return 0
}
