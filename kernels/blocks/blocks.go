// Package blocks multiplies float32 activations by weights of 4 or 8 bits that have a scale for each block of inputs.
//
// [Quantize] rounds the activations to int8 by blocks too, so a huge one costs only its own block any precision. The
// products of a block are summed exactly in integers, and the blocks are scaled and summed in float32. Weights are
// packed once, by [Pack], and keep their width: a product with one row reads each of their bytes once, in order.
//
// An operand that is too short for its shape is a bug, and panics before any assembly sees it.
//
// # Layout
//
// A panel holds [PanelColumns] outputs, block by block. A block starts with a head, which is either their float16
// scales, or their float32 scales and int16 zero points. Lines of codes follow. A line has four bytes for each output,
// which hold four adjacent inputs as int8. At 4 bits they hold eight, with 8 added: the first four in the low halves.
package blocks

//go:generate go run -C ../gen ./blocks
//go:generate go run -C ../gen ./neon

import "unsafe"

const (
	// Size is the number of inputs in a block.
	Size = 32
	// PanelColumns is the number of outputs that are computed together.
	PanelColumns = 16
	// TileRows is the most rows that are.
	TileRows = 4
)

// Count returns the number of blocks that hold so many inputs.
func Count(inputs int) int { return (inputs + Size - 1) / Size }

// A Block is some adjacent activations, rounded to int8.
type Block struct {
	codes    [Size]int8
	scale    float32
	minusSum int32 // of the codes: what each unit of a zero point adds to a product
}

// Quantize rounds one row into Count(len(row)) blocks. An infinity or a NaN leaves no product with that row finite.
func Quantize(dst []Block, row []float32) { best.quantizeRow(dst, row) }

func (r *routines) quantizeRow(dst []Block, row []float32) {
	whole := len(row) / Size
	if whole > 0 {
		r.quantize(quantizeArgs{dst: unsafe.Pointer(&dst[:whole][0]), src: unsafe.Pointer(&row[0]), blocks: whole})
	}
	if rest := row[whole*Size:]; len(rest) > 0 {
		dst[whole] = quantizeBlock(rest)
	}
}

// Remainder sets dst to a row less what [Quantize] made of it.
func Remainder(dst, row []float32, rounded []Block) {
	for i, v := range row {
		b := &rounded[i/Size]
		dst[i] = float32(float64(v) - float64(b.codes[i%Size])*float64(b.scale))
	}
}

// A Product is dst = x·Weights + Bias.
type Product struct {
	Weights *Weights
	// X has the blocks of each row in turn.
	X []Block
	// Bias has an element for each column of each panel.
	Bias []float32
	// Dst has an element for each output of each row.
	Dst []float32
}

// An Edge is the scratch for a last panel that is not whole.
type Edge [TileRows * PanelColumns]float32

// A Range is the indices from Start up to End.
type Range struct{ Start, End int }

// Run computes some rows of some panels, and doesn't allocate. The results don't depend on how a product is cut.
func (p *Product) Run(rows, panels Range, edge *Edge) { p.run(best, rows, panels, edge) }

func (p *Product) run(r *routines, rows, panels Range, edge *Edge) {
	const floatBytes = 4
	w := p.Weights
	kernels := r.tiles[w.format]
	t := tileArgs{blocks: w.blocks, xStride: w.blocks * int(unsafe.Sizeof(Block{}))}
	for panel := panels.Start; panel < panels.End; panel++ {
		first := panel * PanelColumns
		columns := min(PanelColumns, w.outputs-first)
		t.w, t.bias = unsafe.Pointer(&w.panel(panel)[0]), unsafe.Pointer(&p.Bias[first : first+PanelColumns][0])
		for row := rows.Start; row < rows.End; {
			kernel, height := kernels.tall, TileRows
			if rows.End-row < TileRows {
				kernel, height = kernels.single, 1
			}
			dst := p.Dst[row*w.outputs+first : (row+height-1)*w.outputs+first+columns]
			t.x = unsafe.Pointer(&p.X[row*w.blocks : (row+height)*w.blocks][0])
			t.dst, t.dstStride = unsafe.Pointer(&dst[0]), w.outputs*floatBytes
			if columns < PanelColumns {
				t.dst, t.dstStride = unsafe.Pointer(edge), PanelColumns*floatBytes
			}
			kernel(t)
			for i := 0; i < height && columns < PanelColumns; i++ {
				copy(dst[i*w.outputs:][:columns], edge[i*PanelColumns:])
			}
			row += height
		}
	}
}
