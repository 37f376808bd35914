package opset

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/qcompile/qcompile/graph"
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
	{at(18, "LpPool"), "ceil_mode", nil},
	{at(18, "LpPool"), "dilations", undilated},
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
	{at(27, "Range"), "stash_type", anyValue}, // concerns 16-bit floats
	{at(28, "SpaceToDepth"), "mode", nil},
	{at(29, "CausalConvWithState"), "dilation", nil},
	{at(29, "LinearAttention"), "v_num_heads", nil},
	{at(29, "MeanVarianceNormalization"), "epsilon", nil},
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

// A TooOldError says that a later opset has what a node needs.
type TooOldError struct {
	Feature string
	Since   int
}

func (e *TooOldError) Error() string { return fmt.Sprintf("%s needs opset %d", e.Feature, e.Since) }

// Spell returns n as the given opset says it, or the reason why it can't. [Rewrite] must have nothing left to do to n.
func Spell(n *graph.Node, version int) (Form, error) {
	f := formOf(n)
	if at(18, reductions...).postdates(f.Op, version) && f.input(1) != nil {
		f.Attrs["axes"], f.Inputs = f.Inputs[1].Const().Ints(), f.Inputs[:1]
	}
	for _, s := range oldSpellings {
		if !s.postdates(f.Op, version) {
			continue
		}
		if err := s.apply(n, &f); err != nil {
			return f, &TooOldError{err.Error(), s.since}
		}
	}
	for _, a := range newAttrs {
		if !a.postdates(f.Op, version) || !n.Has(a.name) {
			continue
		}
		if !reflect.DeepEqual(f.Attrs[a.name], n.Op().Attrs[a.name]) && (a.idle == nil || !a.idle(n)) {
			return f, &TooOldError{fmt.Sprintf("%s=%#v", a.name, f.Attrs[a.name]), a.since}
		}
		delete(f.Attrs, a.name)
	}
	for _, m := range newModes {
		if m.postdates(f.Op, version) && n.Text(m.attr) == m.value {
			return f, &TooOldError{fmt.Sprintf("%s=%q", m.attr, m.value), m.since}
		}
	}
	if at(28, "Mod").postdates(f.Op, version) && n.Int("fmod") == 0 && n.Output(0).Type().DType.IsFloat() {
		return f, &TooOldError{"fmod=0 for floats", 28}
	}
	return f, checkTypes(n, f, version)
}
