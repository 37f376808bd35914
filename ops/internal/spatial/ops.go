// Package spatial defines pooling and resizing.
package spatial

import (
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

// Ops returns the family's operators.
func Ops() []*graph.Op {
	ops := []*graph.Op{resizeOp, intResizeOp, lpPoolOp, globalLpPoolOp, maxUnpoolOp, col2ImOp}
	for _, p := range pools() {
		ops = append(ops, p.op())
	}
	return ops
}

// codeInputs is how many inputs an integer operator has in the place of the float one's first: the data, its scale and zero
// point, and the result's scale and zero point.
const codeInputs = 5

// checkCodeInputs checks those inputs.
func checkCodeInputs(in []graph.Operand) error {
	for i, d := range []tensor.DType{tensor.Uint8, tensor.Float32, tensor.Uint8, tensor.Float32, tensor.Uint8} {
		if err := rule.DType(fmt.Sprint("input ", i), in[i], d); err != nil {
			return err
		}
		if shape, ok := in[i].Shape(); i > 0 && ok && shape.Len() != 1 {
			return fmt.Errorf("input %d is %v, want one element", i, in[i].Type)
		}
	}
	return nil
}

// An encoding maps uint8 codes to real numbers.
type encoding struct {
	scale     float32
	zeroPoint uint8
}

// encodings returns those of an integer operator's input and result.
func encodings(c *graph.Call) (in, out encoding) {
	at := func(i int) encoding { return encoding{tensor.Data[float32](c.In[i])[0], c.In[i+1].Bytes()[0]} }
	return at(1), at(3)
}

// widened returns float64 scratch memory that stands in for input 0 and output 0, with the step that fills the
// first and the step that stores the second.
func widened(c *graph.Call) (x, y []float64, load, store graph.Step) {
	x, y = split.Scratch[float64](c, c.In[0].Len()), split.Scratch[float64](c, c.Out[0].Len())
	convert := func(dst, src *tensor.Tensor) graph.Step {
		return func() error {
			tensor.Convert(dst, src)
			return nil
		}
	}
	return x, y, convert(tensor.Of(x), c.In[0]), convert(c.Out[0], tensor.Of(y))
}
