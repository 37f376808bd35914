package plan

// A Target is the rules of the runtimes that a quantized file is meant for. The zero Target has asymmetric uint8
// activations and full-range weights, and quantizes all that it can.
type Target struct {
	Name string
	// MinGroup and MaxGroup bound [Decision.Group]. If both are 0, weights take the full range of int8.
	MinGroup, MaxGroup int
	// Symmetric makes activations int8 with a zero point of 0.
	Symmetric bool
	// FloatBias leaves biases in float, where they would be int32.
	FloatBias bool
	// NoDynamic rules out activations whose range is found at run time.
	NoDynamic bool
	// InputsOnly quantizes only the inputs of layers and the residual branches that join their results, for a runtime
	// that moves scales through the other operators by itself.
	InputsOnly bool
	// BlockBits, if not 0, gives dense layers weights in blocks in place of the other integer candidates. It is the
	// width that they start at: 4 or 8.
	BlockBits int
	// FusedForms writes each layer in the form that ONNX Runtime and OpenVINO run fastest, which is not always plain Q/DQ.
	FusedForms bool
	// Layers, if not nil, lists the operators whose weights may be quantized. Gemm and MatMul stand for each other,
	// since a product is written as whichever suits its shapes.
	Layers []string
}

// CPU returns the default target. Its weights can't overflow the 16-bit sums of x86 kernels without VNNI, so the file
// is right on any CPU, here and in other runtimes.
func CPU() Target { return Target{Name: "cpu", MinGroup: 2, MaxGroup: 8, FusedForms: true} }

// VNNI returns the target for CPUs with a dot-product instruction: x86 with VNNI, and Arm. On other CPUs qcompile runs
// its files exactly but more slowly, and ONNX Runtime may clip their sums.
func VNNI() Target { return Target{Name: "vnni", FusedForms: true} }

// TensorRT returns the target that follows TensorRT's rules for explicit quantization.
func TensorRT() Target {
	return Target{
		Name: "tensorrt", Symmetric: true, FloatBias: true, NoDynamic: true, InputsOnly: true,
		Layers: []string{"Conv", "ConvTranspose", "Gemm", "MatMul"},
	}
}
