package integer

import (
	"cmp"
	"fmt"
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

// The operators of the domain qcompile take a range as two inputs, in either of two forms. If the second is a float32,
// they are the least and the greatest real value. Otherwise they are a scale and a zero point, which is of the data's
// type and is 0 if omitted.

// leastScale keeps a scale normal, and its reciprocal finite, when a range is empty.
const leastScale = 0x1p-100

// fromBounds returns the scale and zero point for real values from lo to hi. Signed types are symmetric; the range
// of uint8 is widened to hold zero.
func fromBounds(d tensor.DType, lo, hi float32) (scale float32, zeroPoint uint8) {
	switch d {
	case tensor.Int32:
		return max(float32(float64(max(-lo, hi))/math.MaxInt32), leastScale), 0
	case tensor.Int8:
		return max(max(-lo, hi)/math.MaxInt8, leastScale), 0
	}
	lo, hi = min(lo, 0), max(hi, 0)
	scale = max((hi-lo)/math.MaxUint8, leastScale)
	return scale, uint8(min(math.RoundToEven(float64(-lo/scale)), math.MaxUint8))
}

// checkRange checks the form of a range for data of type d. Only a scale may have several elements, and only if many.
func checkRange(what string, d tensor.DType, first, second graph.Operand, many bool) error {
	single := func(o graph.Operand) bool {
		_, ok := graph.Unify(graph.Product(o.Dims...), graph.Fixed(1))
		return ok
	}
	if first.DType != tensor.Float32 || !single(second) || !single(first) && (!many || second.DType == tensor.Float32) {
		return fmt.Errorf("%s is %v and %v, want a float32 min and max, or a float32 scale and a zero point",
			what, first.Type, second.Type)
	}
	return rule.DType("the zero point of "+what, second, tensor.Float32, d)
}

// resultType returns the 8-bit type that a range's zero point gives, or else n's attribute "to".
func resultType(n *graph.Node, second graph.Operand) (tensor.DType, error) {
	d := tensor.DType(n.Int("to"))
	if second.Present() && second.DType != tensor.Float32 {
		d = second.DType
	}
	if d != tensor.Uint8 && d != tensor.Int8 {
		return 0, fmt.Errorf("the result would be %v, want uint8 or int8", d)
	}
	return d, nil
}

// A mapping is the scale and zero point that a range has in the run in progress.
type mapping struct {
	scales  *tensor.Tensor
	scale   *float32 // the first of scales
	zero    *uint8   // the bits of an 8-bit zero point
	flip    uint8    // turns the data's bits into a uint8 of the same rank
	resolve graph.Step
}

// mappingOf binds a range for data of type d. The mapping's resolve, unless it is nil, must run before it is read.
func mappingOf(d tensor.DType, first, second *tensor.Tensor) mapping {
	m := mapping{scales: first, zero: new(uint8)}
	if d == tensor.Int8 {
		m.flip = 0x80
	}
	if second != nil && second.DType() == tensor.Float32 {
		lo, hi := tensor.Data[float32](first), tensor.Data[float32](second)
		m.scales = tensor.New(tensor.Float32)
		m.resolve = func() error {
			if !(lo[0] <= hi[0] && hi[0]-lo[0] <= math.MaxFloat32) {
				return fmt.Errorf("the range from %g to %g is not finite and ordered", lo[0], hi[0])
			}
			*m.scale, *m.zero = fromBounds(d, lo[0], hi[0])
			return nil
		}
	} else if second != nil && d == tensor.Int32 {
		zero := tensor.Data[int32](second)
		m.resolve = func() error {
			if zero[0] != 0 {
				return fmt.Errorf("the zero point of int32 data is %d, want 0", zero[0])
			}
			return nil
		}
	} else if second != nil {
		m.zero = &second.Bytes()[0]
	}
	if m.scales.Len() > 0 {
		m.scale = &tensor.Data[float32](m.scales)[0]
	}
	return m
}

// unsignedZero returns the zero point of the data as uint8.
func (m *mapping) unsignedZero() uint8 { return *m.zero ^ m.flip }

// output returns the rounding to the data as uint8, within limits.
func (m *mapping) output(lo, hi uint8) vec.Output {
	return vec.Output{ZeroPoint: m.unsignedZero(), Lo: lo, Hi: hi}
}

// restore gives results of [mapping.output] the data's own type.
func (m *mapping) restore(results []uint8) {
	if m.flip != 0 {
		vec.FlipSign(results, results)
	}
}

// checkOperands checks that in starts with two 8-bit operands, each followed by its range, and returns the type that
// they broadcast to.
func checkOperands(in []graph.Operand) (graph.Type, error) {
	t, err := rule.Broadcast(in[0].Type, in[3].Type)
	return t, cmp.Or(err,
		rule.DType("the first operand", in[0], bytes...),
		checkRange("the first range", in[0].DType, in[1], in[2], false),
		rule.DType("the second operand", in[3], bytes...),
		checkRange("the second range", in[3].DType, in[4], in[5], false))
}

var (
	bytes  = []tensor.DType{tensor.Uint8, tensor.Int8}
	scalar = graph.Type{DType: tensor.Float32}
	// toInt8 declares the type of a result whose range has no zero point to give it.
	toInt8 = graph.Attrs{"to": int(tensor.Int8)}
)

// setScalars gives values to those of the outputs that a node has.
func setScalars(outputs []*tensor.Tensor, first, second float32) {
	for i, v := range [...]float32{first, second} {
		if outputs[i] != nil {
			tensor.Data[float32](outputs[i])[0] = v
		}
	}
}
