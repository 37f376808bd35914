package graph

import (
	"fmt"
	"math"
	"slices"

	"github.com/qcompile/qcompile/tensor"
)

const (
	maxRank    = 64      // as in NumPy
	maxTracked = maxRank // the most elements that shape arithmetic is followed through
)

// An Operand is what a shape rule knows of an input. For an omitted input it is the zero Operand.
type Operand struct {
	Type
	Data    *tensor.Tensor // the elements, if they are known
	tracked []Dim
}

// Present reports whether the input was given.
func (o Operand) Present() bool { return o.DType != 0 }

// trackable reports whether o is a short vector or a scalar of integers or booleans, and how short.
func (o Operand) trackable() (count int, ok bool) {
	if !o.Present() || o.DType.IsFloat() || o.Unranked || len(o.Dims) > 1 {
		return 0, false
	}
	if len(o.Dims) == 0 {
		return 1, true
	}
	count, ok = o.Dims[0].Size()
	return count, ok && count <= maxTracked
}

// Elems returns what is known of each element of a short integer vector or scalar, such as a shape. It fails if not
// even their number is known. The caller must not change the slice.
func (o Operand) Elems() ([]Dim, bool) {
	count, ok := o.trackable()
	switch {
	case !ok:
		return nil, false
	case o.Data != nil:
		return Dims(o.Data.Ints()...), true
	case o.tracked != nil:
		return o.tracked, true
	}
	return make([]Dim, count), true
}

// WithElems returns o with what is known of each of its elements, if [Operand.Elems] gives as many.
func (o Operand) WithElems(elems ...Dim) Operand {
	if count, ok := o.trackable(); ok && count == len(elems) {
		o.tracked = elems
	}
	return o
}

// Known returns o's elements, if they are data or follow from shape arithmetic, and otherwise nil.
func (o Operand) Known() *tensor.Tensor {
	if o.Data != nil || o.tracked == nil {
		return o.Data
	}
	ints, ok := sizes(o.tracked)
	if !ok {
		return nil
	}
	shape, _ := o.Shape()
	t := tensor.New(tensor.Int64, shape...)
	for i, v := range ints {
		tensor.Data[int64](t)[i] = int64(v)
	}
	return t.Cast(o.DType)
}

// Ints returns o's elements as ints, if they are all known.
func (o Operand) Ints() ([]int, bool) {
	if t := o.Known(); t != nil {
		return t.Ints(), true
	}
	return nil, false
}

// Infer applies n's shape rule to operands, one for each of its inputs, and returns one for each of its outputs. It
// changes nothing.
func (n *Node) Infer(in []Operand) (out []Operand, err error) {
	defer func() { // a rule that trips over a malformed model must not take the program down
		if cause := recover(); cause != nil {
			err = fmt.Errorf("shape rule failed: %v", cause)
		}
		if err != nil {
			out, err = nil, &NodeError{n, err}
		}
	}()
	in = n.pad(in)
	types, err := n.op.Infer(n, in)
	if err != nil {
		return nil, err
	}
	if err := n.checkPacked(in, types); err != nil {
		return nil, err
	}
	if len(types) < len(n.outputs) {
		return nil, fmt.Errorf("has %d outputs, but gives %d", len(n.outputs), len(types))
	}
	out = make([]Operand, len(n.outputs))
	for i := range out {
		out[i].Type = types[i]
		if err := types[i].possible(); err != nil {
			return nil, fmt.Errorf("output %d would %w", i, err)
		}
	}
	if n.op.Track != nil {
		if count, ok := out[0].trackable(); ok {
			if elems := n.op.Track(n, in); len(elems) == count {
				out[0].tracked = elems
			}
		}
	}
	return out, nil
}

