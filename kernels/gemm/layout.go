package gemm

import (
	"fmt"
	"iter"
)

// A Layout is the shape of packed weights and the kernels that will read them.
type Layout[T Element] struct {
	n, k    int
	kernels *Kernels
	loop    Loop
	ladders []ladder // those of the loop that are not too wide
	cells   int      // in a row, with padding
	depth   int      // the cells in a slab: panels are cut along K into slabs, each stored whole
	widest  int      // the most columns whose slabs are worth prefetching together
	sparse  bool     // whether outliers are kept apart
	rows    int      // the most rows of A in a block
}

// Cache budgets, in bytes.
const (
	slabBytes       = 24 << 10  // the weights that a column of tiles passes over, in the first-level cache
	stripBytes      = 64 << 10  // the weights that are prefetched together
	sumBytes        = 16 << 10  // the block of sums, where the rows allow it
	activationBytes = 512 << 10 // the block of A that all weights pass over
	residentBytes   = 256 << 10 // weights up to this size stay in the second-level cache
)

// The limits of a block. Fewer rows would not repay the calls and the fetching of weights.
const (
	minRows, maxRows = 80, 224
	maxStripCols     = 1024
)

// ColumnUnit divides the first column of any region of weights. It is a multiple of every tile's width.
const ColumnUnit = 64

// FloatLayout returns the layout of float32 weights for n outputs of k inputs. Nil kernels stand for [Best].
func FloatLayout(n, k int, kernels *Kernels) Layout[float32] {
	return newLayout[float32](n, k, kernels, Float, 0)
}

// WordLayout is like [FloatLayout], for int16 weights and activations. Their int32 sums wrap.
func WordLayout(n, k int, kernels *Kernels) Layout[int16] {
	return newLayout[int16](n, k, kernels, Word, 0)
}

// newLayout uses tiles of up to so many columns, if that is positive.
func newLayout[T Element](n, k int, kernels *Kernels, loop Loop, tile int) Layout[T] {
	if kernels == nil {
		kernels = Best()
	}
	l := Layout[T]{n: n, k: k, kernels: kernels, loop: loop, cells: loop.cells(k)}
	l.ladders = kernels.family(loop).ladders
	for len(l.ladders) > 1 && (l.tileCols() > l.paddedCols() || tile > 0 && l.tileCols() > tile) {
		l.ladders = l.ladders[1:]
	}
	if k > 0 {
		slabs := ceilDiv(l.cells*l.tileCols()*cellBytes, slabBytes)
		l.depth = min(l.cells, roundUp(ceilDiv(l.cells, slabs), widestLanes))
		l.widest = min(stripBytes/(l.depth*cellBytes), maxStripCols)
	}
	rows := sumBytes / cellBytes / max(min(l.paddedCols(), 2*ColumnUnit), l.cells, 1)
	if l.Bytes() > residentBytes {
		rows = activationBytes / cellBytes / l.cells
	}
	l.rows = roundUp(min(max(rows, minRows), maxRows), l.tileRows())
	return l
}

// Shape returns the number of outputs and of inputs.
func (l *Layout[T]) Shape() (n, k int) { return l.n, l.k }

// Loop returns the loop that the weights are packed for.
func (l *Layout[T]) Loop() Loop { return l.loop }

// Name describes the kernel for a profile: its type, tile, loop and tier.
func (l *Layout[T]) Name() string {
	kind := [...]string{1: "u8s8", 2: "s16", 4: "f32"}[sizeOf[T]()]
	loop := l.Loop().String()
	if l.sparse {
		loop += "+outliers"
	}
	return fmt.Sprintf("%s_%dx%d_%s_%v", kind, l.tileRows(), l.tileCols(), loop, l.kernels.tier)
}

// Bytes returns the memory that the packed weights take.
func (l *Layout[T]) Bytes() int { return Room[int32](l.paddedCols() * l.cells) }

// Len returns the number of packed elements, padding included.
func (l *Layout[T]) Len() int { return l.paddedCols() * l.PaddedK() }

// A Position is that of one weight in its matrix.
type Position struct{ Output, Input int }

// Places yields the index of each weight among the packed elements, for a caller that packs them itself. All other
// elements must be zero.
func (l *Layout[T]) Places() iter.Seq2[int, Position] {
	return func(yield func(int, Position) bool) {
		lanes, perCell := l.kernels.lanes, loops[l.loop].perCell
		for slab := 0; slab < l.cells; slab += l.depth {
			for col := range l.n {
				offset, depth := l.panel(col-col%lanes, slab)
				first := (offset + col%lanes) * perCell
				for i := range min(depth*perCell, l.k-slab*perCell) {
					within := i & (perCell - 1)
					if !yield(first+(i-within)*lanes+within, Position{col, slab*perCell + i}) {
						return
					}
				}
			}
		}
	}
}

// Work estimates the vector instructions that one row of A takes.
func (l *Layout[T]) Work() int {
	return l.kernels.family(l.loop).work(l.k) * ceilDiv(l.n, l.kernels.lanes)
}

// PaddedK returns how many elements of each row of A the kernels read. Those past K are integers that meet zeros, and
// don't count. A is copied where it ends before them.
func (l *Layout[T]) PaddedK() int { return l.cells * loops[l.Loop()].perCell }

// BlockRows returns the most rows that [Weights.MultiplyBlock] takes.
func (l *Layout[T]) BlockRows() int { return l.rows }

// ScratchBytes returns the scratch that a product of up to m rows needs.
func (l *Layout[T]) ScratchBytes(m int) int {
	rows := min(m, l.rows)
	size := Room[int32](l.sumCells(rows))
	if l.Loop() != Float {
		size += Room[int32](rows * l.cells)
	}
	if l.sparse {
		size += l.outlierScratch(rows)
	}
	return size
}

// sumRows returns the rows to make room for in a block of sums.
func (l *Layout[T]) sumRows(rows int) int {
	if l.sparse {
		return roundUp(rows, widestLanes)
	}
	return rows
}

// sumCells bounds the size of a block of sums with up to so many rows.
func (l *Layout[T]) sumCells(rows int) int {
	return max(sumBytes/cellBytes, l.sumRows(rows)*2*ColumnUnit)
}

// stripCols returns the width of the block of sums for so many rows.
func (l *Layout[T]) stripCols(rows int) int {
	least := ColumnUnit
	if l.depth < l.cells || l.n < 2*ColumnUnit {
		least *= 2 // A slab of A is fetched once for each strip, and a sliver isn't worth a strip.
	}
	return max(least, min(quotient(sumBytes/cellBytes, l.sumRows(rows)), l.widest)&^(ColumnUnit-1))
}

func (l *Layout[T]) flips() bool     { return l.Loop() == Dot && l.kernels.flip != nil }
func (l *Layout[T]) tileRows() int   { return l.ladders[0].kernels[0].rows }
func (l *Layout[T]) tileCols() int   { return l.ladders[0].vectors * l.kernels.lanes }
func (l *Layout[T]) paddedCols() int { return l.kernels.wholeVectors(l.n) }

// panel returns the offset in cells, and the depth, of the panel at a column in the slab that starts at a cell.
func (l *Layout[T]) panel(col, cell int) (offset, depth int) {
	depth = min(l.depth, l.cells-cell)
	return cell*l.paddedCols() + col*depth, depth
}
