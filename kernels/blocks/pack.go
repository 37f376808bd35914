package blocks

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/x448/float16"

	"github.com/qcompile/qcompile/kernels/pages"
	"github.com/qcompile/qcompile/kernels/vec"
)

// A Matrix is weights to pack. The real value of each is (code - zero point) * scale.
type Matrix struct {
	Inputs, Outputs int // at least 1
	// Bits, which is 4 or 8, and Unsigned give the type of codes and zero points. At 4 bits a byte holds two, the
	// earlier in its low half.
	Bits     int
	Unsigned bool
	// Codes has a row for each input.
	Codes []byte
	// Span is the number of inputs that share a scale: a multiple of [Size], or all of them.
	Span int
	// Scales and ZeroPoints have a row for each span. ZeroPoints may be nil if all are 0.
	Scales     []float32
	ZeroPoints []byte
}

// bandPanels is how many panels are packed together, so that reads are long and writes stay in cache.
const bandPanels = 16

// A packer fills weights from a matrix.
type packer struct {
	Matrix
	*Weights
	halves []float16.Float16 // the scales
	flip   uint64            // makes codes unsigned at 4 bits, and signed at 8
	// rows has the codes of one line's inputs, across a band.
	rows [2 * cellInputs][bandPanels * PanelColumns]byte
}

// Pack lays m out for the kernels, with nothing rounded.
func Pack(m Matrix, memory *pages.Slab) *Weights {
	w := &Weights{outputs: m.Outputs, blocks: Count(m.Inputs)}
	p := &packer{Matrix: m, Weights: w, halves: make([]float16.Float16, len(m.Scales))}
	switch {
	case m.Bits == 4 && !m.Unsigned:
		p.flip = 0x8888_8888_8888_8888
	case m.Bits == 8 && m.Unsigned:
		p.flip = 0x8080_8080_8080_8080
	}
	if m.Bits == 4 {
		w.format |= narrow
	}
	vec.ToFloat16(p.halves, m.Scales)
	if !p.halvesAreExact() || !p.symmetric() {
		w.format |= fullHead
	}
	w.data = memory.Take(w.Panels() * w.blocks * w.format.blockBytes())
	for first := 0; first < w.Panels(); first += bandPanels {
		band := Range{first, min(first+bandPanels, w.Panels())}
		for block := range w.blocks {
			p.packHeads(band, block)
			p.packCodes(band, block)
		}
	}
	return w
}

func (p *packer) halvesAreExact() bool {
	restored := make([]float32, min(len(p.Scales), 1024))
	for at := 0; at < len(p.Scales); at += len(restored) {
		end := min(at+len(restored), len(p.Scales))
		vec.FromFloat16(restored[:end-at], p.halves[at:end])
		if !slices.Equal(restored[:end-at], p.Scales[at:end]) {
			return false
		}
	}
	return true
}

// symmetric reports whether every zero point is the middle of its range, which a short head implies.
func (p *packer) symmetric() bool {
	if p.ZeroPoints == nil {
		return !p.Unsigned
	}
	for i := range p.Scales {
		if p.zeroPoint(i) != p.format.offset() {
			return false
		}
	}
	return true
}

// zeroPoint returns one as it is packed.
func (p *packer) zeroPoint(i int) int {
	var code byte
	if p.ZeroPoints != nil {
		code = p.ZeroPoints[i*p.Bits/8] >> (i * p.Bits % 8)
	}
	code ^= byte(p.flip)
	if p.Bits == 4 {
		return int(code & 0xf)
	}
	return int(int8(code))
}

func (p *packer) packHeads(band Range, block int) {
	row := block * Size / p.Span * p.Outputs
	for panel := band.Start; panel < band.End; panel++ {
		head := p.block(panel, block)
		first, end := row+panel*PanelColumns, row+min((panel+1)*PanelColumns, p.Outputs)
		if p.format&fullHead == 0 {
			for column, half := range p.halves[first:end] {
				binary.LittleEndian.PutUint16(head[2*column:], half.Bits())
			}
			continue
		}
		for column, scale := range p.Scales[first:end] {
			binary.LittleEndian.PutUint32(head[4*column:], math.Float32bits(scale))
			binary.LittleEndian.PutUint16(head[4*PanelColumns+2*column:], uint16(p.zeroPoint(first+column)))
		}
	}
}

