package blocks

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/x448/float16"

	"github.com/qcompile/qcompile/kernels/vec"
)

// A Matrix is weights to pack. The real value of each is (code - zero point) * scale.
type Matrix struct {
	Inputs, Outputs int // at least 1
	// Bits is 4 or 8. Codes and zero points are signed numbers of that width.
	Bits int
	// Codes has a row for each input.
	Codes []int8
	// Span is the number of inputs that share a scale: a multiple of [Size], or all of them.
	Span int
	// Scales and ZeroPoints have a row for each span. ZeroPoints is nil if all are 0.
	Scales     []float32
	ZeroPoints []int8
}

// A format is the layout of a panel's blocks.
type format int

// The formats are the sums of these.
const (
	narrow   format = 1 << iota // 4 bits
	fullHead                    // float32 scales and zero points, where a short head has float16 scales
	formats                     // how many there are
)

const (
	cellInputs = 4
	lineBytes  = cellInputs * PanelColumns
	// narrowOffset is added to codes of 4 bits, which makes them unsigned.
	narrowOffset = 8
)

func (f format) headBytes() int {
	if f&fullHead != 0 {
		return (4 + 2) * PanelColumns
	}
	return 2 * PanelColumns
}

func (f format) bits() int {
	if f&narrow != 0 {
		return 4
	}
	return 8
}

// offset returns what is added to codes and zero points as they are packed.
func (f format) offset() int {
	if f&narrow != 0 {
		return narrowOffset
	}
	return 0
}

func (f format) blockBytes() int { return f.headBytes() + Size*PanelColumns*f.bits()/8 }

// Weights are packed, and may be shared by any number of goroutines.
type Weights struct {
	format          format
	outputs, blocks int
	data            []byte
}

// Panels returns the number of panels.
func (w *Weights) Panels() int { return (w.outputs + PanelColumns - 1) / PanelColumns }

// Name describes the kernel, as in "blocks4".
func (w *Weights) Name() string { return fmt.Sprint("blocks", w.format.bits()) }

func (w *Weights) panel(i int) []byte {
	size := w.blocks * w.format.blockBytes()
	return w.data[i*size : (i+1)*size]
}

// Pack lays m out for the kernels, with nothing rounded.
func Pack(m Matrix) *Weights {
	w := &Weights{outputs: m.Outputs, blocks: Count(m.Inputs)}
	if m.Bits == 4 {
		w.format |= narrow
	}
	halves, restored := make([]float16.Float16, len(m.Scales)), make([]float32, len(m.Scales))
	vec.ToFloat16(halves, m.Scales)
	vec.FromFloat16(restored, halves)
	if slices.ContainsFunc(m.ZeroPoints, func(z int8) bool { return z != 0 }) || !slices.Equal(restored, m.Scales) {
		w.format |= fullHead
	}
	w.data = make([]byte, w.Panels()*w.blocks*w.format.blockBytes())
	cells := make([]uint32, w.Panels()*PanelColumns)
	for block := range w.blocks {
		w.packHeads(m, halves, block)
		w.packCodes(m, cells, block)
	}
	return w
}

func (w *Weights) block(panel, block int) []byte {
	size := w.format.blockBytes()
	return w.data[(panel*w.blocks+block)*size:][:size]
}

func (w *Weights) packHeads(m Matrix, halves []float16.Float16, block int) {
	row := block * Size / m.Span * m.Outputs
	for output, scale := range m.Scales[row : row+m.Outputs] {
		head, column := w.block(output/PanelColumns, block), output%PanelColumns
		if w.format&fullHead == 0 {
			binary.LittleEndian.PutUint16(head[2*column:], halves[row+output].Bits())
			continue
		}
		zero := w.format.offset()
		if m.ZeroPoints != nil {
			zero += int(m.ZeroPoints[row+output])
		}
		binary.LittleEndian.PutUint32(head[4*column:], math.Float32bits(scale))
		binary.LittleEndian.PutUint16(head[4*PanelColumns+2*column:], uint16(zero))
	}
}

// packCodes repeats the last input up to the end of its block. The activations there are zero. cells is scratch
// for one line of each panel.
func (w *Weights) packCodes(m Matrix, cells []uint32, block int) {
	row := func(i int) []int8 { return m.Codes[min(block*Size+i, m.Inputs-1)*m.Outputs:][:m.Outputs] }
	lineInputs := cellInputs * 8 / w.format.bits()
	for line := range Size / lineInputs {
		k := line * lineInputs
		interleave(cells, row(k), row(k+1), row(k+2), row(k+3))
		if w.format&narrow != 0 {
			addHighHalves(cells, row(k+4), row(k+5), row(k+6), row(k+7))
		}
		for panel := range w.Panels() {
			dst := (*[lineBytes]byte)(w.block(panel, block)[w.format.headBytes()+line*lineBytes:])
			for i, v := range (*[PanelColumns]uint32)(cells[panel*PanelColumns:]) {
				binary.LittleEndian.PutUint32(dst[i*cellInputs:], v)
			}
		}
	}
}

func cell(a, b, c, d int8) uint32 {
	return uint32(uint8(a)) | uint32(uint8(b))<<8 | uint32(uint8(c))<<16 | uint32(uint8(d))<<24
}

// interleave makes a cell of each column of four rows.
func interleave(cells []uint32, a, b, c, d []int8) {
	cells, b, c, d = cells[:len(a)], b[:len(a)], c[:len(a)], d[:len(a)]
	for i := range a {
		cells[i] = cell(a[i], b[i], c[i], d[i])
	}
}

// addHighHalves narrows cells to 4 bits, and puts four more rows above them.
func addHighHalves(cells []uint32, a, b, c, d []int8) {
	const lowHalves, offsets = 0x0f0f_0f0f, narrowOffset * 0x1111_1111
	cells, b, c, d = cells[:len(a)], b[:len(a)], c[:len(a)], d[:len(a)]
	for i := range a {
		cells[i] = (cells[i]&lowHalves | cell(a[i], b[i], c[i], d[i])&lowHalves<<4) ^ offsets
	}
}