// checkPacked keeps 4-bit elements from kernels that take each element to have bytes of its own.
func (n *Node) checkPacked(in []Operand, out []Type) error {
	if n.op.Packed || n.op.View || n.op.ShapeOnly || n.op.Prepare == nil {
		return nil
	}
	for i, o := range in {
		if o.DType.IsPacked() {
			return fmt.Errorf("input %d is %v, which this operator does not take", i, o.DType)
		}
	}
	for i, t := range out {
		if t.DType.IsPacked() {
			return fmt.Errorf("output %d would be %v, which this operator does not give", i, t.DType)
		}
	}
	return nil
}

// CheckOperands returns the error of a nested node's shape rule. Inference leaves that for a run that reaches the node
// to report, so until then the node must not be rewritten, nor its constants packed.
func (n *Node) CheckOperands() error {
	if n.graph.owner == nil {
		return nil
	}
	_, err := n.Infer(n.operands())
	return err
}

func (n *Node) operands() []Operand {
	in := make([]Operand, len(n.inputs))
	for i, e := range n.inputs {
		in[i] = e.value.Operand()
	}
	return in
}

// possible refuses a type that no tensor can have. Without a bound on the rank, each Gather of a chain could double it.
func (t Type) possible() error {
	if len(t.Dims) > maxRank {
		return fmt.Errorf("have %d axes, and the most is %d", len(t.Dims), maxRank)
	}
	room := math.MaxInt / 8 // for elements of any type
	for _, d := range t.Dims {
		if d.size < 0 {
			return fmt.Errorf("be %v, which has a negative size", t)
		}
		room /= max(d.size, 1)
		if room == 0 {
			return fmt.Errorf("be %v, which is too large: %w", t, ErrLimit)
		}
	}
	return nil
}

func (n *Node) pad(in []Operand) []Operand {
	return append(slices.Clip(in), make([]Operand, max(0, n.op.Inputs.Slots(len(in))-len(in)))...)
}

// Infer brings the type of every value in g up to date. It costs nothing if g has not changed since the last call.
func (g *Graph) Infer() error {
	if g.typed && g.owner == nil { // a body also depends on the types around it
		return nil
	}
	for n := range g.Nodes() {
		if err := n.retype(g.owner != nil); err != nil {
			return err
		}
	}
	g.typed = true
	return nil
}

// Retype brings the types of n's outputs, and those within its bodies, up to date with its inputs. It reports whether
// what is known of an output changed.
func (n *Node) Retype() (changed bool, err error) {
	before := make([]Operand, len(n.outputs))
	for i, v := range n.outputs {
		before[i] = v.operand
	}
	err = n.retype(n.graph.owner != nil)
	return !slices.EqualFunc(before, n.outputs, func(o Operand, v *Value) bool {
		now := v.operand
		return o.DType == now.DType && o.Unranked == now.Unranked &&
			slices.Equal(o.Dims, now.Dims) && slices.Equal(o.tracked, now.tracked)
	}), err
}

// retype stores the types of n's outputs. A branch may make sense only for shapes that it is never taken with, so in
// a nested graph a mismatch of shapes is left for a run to report.
func (n *Node) retype(nested bool) error {
	in := n.operands()
	if err := n.retypeBodies(in); err != nil {
		return err
	}
	out, err := n.Infer(in)
	if err != nil && nested {
		for i, o := range in {
			in[i] = Operand{Type: Type{DType: o.DType, Unranked: o.Present()}}
		}
		if vague, again := n.Infer(in); again == nil {
			out, err = vague, nil
		}
	}
	for i, o := range out {
		n.outputs[i].operand = o
	}
	return err
}

func (n *Node) retypeBodies(in []Operand) error {
	for _, body := range n.bodies {
		if n.op.Enter != nil {
			types, err := n.op.Enter(n, n.pad(in))
			if err == nil && len(types) != len(body.inputs) {
				err = fmt.Errorf("its body has %d inputs, want %d", len(body.inputs), len(types))
			}
			if err != nil {
				return &NodeError{n, err}
			}
			for i, t := range types {
				body.inputs[i].operand = Operand{Type: t}
			}
		}
		if err := body.Infer(); err != nil {
			return err
		}
	}
	return nil
}
