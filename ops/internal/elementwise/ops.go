// Package elementwise defines the operators that compute each element of their result on its own: functions,
// activations, arithmetic, comparisons, logic and casts.
//
// float32 runs on package vec. Every other element type has one plain loop for each operation.
package elementwise

import (
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

// Ops returns the family's operators.
func Ops() []*graph.Op {
	ops := slices.Concat(arithmeticOps(), logicOps(), castOps(), bitOps(), []*graph.Op{clipOp(), powOp(), geGLU})
	for _, f := range slices.Concat(functions, activations) {
		ops = append(ops, f.op())
	}
	return ops
}

// The sets of element types that operators take.
var (
	booleans = []tensor.DType{tensor.Bool}
	floats   = []tensor.DType{tensor.Float16, tensor.Float32, tensor.Float64}
	signed   = slices.Concat(floats, []tensor.DType{tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64})
	numbers  = slices.Concat(signed, []tensor.DType{tensor.Uint8, tensor.Uint16, tensor.Uint32, tensor.Uint64})
	anything = slices.Concat(numbers, booleans)
)

type inferFunc = func(n *graph.Node, in []graph.Operand) ([]graph.Type, error)

// pointwise starts the definition of an operator with one output.
func pointwise(name string, inputs int, infer inferFunc) *graph.Op {
	return &graph.Op{Name: name, Inputs: rule.Exactly(inputs), Outputs: rule.Exactly(1), Pointwise: true, Infer: infer}
}

// uniform returns the shape rule of an operator whose inputs and output share one of the allowed element types.
func uniform(allowed []tensor.DType) inferFunc {
	return func(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		if err := rule.DType("the input", in[0], allowed...); err != nil {
			return nil, err
		}
		if err := rule.SameDType(in...); err != nil {
			return nil, err
		}
		return broadcastAs(in[0].DType, in)
	}
}

// predicate is [uniform] for an operator whose output is boolean.
func predicate(allowed []tensor.DType) inferFunc {
	infer := uniform(allowed)
	return func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		out, err := infer(n, in)
		if err != nil {
			return nil, err
		}
		return []graph.Type{out[0].As(tensor.Bool)}, nil
	}
}

func broadcastAs(d tensor.DType, in []graph.Operand) ([]graph.Type, error) {
	types := make([]graph.Type, len(in))
	for i, o := range in {
		if !o.Present() {
			return nil, fmt.Errorf("input %d is required", i)
		}
		types[i] = o.Type
	}
	t, err := rule.Broadcast(types...)
	return []graph.Type{t.As(d)}, err
}

// quantized returns a quantization rule that holds for float32 nodes that pass the check, which may be nil.
func quantized(q graph.Quantization, check func(*graph.Node) error) func(*graph.Node) (graph.Quantization, error) {
	return func(n *graph.Node) (graph.Quantization, error) {
		if d := dtype(n); d != tensor.Float32 {
			return graph.Quantization{}, fmt.Errorf("it computes in %v", d)
		}
		if check != nil {
			if err := check(n); err != nil {
				return graph.Quantization{}, err
			}
		}
		return q, nil
	}
}

// The quantizations of operators with one input that varies.
var (
	asTable = graph.Quantization{Role: graph.Arithmetic, Inputs: []int{0}}
	asClamp = graph.Quantization{Role: graph.Clamp, Inputs: []int{0}}
)

// dtype returns the element type of n's first input.
func dtype(n *graph.Node) tensor.DType { return n.Input(0).Type().DType }
