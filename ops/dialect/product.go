package dialect

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/tensor"
)

// Linear(x, w[K,N], bias[N]?) is x·w + bias, for x of any rank whose last axis has K elements.
const Linear = "qcompile.Linear"

// IntMatMul(a, b, aZero, bZero) is the MatMulInteger of two activations times the attribute scale, as float32. Its
// sums don't wrap.
const IntMatMul = "qcompile.IntMatMul"

// The lowered products. Each multiplies X by W, and passes the sums through the stages of an epilogue: see [Stage].
// The convolutions have Conv's attributes and weights, and with channels_last=1 their X, Residual and result have
// channels last. The others have the weights of [Linear].
const (
	FloatConv   = "qcompile.FloatConv"
	FloatLinear = "qcompile.FloatLinear"
	IntConv     = "qcompile.IntConv"
	IntLinear   = "qcompile.IntLinear"
)

// IsProduct reports whether n, which may be nil, is a lowered product.
func IsProduct(n *graph.Node) bool { return n.Is(IntConv, IntLinear, FloatConv, FloatLinear) }

// The inputs of a lowered product. Conv and [Linear] have the first three, and float products the first four. An input
// that is by channel has an element for each output channel, or a single one for all.
//
// The sums of an integer product are Offset + Σ (X - XZero) * (W - WZero).
const (
	ProductX = iota
	ProductW
	ProductBias     // float32, by channel
	ProductResidual // of the result's rank: float32, or uint8 for the stage [Summed]
	ProductXZero    // one element
	ProductWZero    // by channel
	ProductOffset   // int32, by channel
	ProductScale    // float32, by channel, constant
	ProductRowScale // float32; its elements share the rows of the result evenly, in order
	ProductInputs   // how many there are
)

// IntegerSlots moves the inputs of a ConvInteger or MatMulInteger to their places in a lowered product.
func IntegerSlots[T any](in []T) []T {
	moved := make([]T, ProductInputs)
	operands := copy(moved[:ProductW+1], in)
	copy(moved[ProductXZero:], in[operands:])
	return moved
}

// A Stage is a step in the epilogue of a lowered product. A node has any of them, and applies them in this order to
// each block of sums while it is in cache.
type Stage int

// The stages.
const (
	Sums      Stage = iota // int32 for an integer product, which has other stages only if it has the next
	Scaled                 // times Scale, as float32
	RowScaled              // times RowScale
	Biased                 // plus Bias
	Added                  // plus a float32 Residual
	Clamped                // limited to the attributes min and max
	Activated              // through the attribute activation: see [Activation]
	Quantized              // to uint8 by [YParams], and limited to y_min and y_max
	Summed                 // plus a uint8 Residual with [ResidualParams], to uint8 by [SumParams], sum_min and sum_max
)

// LastStage returns the last stage that a lowered product has.
func LastStage(n *graph.Node) Stage {
	has := [...]bool{
		Scaled:    n.Input(ProductScale) != nil,
		RowScaled: n.Input(ProductRowScale) != nil,
		Biased:    n.Input(ProductBias) != nil,
		Added:     n.Input(ProductResidual).Operand().DType == tensor.Float32,
		Clamped:   n.Has("min") || n.Has("max"),
		Activated: n.Has("activation"),
		Quantized: n.Has("y_scale"),
		Summed:    n.Input(ProductResidual).Operand().DType == tensor.Uint8,
	}
	last := Summed
	for last > Sums && !has[last] {
		last--
	}
	return last
}

// Activation returns the function that an epilogue applies for an operator's name, or nil if it has none. The function
// takes the product's attributes alpha and beta.
func Activation(name string) func(dst, src []float32, alpha, beta float32) { return activations[name] }

var activations = map[string]func(dst, src []float32, alpha, beta float32){
	"Gelu":        plain(vec.Gelu),
	"GeluTanh":    plain(vec.GeluTanh),
	"HardSigmoid": vec.HardSigmoid,
	"HardSwish":   plain(vec.HardSwish),
	"LeakyRelu":   func(dst, src []float32, alpha, _ float32) { vec.LeakyRelu(dst, src, alpha) },
	"Sigmoid":     plain(vec.Sigmoid),
	"Swish":       func(dst, src []float32, alpha, _ float32) { vec.Swish(dst, src, alpha) },
	"Tanh":        plain(vec.Tanh),
}

func plain(f func(dst, src []float32)) func(dst, src []float32, alpha, beta float32) {
	return func(dst, src []float32, _, _ float32) { f(dst, src) }
}
