package elementwise

import (
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/broadcast"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

var integers = []tensor.DType{
	tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64, tensor.Uint8, tensor.Uint16, tensor.Uint32, tensor.Uint64,
}

func bitOps() []*graph.Op {
	return []*graph.Op{
		commutative(bitwise("BitwiseAnd", 2, zip(func(x, y byte) byte { return x & y }))),
		commutative(bitwise("BitwiseOr", 2, zip(func(x, y byte) byte { return x | y }))),
		commutative(bitwise("BitwiseXor", 2, zip(func(x, y byte) byte { return x ^ y }))),
		bitwise("BitwiseNot", 1, each(func(x byte) byte { return ^x })),
		bitShiftOp(), bitCastOp(),
	}
}

// bitwise defines an operator that treats each bit alike, so that one loop over bytes serves every type.
func bitwise(name string, inputs int, loop broadcast.Loop) *graph.Op {
	op := pointwise(name, inputs, uniform(integers))
	op.Since, op.Prepare = 18, always(flat(loop))
	return op
}

func bitShiftOp() *graph.Op {
	infer := uniform(integers)
	op := pointwise("BitShift", 2, func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		if err := rule.Choice(n, "direction", "LEFT", "RIGHT"); err != nil {
			return nil, err
		}
		return infer(n, in)
	})
	op.Attrs, op.Required = graph.Attrs{"direction": ""}, []string{"direction"}
	shifts := map[tensor.DType]func(left bool) broadcast.Loop{
		tensor.Int8: shift[int8], tensor.Int16: shift[int16], tensor.Int32: shift[int32], tensor.Int64: shift[int64],
		tensor.Uint8: shift[uint8], tensor.Uint16: shift[uint16],
		tensor.Uint32: shift[uint32], tensor.Uint64: shift[uint64],
	}
	op.Prepare = func(n *graph.Node) (graph.Kernel, error) {
		return flat(shifts[dtype(n)](n.Text("direction") == "LEFT")), nil
	}
	return op
}

// shift takes a negative count for a huge one, which shifts every bit out, as the standard asks.
func shift[T integer](left bool) broadcast.Loop {
	if left {
		return zip(func(x, count T) T { return x << uint64(count) })
	}
	return zip(func(x, count T) T { return x >> uint64(count) })
}

func bitCastOp() *graph.Op {
	op := pointwise("BitCast", 1, func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		to, err := rule.NamedDType(n, "to", 0)
		if err == nil && to.Bits() != in[0].DType.Bits() {
			err = fmt.Errorf("%v and %v differ in width", in[0].DType, to)
		}
		return []graph.Type{in[0].As(to)}, err
	})
	op.Since, op.Attrs, op.Required = 26, graph.Attrs{"to": 0}, []string{"to"}
	op.Prepare = func(n *graph.Node) (graph.Kernel, error) {
		if n.Output(0).Type().DType == tensor.Bool { // other kernels rely on true being 1
			return flat(each(func(x byte) byte { return min(x, 1) })), nil
		}
		return flat(func(dst, a, _, _ []byte) { copy(dst, a) }), nil
	}
	return op
}
