package vec

// A Byte is an 8-bit quantized value.
type Byte interface{ uint8 | int8 }

// An Output says how a real number of steps becomes a uint8: it is rounded half to even, ZeroPoint is added, and the
// sum is clamped to [Lo, Hi], where Lo is at most Hi. NaN becomes Lo.
type Output struct{ ZeroPoint, Lo, Hi uint8 }

func (o Output) round(steps float32) uint8 {
	zero := float32(o.ZeroPoint)
	if !(steps > float32(o.Lo)-zero) {
		return o.Lo
	}
	const noFraction = 3 << 22 // a float32 this large has no bits left for a fraction
	return uint8(int32(float32(min(steps, float32(o.Hi)-zero)+noFraction)) - noFraction + int32(o.ZeroPoint))
}

// signBit returns the bit to flip to turn a Q into the uint8 of the same rank.
func signBit[Q Byte]() uint8 {
	if ^Q(0) < 0 {
		return 0x80
	}
	return 0
}

// Quantize sets dst to saturate(roundHalfEven(src / scale) + zeroPoint), as ONNX's QuantizeLinear does. NaN becomes
// the least Q.
func Quantize[Q Byte](dst []Q, src []float32, scale Operand[float32], zeroPoint Q) {
	sameLength(len(dst), len(src))
	flip := signBit[Q]()
	out := Output{uint8(zeroPoint) ^ flip, 0, 255}
	if len(scale.data) == 1 && scale.splat && moderate(scale.data[0]) {
		quantizeUniform(view[uint8](dst), src, scale.data[0], out, flip)
		return
	}
	g := layOut(len(dst), &scale, &scale)
	quantize(view[uint8](dst), src, &scale, out, flip, g)
}

// moderate reports whether dividing by a scale can be done exactly with its reciprocal and a correction, none of which
// overflows or underflows.
func moderate(scale float32) bool { return scale >= 0x1p-60 && scale <= 0x1p60 }

func quantizeUniformGo(dst []uint8, src []float32, scale float32, out Output, flip uint8) {
	for i, x := range src {
		dst[i] = out.round(x/scale) ^ flip
	}
}

func quantizeGo(dst []uint8, src []float32, scale *Operand[float32], out Output, flip uint8, g grid) {
	cells(g, scale, scale, func(i int, scale, _ float32) { dst[i] = out.round(src[i]/scale) ^ flip })
}

// QuantizeDynamic quantizes one row with the scale that it returns, which is at least 2⁻¹⁰⁰. With a zero point of 0 or
// 128, the greatest magnitude gets the steps above that. With one between, the scale is the least that clips neither
// side. It is not finite if an element is not.
func QuantizeDynamic(dst []uint8, src []float32, zeroPoint uint8) (scale float32) {
	above := float32(255 - zeroPoint)
	if zeroPoint%128 == 0 {
		scale = max(MaxAbs(src)/above, 0x1p-100)
	} else {
		lo, hi := MinMax(src)
		scale = max(hi/above, lo/-float32(zeroPoint), 0x1p-100)
	}
	Quantize(dst, src, Scalar(scale), zeroPoint)
	return scale
}

// QuantizePlanes is [Quantize] from channels first to channels last: it sets dst[p*channels+c] from
// src[c*planeStride+p].
func QuantizePlanes(dst []uint8, src []float32, channels, planeStride int, scale float32, zeroPoint uint8) {
	const tileChannels, tileSize = 16, 4096
	var tile [tileSize]uint8
	pixels := divide(len(dst), channels)
	for c := 0; c < channels; c += tileChannels {
		height := min(tileChannels, channels-c)
		span := tileSize / height &^ 63
		for p := 0; p < pixels; p += span {
			width := min(span, pixels-p)
			for r := range height {
				at := (c+r)*planeStride + p
				Quantize(tile[r*width:][:width], src[at:at+width:len(src)], Scalar(scale), zeroPoint)
			}
			Transpose(dst[p*channels+c:], channels, tile[:], width, height, width)
		}
	}
}

// Dequantize sets dst to float32(src - zeroPoint) * scale, as ONNX defines it.
func Dequantize[Q Byte](dst []float32, src []Q, scale Operand[float32], zeroPoint Q) {
	sameLength(len(dst), len(src))
	g, flip := layOut(len(dst), &scale, &scale), signBit[Q]()
	dequantize(dst, view[uint8](src), &scale, uint8(zeroPoint)^flip, flip, g)
}

func dequantizeGo(dst []float32, src []uint8, scale *Operand[float32], zeroPoint, flip uint8, g grid) {
	cells(g, scale, scale, func(i int, scale, _ float32) { dst[i] = float32(offset(src[i]^flip, zeroPoint)) * scale })
}

// DequantizeInt32 sets dst to float32(src) * scale.
func DequantizeInt32(dst []float32, src []int32, scale Operand[float32]) {
	sameLength(len(dst), len(src))
	g := layOut(len(dst), &scale, &scale)
	dequantizeInt32(dst, src, &scale, g)
}

func dequantizeInt32Go(dst []float32, src []int32, scale *Operand[float32], g grid) {
	cells(g, scale, scale, func(i int, scale, _ float32) { dst[i] = float32(src[i]) * scale })
}

// Requantize sets dst to float32(src) * multiplier, rounded as out says.
func Requantize(dst []uint8, src []int32, multiplier Operand[float32], out Output) {
	sameLength(len(dst), len(src))
	g := layOut(len(dst), &multiplier, &multiplier)
	requantize(dst, src, &multiplier, out, g)
}

func requantizeGo(dst []uint8, src []int32, multiplier *Operand[float32], out Output, g grid) {
	cells(g, multiplier, multiplier, func(i int, m, _ float32) { dst[i] = out.round(float32(float32(src[i]) * m)) })
}

func offset(q, zeroPoint uint8) int32 { return int32(q) - int32(zeroPoint) }