// packCodes repeats the last input up to the end of its block, where the activations are zero. The columns past the
// last output get any codes.
func (p *packer) packCodes(band Range, block int) {
	lineInputs, head := cellInputs*8/p.Bits, p.format.headBytes()
	for line := range Size / lineInputs {
		for i := range lineInputs {
			input := min(block*Size+line*lineInputs+i, p.Inputs-1)
			p.readRow(p.rows[i][:(band.End-band.Start)*PanelColumns*p.Bits/8], input*p.Outputs+band.Start*PanelColumns)
		}
		for i := range band.End - band.Start {
			dst := (*[lineBytes]byte)(p.block(band.Start+i, block)[head+line*lineBytes:])
			if p.Bits == 4 {
				p.narrowLine(dst, i*PanelColumns/2)
			} else {
				p.wideLine(dst, i*PanelColumns)
			}
		}
	}
}

// readRow fills dst with the codes from the first on, as far as there are any.
func (p *packer) readRow(dst []byte, first int) {
	src := p.Codes[first*p.Bits/8:]
	count := copy(dst, src)
	if first*p.Bits%8 == 0 {
		return
	}
	for i := range count {
		dst[i] >>= 4
		if i+1 < len(src) {
			dst[i] |= src[i+1] << 4
		}
	}
}

func (p *packer) word(row, at int) uint64 {
	return binary.LittleEndian.Uint64(p.rows[row][at:]) ^ p.flip
}

// wideLine packs the panel of 8-bit codes that starts at a byte of the rows.
func (p *packer) wideLine(dst *[lineBytes]byte, at int) {
	for half := range 2 {
		at, dst := at+half*PanelColumns/2, (*[lineBytes / 2]byte)(dst[half*lineBytes/2:])
		a, b, c, d := interleave(p.word(0, at), p.word(1, at), p.word(2, at), p.word(3, at))
		storePairs(dst[0:], dst[16:], a, b)
		storePairs(dst[8:], dst[24:], c, d)
	}
}

// narrowLine is like wideLine for 4-bit codes, of which a word has the even columns and the odd ones.
func (p *packer) narrowLine(dst *[lineBytes]byte, at int) {
	var even, odd [cellInputs]uint64
	for i := range cellInputs {
		even[i], odd[i] = exchange(p.word(i, at), p.word(cellInputs+i, at), 4, 0x0f0f_0f0f_0f0f_0f0f)
	}
	even[0], even[1], even[2], even[3] = interleave(even[0], even[1], even[2], even[3])
	odd[0], odd[1], odd[2], odd[3] = interleave(odd[0], odd[1], odd[2], odd[3])
	for i := range cellInputs {
		storePairs(dst[8*i:], dst[8*i+lineBytes/2:], even[i], odd[i])
	}
}

// exchange swaps the odd fields of a with the even fields of b, which the mask selects.
func exchange(a, b uint64, width uint, even uint64) (_, _ uint64) {
	differ := (a>>width ^ b) & even
	return a ^ differ<<width, b ^ differ
}

// interleave makes a cell of each of the eight columns of four rows. Result i has those of columns i and i+4.
func interleave(a, b, c, d uint64) (_, _, _, _ uint64) {
	const evenBytes, evenPairs = 0x00ff_00ff_00ff_00ff, 0x0000_ffff_0000_ffff
	a, b = exchange(a, b, 8, evenBytes)
	c, d = exchange(c, d, 8, evenBytes)
	a, c = exchange(a, c, 16, evenPairs)
	b, d = exchange(b, d, 16, evenPairs)
	return a, b, c, d
}

// storePairs stores the first cells of a and b side by side, and likewise their second cells.
func storePairs(first, second []byte, a, b uint64) {
	a, b = exchange(a, b, 32, math.MaxUint32)
	binary.LittleEndian.PutUint64(first, a)
	binary.LittleEndian.PutUint64(second, b)
}
