package blocks

import (
	"encoding/binary"
	"math"
	"unsafe"

	"github.com/x448/float16"
)

// leastScale keeps the reciprocal of a block's scale finite.
const leastScale = 0x1p-100

func quantizeGo(args quantizeArgs) {
	src := unsafe.Slice((*float32)(args.src), args.blocks*Size)
	dst := unsafe.Slice((*Block)(args.dst), args.blocks)
	for i := range dst {
		dst[i] = quantizeBlock(src[i*Size:][:Size])
	}
}

// quantizeBlock takes up to Size values. If one is not finite, nor is the scale, and the codes are unspecified.
func quantizeBlock(values []float32) Block {
	var peak float32
	for _, v := range values {
		peak = max(peak, v, -v)
	}
	b := Block{scale: max(peak/math.MaxInt8, leastScale)}
	factor := 1 / b.scale
	for i, v := range values {
		b.codes[i] = int8(math.RoundToEven(float64(v * factor)))
		b.minusSum -= int32(b.codes[i])
	}
	return b
}

// tileGo returns the kernel for so many rows.
func tileGo(f format, rows int) func(tileArgs) {
	return func(args tileArgs) {
		panel := unsafe.Slice((*byte)(args.w), args.blocks*f.blockBytes())
		for row := range rows {
			dst := (*[PanelColumns]float32)(unsafe.Add(args.dst, row*args.dstStride))
			*dst = *(*[PanelColumns]float32)(args.bias)
			x := unsafe.Slice((*Block)(unsafe.Add(args.x, row*args.xStride)), args.blocks)
			for i := range x {
				f.addBlock(dst, &x[i], panel[i*f.blockBytes():])
			}
		}
	}
}

// addBlock adds to dst the products of x with one block of a panel.
func (f format) addBlock(dst *[PanelColumns]float32, x *Block, block []byte) {
	for column := range dst {
		scale, zero := f.head(block, column)
		sum, codes := zero*x.minusSum, block[f.headBytes()+column*cellInputs:]
		for i, q := range x.codes {
			cell, lane := i/cellInputs, i%cellInputs
			if f&narrow != 0 {
				sum += int32(q) * int32(codes[cell/2*lineBytes+lane]>>(cell%2*4)&0xf)
			} else {
				sum += int32(q) * int32(int8(codes[cell*lineBytes+lane]))
			}
		}
		dst[column] += float32(sum) * (scale * x.scale)
	}
}

// head returns a column's scale, and its zero point as it is packed.
func (f format) head(block []byte, column int) (scale float32, zero int32) {
	if f&fullHead == 0 {
		return float16.Frombits(binary.LittleEndian.Uint16(block[2*column:])).Float32(), int32(f.offset())
	}
	scale = math.Float32frombits(binary.LittleEndian.Uint32(block[4*column:]))
	return scale, int32(int16(binary.LittleEndian.Uint16(block[4*PanelColumns+2*column:])))
}
