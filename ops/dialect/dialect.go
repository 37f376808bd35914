// Package dialect defines the operators that qcompile adds to ONNX: their names, the positions of their operands and
// the meaning of their attributes. Passes build them from these definitions, and package ops implements them.
//
// [Linear], [Attention] and [LSTMP] belong to canonical graphs, and are standard ONNX again in a file. The others are
// made by lowering, and are never written. Package quant has the two that quantize by row.
//
// The package is no stable API.
package dialect

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/quant"
)

// A ParamAttrs is the two attributes, NAME_scale and NAME_zero_point, by which a lowered node quantizes one of its
// values to uint8.
type ParamAttrs string

// The values that lowered nodes quantize.
const (
	XParams           ParamAttrs = "x"           // the input of an integer recurrent layer
	YParams           ParamAttrs = "y"           // a result
	ResidualParams    ParamAttrs = "residual"    // the uint8 residual of a product
	SumParams         ParamAttrs = "sum"         // the sum of a product and that residual
	HiddenParams      ParamAttrs = "hidden"      // a recurrent state; without them, each row finds its own at each step
	UnprojectedParams ParamAttrs = "unprojected" // likewise, before the projection of an [LSTMP]
)

// Set records p in attrs.
func (a ParamAttrs) Set(attrs graph.Attrs, p quant.Params) {
	attrs[string(a)+"_scale"] = p.Scale
	attrs[string(a)+"_zero_point"] = int(p.ZeroPoint)
}

// Attrs returns attributes that record p.
func (a ParamAttrs) Attrs(p quant.Params) graph.Attrs {
	attrs := graph.Attrs{}
	a.Set(attrs, p)
	return attrs
}

// Of returns what n records.
func (a ParamAttrs) Of(n *graph.Node) quant.Params {
	return quant.Params{Scale: n.Float(string(a) + "_scale"), ZeroPoint: uint8(n.Int(string(a) + "_zero_point"))}
}
