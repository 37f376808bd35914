package elementwise

import (
	"errors"
	"fmt"

	"github.com/x448/float16"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

func castOps() []*graph.Op {
	identity := pointwise("Identity", 1, uniform(append([]tensor.DType{tensor.Int4, tensor.Uint4}, anything...)))
	identity.View, identity.Moves, identity.Scaling = true, graph.Rearranges, rule.Through([]int{0})
	identity.NoOp = func(*graph.Node) bool { return true }
	identity.Track = trackEach(func(args []graph.Dim) graph.Dim { return args[0] })
	identity.Quantize = quantized(graph.Quantization{Role: graph.Movement, Inputs: []int{0}}, nil)

	// saturate and round_mode bear only on 8-bit floats.
	cast := pointwise("Cast", 1, inferCast)
	cast.Packed = true
	cast.Attrs, cast.Required = graph.Attrs{"to": 0, "saturate": 1, "round_mode": "up"}, []string{"to"}
	cast.Prepare = always(func(c *graph.Call) (graph.Step, error) { return conversion(c, c.Out[0], c.In[0]), nil })
	cast.NoOp = func(n *graph.Node) bool { return n.Output(0).Type().DType == dtype(n) }
	cast.Track = func(n *graph.Node, in []graph.Operand) []graph.Dim {
		return trackEach(func(args []graph.Dim) graph.Dim { return narrow(args[0], tensor.DType(n.Int("to"))) })(n, in)
	}

	castLike := &graph.Op{
		Name: "CastLike", Since: 15, Inputs: rule.Exactly(2), Outputs: rule.Exactly(1),
		Attrs: graph.Attrs{"saturate": 1, "round_mode": "up"},
		Infer: func(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
			return []graph.Type{in[0].As(in[1].DType)}, nil
		},
		Expand: func(b graph.Builder, n *graph.Node) ([]*graph.Value, error) {
			return []*graph.Value{b.With(graph.Attrs{"to": int(n.Input(1).Type().DType)}).Op("Cast", n.Input(0))}, nil
		},
	}

	dropout := &graph.Op{
		Name: "Dropout", Inputs: rule.Between(1, 3), Outputs: rule.Between(1, 2), Attrs: graph.Attrs{"seed": 0},
		Infer: func(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
			return []graph.Type{in[0].Type, in[0].As(tensor.Bool)}, rule.DType("the input", in[0], floats...)
		},
		Expand: expandDropout,
	}
	return []*graph.Op{identity, cast, castLike, dropout}
}

func inferCast(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	code := n.Int("to")
	to := tensor.DType(code)
	if int(to) != code || !to.Valid() {
		return nil, fmt.Errorf("a cast to ONNX element type %d is not supported", code)
	}
	return []graph.Type{in[0].As(to)}, nil
}

// conversion returns the step that fills dst from src, which has as many elements.
func conversion(c *graph.Call, dst, src *tensor.Tensor) graph.Step {
	convert := tensor.Convert
	switch [2]tensor.DType{src.DType(), dst.DType()} {
	case [2]tensor.DType{tensor.Float16, tensor.Float32}:
		convert = func(dst, src *tensor.Tensor) {
			vec.FromFloat16(tensor.Data[float32](dst), tensor.Data[float16.Float16](src))
		}
	case [2]tensor.DType{tensor.Float32, tensor.Float16}:
		convert = func(dst, src *tensor.Tensor) {
			vec.ToFloat16(tensor.Data[float16.Float16](dst), tensor.Data[float32](src))
		}
	case [2]tensor.DType{tensor.Uint8, tensor.Float32}, [2]tensor.DType{tensor.Bool, tensor.Float32}:
		convert = func(dst, src *tensor.Tensor) {
			vec.Dequantize(tensor.Data[float32](dst), src.Bytes(), vec.Scalar[float32](1), 0)
		}
	case [2]tensor.DType{tensor.Int32, tensor.Float32}:
		convert = func(dst, src *tensor.Tensor) {
			vec.DequantizeInt32(tensor.Data[float32](dst), tensor.Data[int32](src), vec.Scalar[float32](1))
		}
	}

	// A tensor can't be sliced without allocating, so the parts are cut here.
	const partSize = 32 << 10
	var parts [][2]*tensor.Tensor
	count := dst.Len()
	dst, src = dst.Reshape(count), src.Reshape(count)
	for start := 0; start < count; start += partSize {
		end := min(start+partSize, count)
		parts = append(parts, [2]*tensor.Tensor{dst.Rows(start, end), src.Rows(start, end)})
	}
	return split.Range(c, len(parts), partSize, func(start, end, _ int) {
		for _, part := range parts[start:end] {
			convert(part[0], part[1])
		}
	})
}

func expandDropout(b graph.Builder, n *graph.Node) ([]*graph.Value, error) {
	if training := n.Input(2); training != nil {
		if mode, ok := training.Operand().Ints(); !ok || len(mode) != 1 || mode[0] != 0 {
			return nil, errors.New("training_mode must be a constant false: only inference is supported")
		}
	}
	out := []*graph.Value{b.Op("Identity", n.Input(0))}
	if n.Output(1) != nil {
		allKept := b.With(graph.Attrs{"value": tensor.Of([]bool{true})})
		out = append(out, allKept.Op("ConstantOfShape", b.Op("Shape", n.Input(0))))
	}
	return out, nil
}
