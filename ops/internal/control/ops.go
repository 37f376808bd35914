// Package control defines the operators that run nested graphs: If, Loop and Scan.
package control

import (
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// Ops returns the family's operators.
func Ops() []*graph.Op { return []*graph.Op{ifOp, loopOp, scanOp} }

// resultTypes returns the types of a body's outputs.
func resultTypes(body *graph.Graph) []graph.Type {
	var types []graph.Type
	for _, o := range body.Outputs() {
		types = append(types, o.Value.Type())
	}
	return types
}

// either returns the type that admits tensors of both a and b.
func either(a, b graph.Type) (graph.Type, error) {
	if a.DType != b.DType {
		return graph.Type{}, fmt.Errorf("a result is either %v or %v", a, b)
	}
	if a.Unranked || a.Rank() != b.Rank() {
		return graph.Type{DType: a.DType, Unranked: true}, nil
	}
	dims := make([]graph.Dim, a.Rank())
	for i, d := range a.Dims {
		if d == b.Dims[i] {
			dims[i] = d
		}
	}
	return graph.Type{DType: a.DType, Dims: dims}, nil
}

// single checks that an operand, if it is present, can be one element of type d.
func single(what string, t graph.Type, d tensor.DType) error {
	if shape, fixed := t.Shape(); t.DType != 0 && (t.DType != d || fixed && shape.Len() != 1) {
		return fmt.Errorf("%s is %v, want one %v", what, t, d)
	}
	return nil
}

// emit copies results to the call's first outputs. A node may have left off the later ones.
func emit(c *graph.Call, results []*tensor.Tensor) error {
	for i, t := range results[:min(len(results), len(c.Out))] {
		out, err := c.Output(i, t.DType(), t.Shape())
		if err != nil {
			return err
		}
		copy(out.Bytes(), t.Bytes())
	}
	return nil
}
