package dialect

// The conversions. Each range is two inputs, as package ops documents, and the first scale of each operator may be any
// tensor that broadcasts to the data.
const (
	Quantize   = "qcompile.Quantize"   // (x, range)
	Dequantize = "qcompile.Dequantize" // (q, range)
	Requantize = "qcompile.Requantize" // (q, range, calibrated range?) gives the result and its range

	// QuantizePlanes(x) quantizes by [YParams] and moves the second axis to the end. It is how an image comes in.
	QuantizePlanes = "qcompile.QuantizePlanes"
	// FlipSign(q) adds 128 to int8 to make uint8, or takes it from uint8 to make int8.
	FlipSign = "qcompile.FlipSign"
)

// Element-wise operators on 8-bit data. Those with two operands broadcast them, and take each followed by its range.
const (
	// MulCodes gives the exact int32 product, whose scale is that of the operands' scales, and its range as min and
	// max.
	MulCodes = "qcompile.Mul"
	// IntMul is MulCodes with a Requantize to the range that follows its operands or, without one, a Dequantize.
	IntMul = "qcompile.IntMul"
	// IntAdd and IntSub round to the range that follows their operands. Their attributes min and max limit a uint8
	// result, as do those of IntMul.
	IntAdd = "qcompile.IntAdd"
	IntSub = "qcompile.IntSub"
	// Table(q) replaces each uint8 by that element of its attribute table.
	Table = "qcompile.Table"
)
