// Package broadcast walks tensors that are broadcast against one another, by NumPy's rules.
//
// Neighbouring axes that every operand treats alike are merged. The last two that remain make a matrix, which is cut
// into tiles; within a tile an operand is whole, one row, one column or one element.
package broadcast

import (
	"slices"

	"github.com/qcompile/qcompile/tensor"
)

// maxOperands is the most tensors that can be walked together.
const maxOperands = 3

// Shape returns the shape that a and b, which must be compatible, broadcast to.
func Shape(a, b tensor.Shape) tensor.Shape {
	shape := make(tensor.Shape, max(len(a), len(b)))
	for back := range shape {
		size := sizeFromEnd(a, back)
		if size == 1 {
			size = sizeFromEnd(b, back)
		}
		shape[len(shape)-1-back] = size
	}
	return shape
}

func sizeFromEnd(s tensor.Shape, back int) int {
	if back >= len(s) {
		return 1
	}
	return s[len(s)-1-back]
}

// An axis of the result has a stride in each operand: 0 in one that is broadcast along it.
type axis struct {
	size    int
	strides [maxOperands]int
}

// merge returns the fewest axes that describe the broadcast, innermost first, and at least two.
func merge(result tensor.Shape, operands []*tensor.Tensor) []axis {
	var axes []axis
	extents := [maxOperands]int{1, 1, 1}
	for back := range result {
		next := axis{size: sizeFromEnd(result, back)}
		if next.size == 1 {
			continue
		}
		for i, operand := range operands {
			if sizeFromEnd(operand.Shape(), back) != 1 {
				next.strides[i] = extents[i]
				extents[i] *= next.size
			}
		}
		if last := len(axes) - 1; last >= 0 && slices.EqualFunc(axes[last].strides[:], next.strides[:], alike) {
			axes[last].size *= next.size
		} else {
			axes = append(axes, next)
		}
	}
	for len(axes) < 2 {
		axes = append(axes, axis{size: 1})
	}
	return axes
}

func alike(a, b int) bool { return (a == 0) == (b == 0) }

// A plan cuts a result into tiles.
type plan struct {
	axes          []axis // columns, rows, and then those that count matrices
	width, height int    // of a tile that is not at an edge
	across, down  int    // tiles in one matrix
	count         int
}

// newPlan returns a plan whose tiles have at most limit elements. The result must not be empty.
func newPlan(result tensor.Shape, operands []*tensor.Tensor, limit int) *plan {
	p := &plan{axes: merge(result, operands)}
	cols, rows := p.axes[0].size, p.axes[1].size
	p.width = min(cols, limit)
	p.height = min(rows, limit/p.width)
	p.across, p.down = (cols+p.width-1)/p.width, (rows+p.height-1)/p.height
	p.count = result.Len() / (rows * cols) * p.across * p.down
	return p
}

// A tile is a matrix that is contiguous in the result, as is the part of each operand that it reads.
type tile struct {
	start, rows, cols int
	from              [maxOperands]int
}

func (p *plan) tile(index int) tile {
	if p.count == 1 {
		return tile{rows: p.height, cols: p.width}
	}
	cols, rows := &p.axes[0], &p.axes[1]
	col, row, matrix := index%p.across*p.width, index/p.across%p.down*p.height, index/p.across/p.down
	t := tile{
		start: (matrix*rows.size+row)*cols.size + col,
		rows:  min(p.height, rows.size-row),
		cols:  min(p.width, cols.size-col),
	}
	t.advance(cols, col)
	t.advance(rows, row)
	for i := 2; i < len(p.axes); i++ {
		outer := &p.axes[i]
		t.advance(outer, matrix%outer.size)
		matrix /= outer.size
	}
	return t
}

func (t *tile) advance(along *axis, steps int) {
	for i, stride := range along.strides {
		t.from[i] += steps * stride
	}
}

// extent returns how many of a tile's rows and columns an operand has of its own: all, or one.
func (p *plan) extent(t *tile, operand int) (rows, cols int) {
	rows, cols = t.rows, t.cols
	if p.axes[1].strides[operand] == 0 {
		rows = 1
	}
	if p.axes[0].strides[operand] == 0 {
		cols = 1
	}
	return rows, cols
}
