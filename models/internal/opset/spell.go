package opset

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// newAttrs lists the attributes that came after the oldest opset that is written, and that no rewrite removes. A node
// can go without one if it is at its default, or if it is idle.
var newAttrs = []struct {
	change
	name string
	idle func(*graph.Node) bool
}{
	{at(14, "BatchNormalization"), "training_mode", nil},
	{at(14, "RNN", "GRU", "LSTM"), "layout", nil},
	{at(14, "Reshape"), "allowzero", nil},
	{at(16, "ScatterElements", "ScatterND"), "reduction", nil},
	{at(18, "Resize"), "antialias", nil},
	{at(18, "Resize"), "keep_aspect_ratio_policy", func(n *graph.Node) bool { return n.Input(sizesInput) == nil }},
	{at(18, "Split"), "num_outputs", anyValue},
	{at(19, "AveragePool"), "dilations", undilated},
	{at(19, "Cast", "CastLike", "QuantizeLinear"), "saturate", anyValue}, // concerns 8-bit floats
	{at(21, "QuantizeLinear", "DequantizeLinear"), "block_size", nil},
	{at(21, "QuantizeLinear"), "output_dtype", nil},
	{at(23, "DequantizeLinear"), "output_dtype", nil},
	{at(23, "QuantizeLinear"), "precision", nil},
	{at(24, "Cast", "CastLike"), "round_mode", anyValue}, // likewise
	{at(25, "Attention"), "left_window_size", nil},
	{at(25, "Attention"), "right_window_size", nil},
}

func anyValue(*graph.Node) bool { return true }

func undilated(n *graph.Node) bool {
	return !slices.ContainsFunc(n.Ints("dilations"), func(d int) bool { return d != 1 })
}

// newModes lists the values that existing attributes gained.
var newModes = []struct {
	change
	attr, value string
}{
	{at(18, "ScatterElements", "ScatterND"), "reduction", "max"},
	{at(18, "ScatterElements", "ScatterND"), "reduction", "min"},
	{at(19, "Pad"), "mode", "wrap"},
	{at(19, "Resize"), coordinates, "half_pixel_symmetric"},
}

// newTypes lists the element types that operators' inputs gained.
var newTypes = []struct {
	change
	types []tensor.DType
}{
	{at(14, "Add", "Sub", "Mul", "Div"), []tensor.DType{tensor.Int8, tensor.Uint8, tensor.Int16, tensor.Uint16}},
	{at(14, "Relu"), []tensor.DType{tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64}},
	{at(14, "CumSum"), []tensor.DType{tensor.Float16}},
	{at(19, "QuantizeLinear", "DequantizeLinear"), []tensor.DType{tensor.Float16}},
	{at(20, "IsInf"), []tensor.DType{tensor.Float16}},
	{at(20, "ReduceMax", "ReduceMin"), []tensor.DType{tensor.Bool}},
	{at(21, "QLinearMatMul"), []tensor.DType{tensor.Float16}},
	{at(21, "QuantizeLinear", "DequantizeLinear"), []tensor.DType{tensor.Int16, tensor.Uint16}},
}

// Spell returns n as the given opset says it, or the reason why it can't. [Rewrite] must have nothing left to do to n.
func Spell(n *graph.Node, version int) (Form, error) {
	f := formOf(n)
	if at(18, reductions...).postdates(f.Op, version) && f.input(1) != nil {
		f.Attrs["axes"], f.Inputs = f.Inputs[1].Const().Ints(), f.Inputs[:1]
	}
	for _, a := range newAttrs {
		if !a.postdates(f.Op, version) || !n.Has(a.name) {
			continue
		}
		if !reflect.DeepEqual(f.Attrs[a.name], n.Op().Attrs[a.name]) && (a.idle == nil || !a.idle(n)) {
			return f, fmt.Errorf("%s=%#v needs opset %d", a.name, f.Attrs[a.name], a.since)
		}
		delete(f.Attrs, a.name)
	}
	for _, m := range newModes {
		if m.postdates(f.Op, version) && n.Text(m.attr) == m.value {
			return f, fmt.Errorf("%s=%q needs opset %d", m.attr, m.value, m.since)
		}
	}
	return f, checkTypes(f, version)
}

func checkTypes(f Form, version int) error {
	for _, t := range newTypes {
		if !t.postdates(f.Op, version) {
			continue
		}
		for i, v := range f.Inputs {
			if d := v.Operand().DType; slices.Contains(t.types, d) {
				return fmt.Errorf("%v for input %d needs opset %d", d, i, t.since)
			}
		}
	}
	return nil
}
