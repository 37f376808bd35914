package ml

import (
	"cmp"
	"fmt"
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/broadcast"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

var scalerOp = define("Scaler", graph.Attrs{"offset": []float32(nil), "scale": []float32(nil)},
	func(b graph.Builder, n *graph.Node, in []*graph.Value) (*graph.Value, error) {
		x := in[0]
		if x.Type().DType != tensor.Float64 { // which may need its precision until the offset is off
			x = cast(b, x, tensor.Float32)
		}
		offset, badOffset := perFeature("offset", tensor.Of(n.Floats("offset")), x)
		scale, badScale := perFeature("scale", tensor.Of(n.Floats("scale")), x)
		if err := cmp.Or(badOffset, badScale); err != nil {
			return nil, err
		}
		return cast(b, b.Op("Mul", b.Op("Sub", x, offset), scale), tensor.Float32), nil
	})

// perFeature returns an attribute that has one value, or one for each feature of x, as a constant of x's type.
func perFeature(name string, values *tensor.Tensor, x *graph.Value) (*graph.Value, error) {
	features, known := x.Type().Dim(-1).Size()
	if values.Len() == 1 {
		values = values.Reshape()
	} else if values.Len() == 0 || known && values.Len() != features {
		return nil, fmt.Errorf("%s has %d values, want 1 or one for each feature of %v", name, values.Len(), x.Type())
	}
	return graph.Constant("", values.Cast(x.Type().DType)), nil
}

var normalizerOp = define("Normalizer", graph.Attrs{"norm": "MAX"},
	func(b graph.Builder, n *graph.Node, in []*graph.Value) (*graph.Value, error) {
		if err := rule.Choice(n, "norm", "MAX", "L1", "L2"); err != nil {
			return nil, err
		}
		reduction := map[string]string{"MAX": "ReduceMax", "L1": "ReduceL1", "L2": "ReduceL2"}[n.Text("norm")]
		x := cast(b, in[0], tensor.Float32)
		norm := b.Op(reduction, x, b.Ints(-1))
		return b.Op("Div", x, b.Op("Where", b.Op("Equal", norm, b.Float(0)), b.Float(1), norm)), nil
	})

var binarizerOp = define("Binarizer", graph.Attrs{"threshold": float32(0)},
	func(b graph.Builder, n *graph.Node, in []*graph.Value) (*graph.Value, error) {
		x := in[0]
		if !x.Type().DType.IsFloat() {
			x = cast(b, x, tensor.Float64)
		}
		above := b.Op("Greater", x, broadcast.Scalar(x.Type().DType, float64(n.Float("threshold"))))
		return cast(b, rule.Decision(n, above), in[0].Type().DType), nil
	})

var imputerOp = define("Imputer",
	graph.Attrs{
		"imputed_value_floats": []float32(nil), "replaced_value_float": float32(0),
		"imputed_value_int64s": []int(nil), "replaced_value_int64": 0,
	},
	func(b graph.Builder, n *graph.Node, in []*graph.Value) (*graph.Value, error) {
		x, d := in[0], in[0].Type().DType
		name, values := "imputed_value_int64s", b.Ints(n.Ints("imputed_value_int64s")...).Const()
		var missing *graph.Value
		if d.IsFloat() {
			name, values = "imputed_value_floats", tensor.Of(n.Floats("imputed_value_floats"))
			missing = matches(b, x, float64(n.Float("replaced_value_float")))
		} else {
			missing = b.Op("Equal", x, b.Const(tensor.Scalar(int64(n.Int("replaced_value_int64"))).Cast(d)))
		}
		imputed, err := perFeature(name, values, x)
		if err != nil {
			return nil, err
		}
		return b.Op("Where", missing, imputed, x), nil
	})

// matches is Equal, except that NaN matches NaN.
func matches(b graph.Builder, x *graph.Value, v float64) *graph.Value {
	if math.IsNaN(v) {
		return b.Op("IsNaN", x)
	}
	return b.Op("Equal", x, broadcast.Scalar(x.Type().DType, v))
}

var extractorOp = rule.Composite(graph.Op{Name: domain + "ArrayFeatureExtractor", Inputs: rule.Exactly(2)},
	func(b graph.Builder, _ *graph.Node, in []*graph.Value) (*graph.Value, error) {
		x := in[0]
		if x.Type().Unranked {
			return x, rule.ErrUnranked
		}
		if x.Type().Rank() == 1 { // one sample, whose result is a matrix too
			x = b.Op("Unsqueeze", x, b.Ints(0))
		}
		return b.With(graph.Attrs{"axis": -1}).Op("Gather", x, b.Op("Reshape", in[1], b.Ints(-1))), nil
	})
