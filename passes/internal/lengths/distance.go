package lengths

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// Distances makes tables of the masks that depend only on how far each key is before the one new token, such as T5's
// position bias.
//
// It works by induction. An affine form qualifies if it changes with the past as it does against the key's index, and
// so does the result of a node that treats each key alike and by itself. Such a value for any past is the end of its
// value for a longer one, so the longest is the table.
type Distances struct {
	*Analysis
	keys   int
	tables map[*graph.Value]*graph.Value
}

// ByDistance returns the maker of tables for up to so many keys.
func (a *Analysis) ByDistance(keys int) *Distances {
	return &Distances{a, keys, map[*graph.Value]*graph.Value{}}
}

// Of returns the constant that a mask is when there are the most keys, or nil if it may depend on more than distance.
func (d *Distances) Of(mask *graph.Value) *graph.Value {
	if shape, axis, ok := d.longest(mask); !ok || d.Tokens != Number(1) || axis < 0 || axis != len(shape)-1 {
		return nil
	}
	return d.table(mask)
}

// longest returns v's shape at the most keys, and the axis that counts them, or -1. No other size may vary.
func (d *Distances) longest(v *graph.Value) (shape tensor.Shape, axis int, ok bool) {
	sizes, ok := d.Shape(v)
	axis = slices.Index(sizes, d.Total)
	for i, size := range sizes {
		if i == axis {
			size = Number(d.keys)
		}
		shape, ok = append(shape, size.Constant), ok && size.IsConstant()
	}
	return shape, axis, ok
}

func (d *Distances) table(v *graph.Value) *graph.Value {
	if v.Const() != nil {
		return v
	}
	if table, done := d.tables[v]; done {
		return table
	}
	var table *graph.Value
	if shape, axis, ok := d.longest(v); ok {
		t := d.fromFormula(d.of(v), shape, axis)
		if t == nil {
			t = d.fromNode(v.Producer(), shape)
		}
		if t != nil && slices.Equal(t.Shape(), shape) {
			table = graph.Constant(v.Name(), t)
		}
	}
	d.tables[v] = table
	return table
}

// maxTable is the most elements that a formula is spelled out to.
const maxTable = 1 << 22

func (d *Distances) fromFormula(x fact, shape tensor.Shape, axis int) *tensor.Tensor {
	f := x.formula
	if _, err := shape.Bytes(x.DType); err != nil || f == nil || len(shape) > maxRank || shape.Len() > maxTable {
		return nil
	}
	perKey := 0
	if axis >= 0 {
		perKey = f.Index[len(shape)-1-axis]
	}
	if f.Past != -perKey || f.Held != 0 || f.Added != 0 {
		return nil
	}
	values := make([]int64, shape.Len())
	for i := range values {
		values[i] = int64(f.Constant + f.Past*(d.keys-1))
		for back, rest := 0, i; rest > 0; back++ {
			size := shape[len(shape)-1-back]
			values[i] += int64(f.Index[back] * (rest % size))
			rest /= size
		}
	}
	if f.cases == nil {
		return tensor.Of(values).Reshape(shape...).Cast(x.DType)
	}
	t, size := tensor.New(x.DType, shape...), x.DType.Size()
	for i, value := range values {
		chosen := f.cases.Bytes()
		if value < 0 {
			chosen = chosen[size:]
		}
		copy(t.Bytes()[i*size:], chosen[:size])
	}
	return t
}

// fromNode returns the table of the result of n, which may be nil, if it treats each key alike and by itself.
func (d *Distances) fromNode(n *graph.Node, shape tensor.Shape) *tensor.Tensor {
	if n == nil || n.Op().Random || len(n.Bodies()) > 0 || len(n.Outputs()) != 1 {
		return nil
	}
	if d.keepsElements(n) {
		if x := d.table(n.Input(0)); x != nil {
			return x.Const().Reshape(shape...)
		}
		return nil
	}
	inputs := n.Inputs()
	for i, v := range inputs {
		if v == nil {
			continue
		}
		_, axis, _ := d.longest(v)
		byKey := n.Op().Pointwise || n.Is("Transpose") || n.Is("Gather") && i == 1
		inputs[i] = d.table(v)
		if inputs[i] == nil || axis >= 0 && !byKey {
			return nil
		}
	}
	return d.evaluate(n, inputs)
}

// keepsElements reports whether n at most adds and drops axes of size 1.
func (d *Distances) keepsElements(n *graph.Node) bool {
	long := func(v *graph.Value) ([]Affine, bool) {
		shape, known := d.Shape(v)
		return slices.DeleteFunc(shape, func(size Affine) bool { return size == Number(1) }), known
	}
	forward := false
	if n.Is("Slice") {
		steps, known := n.Input(4).Operand().Ints()
		forward = n.Input(4) == nil || known && !slices.ContainsFunc(steps, func(step int) bool { return step != 1 })
	}
	if !n.Op().View && !n.Is("Expand") && !forward {
		return false
	}
	from, known := long(n.Input(0))
	to, _ := long(n.Output(0))
	return known && slices.Equal(from, to)
}
