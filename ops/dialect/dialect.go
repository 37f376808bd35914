// Package dialect names the operators that qcompile adds to ONNX, and their operands, for the passes that build them.
// It is no stable API.
package dialect

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/attention"
	"github.com/qcompile/qcompile/ops/internal/integer"
	"github.com/qcompile/qcompile/ops/internal/layout"
	"github.com/qcompile/qcompile/ops/internal/linear"
	"github.com/qcompile/qcompile/ops/internal/recurrent"
)

// Of package attention.
const (
	AbsorbingMask  = attention.Absorbing
	Attention      = attention.Canonical
	AttentionK     = attention.K
	AttentionKeep  = attention.Keep
	AttentionMask  = attention.Mask
	AttentionQ     = attention.Q
	AttentionScale = attention.Scale
	AttentionV     = attention.V
	CheckLength    = attention.CheckLength
	EmptyIsNaN     = attention.EmptyIsNaN
	EmptyIsZero    = attention.EmptyIsZero
	FusedAttention = attention.Fused
	NaNIsZero      = attention.NaNIsZero
	NormCodes      = attention.Codes
	NormFloats     = attention.Normalized
	NormQuantize   = attention.NormQuantize
	NormRowScales  = attention.RowScales
	Pack           = attention.Pack
	PackMask       = attention.PackedMask
	PackPlaces     = attention.Places
	PackStarts     = attention.Starts
	PackTokens     = attention.Tokens
	PaddingMask    = attention.Padding
	Unpack         = attention.Unpack
)

// Of package attention.
var (
	JoinHeads  = attention.Join
	SplitHeads = attention.SplitHeads
)

// Of package integer.
const (
	Dequantize     = integer.Dequantize
	DequantizeRows = integer.DequantizeRows
	FlipSign       = integer.FlipSign
	IntMul         = integer.IntMul
	MulCodes       = integer.Mul
	Quantize       = integer.Quantize
	QuantizePlanes = integer.QuantizePlanes
	QuantizeRows   = integer.QuantizeRows
	Requantize     = integer.Requantize
	RowZeroPoint   = integer.RowZeroPoint
	Table          = integer.Table
)

// Of package layout.
var (
	Permutation = layout.Permutation
)

// Of package linear.
const (
	Activated   = linear.Activated
	Added       = linear.Added
	Clamped     = linear.Clamped
	FloatConv   = linear.FloatConv
	FloatLinear = linear.FloatLinear
	IntConv     = linear.IntConv
	IntLinear   = linear.IntLinear
	IntMatMul   = linear.IntMatMul

	Linear          = linear.Linear
	Overlap         = linear.Overlap
	ProductBias     = linear.Bias
	ProductOffset   = linear.Offset
	ProductResidual = linear.Residual
	ProductRowScale = linear.RowScale
	ProductScale    = linear.Scale
	ProductW        = linear.W
	ProductWZero    = linear.WZero
	ProductX        = linear.X
	Quantized       = linear.Quantized
	RowScaled       = linear.RowScaled
	Scaled          = linear.Scaled
	Shuffle         = linear.Shuffle
	Summed          = linear.Summed
	Sums            = linear.Sums
)

// Of package linear.
type (
	Stage = linear.Stage
)

// Of package linear.
var (
	Activations = linear.Activations
	AsConv      = linear.AsConv
	Columns     = linear.Columns
	LastStage   = linear.LastStage
	Mirrored    = linear.Mirrored
	Tiles       = linear.Tiles
)

// Of package recurrent.
const (
	Carrier            = recurrent.Carrier
	LSTMP              = recurrent.LSTMP
	OfHidden           = recurrent.OfHidden
	OfUnprojected      = recurrent.OfUnprojected
	OfX                = recurrent.OfX
	OfY                = recurrent.OfY
	RNNB               = recurrent.B
	RNNFinalC          = recurrent.FinalC
	RNNFinalH          = recurrent.FinalH
	RNNInitialC        = recurrent.InitialC
	RNNInitialH        = recurrent.InitialH
	RNNMaxDepth        = recurrent.MaxDepth
	RNNProjection      = recurrent.Projection
	RNNProjectionScale = recurrent.ProjectionScale
	RNNR               = recurrent.R
	RNNRScale          = recurrent.RScale
	RNNRowScale        = recurrent.RowScale
	RNNUnprojected     = recurrent.Unprojected
	RNNW               = recurrent.W
	RNNWScale          = recurrent.WScale
	RNNX               = recurrent.X
	RNNY               = recurrent.Y
)

// Of package recurrent.
type (
	RNNGrid = recurrent.Grid
)

// Of package recurrent.
var (
	IsIntegerRNN = recurrent.IsInteger
	RNNInteger   = recurrent.Integer
	ZeroState    = recurrent.ZeroState
)

// IntegerSlots puts the operands of ConvInteger or MatMulInteger in the places that they have in a lowered product.
func IntegerSlots(in []*graph.Value) []*graph.Value { return linear.IntegerSlots(in) }
