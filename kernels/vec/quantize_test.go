package vec

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func saturated[Q Byte](steps float32, zeroPoint, lo, hi Q) Q {
	if math.IsNaN(float64(steps)) {
		return lo
	}
	return Q(min(max(math.RoundToEven(float64(steps))+float64(zeroPoint), float64(lo)), float64(hi)))
}

func (o Output) reference(steps float32) uint8 { return saturated(steps, o.ZeroPoint, o.Lo, o.Hi) }

func (t trial) output() Output { return Output{t.byte(), t.byte() / 8, 255 - t.byte()/8} }

// scale is often a power of two, which makes ties.
func (t trial) scale() float32 {
	return []float32{0.5, 0.25, 0.1, 0.013, 1.0 / 64, t.Float32(), 1e-30, 1e37}[t.IntN(8)]
}

func checkQuantize[Q Byte](t trial, cols int, lo, hi Q) {
	t.Helper()
	n, zeroPoint := testRows*cols, Q(t.byte())
	for _, scale := range forms(t, cols, t.scale) {
		src, q := fill(t, n, t.wild), fill(t, n, func() Q { return 0 })
		for i := 0; i < n; i += 2 { // at or next to a tie, where multiplying by the reciprocal goes wrong
			src[i] = (float32(t.IntN(200)) - 99.5) * scale.at(i)
		}
		Quantize(q, src, scale.Operand, zeroPoint)
		exactly(t, "Quantize", q, func(i int) Q { return saturated(src[i]/scale.at(i), zeroPoint, lo, hi) })
		Dequantize(src, q, scale.Operand, zeroPoint)
		exactly(t, "Dequantize", src, func(i int) float32 { return (float32(q[i]) - float32(zeroPoint)) * scale.at(i) })
	}
}

func TestQuantizeAndDequantize(t *testing.T) {
	atLengths(t, func(t trial, cols int) {
		checkQuantize[uint8](t, cols, 0, 255)
		checkQuantize[int8](t, cols, -128, 127)
	})
}

// Dividing by one scale is done without a division, which must not show even next to a tie.
func TestQuantizeNearTies(t *testing.T) {
	const neighbours = 5
	src, q := make([]float32, 512*neighbours), make([]uint8, 512*neighbours)
	onTiers(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(3, 4))
		for round := range uint32(300) {
			fraction := []uint32{random.Uint32(), ^round, round}[round%3] & (1<<23 - 1)
			scale, zeroPoint := math.Float32frombits((60+random.Uint32N(135))<<23|fraction), uint8(random.Uint32())
			for i := range src {
				tie := (float32(i/neighbours) - 255.5) * scale
				src[i] = math.Float32frombits(math.Float32bits(tie) + uint32(i%neighbours) - neighbours/2)
			}
			Quantize(q, src, Scalar(scale), zeroPoint)
			exactly(trial{T: t}, "Quantize", q, func(i int) uint8 { return saturated(src[i]/scale, zeroPoint, 0, 255) })
		}
	})
}

func TestFromInt32(t *testing.T) {
	atLengths(t, func(t trial, cols int) {
		n := testRows * cols
		src, q, x := fill(t, n, t.int32), fill(t, n, t.byte), fill(t, n, t.float)
		for _, scale := range forms(t, cols, t.scale) {
			out := t.output()
			Requantize(q, src, scale.Operand, out)
			DequantizeInt32(x, src, scale.Operand)
			exactly(t, "DequantizeInt32", x, func(i int) float32 { return float32(src[i]) * scale.at(i) })
			exactly(t, "Requantize", q, func(i int) uint8 { return out.reference(x[i]) })
		}
	})
}

func TestQuantizeDynamic(t *testing.T) {
	atLengths(t, func(t trial, n int) {
		for _, size := range []float32{1, 0, 1e-38, 1e30} {
			src, q := fill(t, n, func() float32 { return size * t.float() }), fill(t, n, t.byte)
			lo, hi := minMaxGo(src)
			peak := maxAbsGo(src)
			for zero, want := range map[uint8]float32{128: peak / 127, 64: max(hi/191, lo/-64), 0: peak / 255} {
				want = max(want, 0x1p-100)
				if got := QuantizeDynamic(q, src, zero); got != want {
					t.Fatalf("scale of %d is %v, want %v", n, got, want)
				}
				exactly(t, "QuantizeDynamic", q, func(i int) uint8 { return saturated(src[i]/want, zero, 0, 255) })
			}
		}
	})
}

func TestQuantizePlanes(t *testing.T) {
	atLengths(t, func(t trial, n int) {
		for _, channels := range []int{1, 3, 4, 35} {
			pixels := 5 * n
			src, q := fill(t, channels*(pixels+2)-2, t.float), fill(t, channels*pixels, t.byte)
			QuantizePlanes(q, src, channels, pixels+2, 0.03, 117)
			exactly(t, "QuantizePlanes", q, func(i int) uint8 {
				return saturated[uint8](src[i%channels*(pixels+2)+i/channels]/0.03, 117, 0, 255)
			})
		}
	})
}

func TestQuantizedArithmetic(t *testing.T) {
	atLengths(t, func(t trial, cols int) {
		n := testRows * cols
		q, wide, scaled := fill(t, n, t.byte), fill(t, n, t.int32), fill(t, n, t.float)
		pairs(t, cols, t.byte, func(x, y form[uint8]) {
			zx, zy, a, b, out := t.byte(), t.byte(), t.scale(), t.scale(), t.output()
			AddUint8(q, x.Operand, y.Operand, zx, zy, a, b, out)
			exactly(t, "AddUint8", q, func(i int) uint8 {
				dx, dy := float32(x.at(i))-float32(zx), float32(y.at(i))-float32(zy)
				return out.reference(float32(dx*a) + float32(dy*b))
			})
			MulToInt32(wide, x.Operand, y.Operand, zx, zy)
			exactly(t, "MulToInt32", wide, func(i int) int32 {
				return (int32(x.at(i)) - int32(zx)) * (int32(y.at(i)) - int32(zy))
			})
			MulToFloat32(scaled, x.Operand, y.Operand, zx, zy, a)
			exactly(t, "MulToFloat32", scaled, func(i int) float32 { return float32(wide[i]) * a })
			MulToUint8(q, x.Operand, y.Operand, zx, zy, a, out)
			exactly(t, "MulToUint8", q, func(i int) uint8 { return out.reference(scaled[i]) })
		})
	})
}

func TestByteMaps(t *testing.T) {
	atLengths(t, func(t trial, n int) {
		table, q, signed := fill(t, 256, t.byte), fill(t, n, t.byte), fill(t, n, func() int8 { return 0 })
		src := slices.Clone(q)
		FlipSign(signed, q)
		exactly(t, "FlipSign", signed, func(i int) int8 { return int8(int(src[i]) - 128) })
		Lookup(q, q, (*[256]uint8)(table))
		exactly(t, "Lookup", q, func(i int) uint8 { return table[src[i]] })
	})
}
