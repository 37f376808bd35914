package vec

// An Operand is a source that is broadcast against dst, which is then seen as a matrix of contiguous rows. A [Row] or a
// [Column] sets the matrix's shape; the operands of one call must agree on it. One call covers all rows, so short rows
// are cheap.
type Operand[T any] struct {
	data   []T
	stride int  // from one row to the next; set by fit
	splat  bool // one element serves a whole row
	repeat bool // every row is the same
}

// Full is an operand with an element for each of dst's.
func Full[T any](x []T) Operand[T] { return Operand[T]{data: x} }

// Row is an operand that is the same for each row of dst: it has an element for each column.
func Row[T any](x []T) Operand[T] { return Operand[T]{data: x, repeat: true} }

// Column is an operand with one element for each row of dst.
func Column[T any](x []T) Operand[T] { return Operand[T]{data: x, splat: true} }

// Scalar is an operand that is x everywhere.
func Scalar[T any](x T) Operand[T] { return Operand[T]{data: []T{x}, splat: true, repeat: true} }

// A grid is the shape of dst, whose rows start stride elements apart.
type grid struct{ rows, cols, stride int }

// layOut returns the shape that two operands give to n elements, and fits them to it.
func layOut[T any](n int, a, b *Operand[T]) grid {
	if n == 0 {
		return grid{}
	}
	g := b.shape(n, a.shape(n, grid{1, n, n}))
	a.fit(g)
	if b != a {
		b.fit(g)
	}
	return g
}

// shape returns the shape that o gives to n elements, or g if o leaves it open.
func (o *Operand[T]) shape(n int, g grid) grid {
	switch {
	case o.splat == o.repeat:
		return g
	case o.splat:
		cols := divide(n, len(o.data))
		return grid{len(o.data), cols, cols}
	default:
		return grid{divide(n, len(o.data)), len(o.data), len(o.data)}
	}
}

func (o *Operand[T]) fit(g grid) {
	width := g.cols
	if o.splat {
		width = 1
	}
	if o.repeat {
		sameLength(width, len(o.data))
		return
	}
	sameLength(width*g.rows, len(o.data))
	o.stride = width
}

func (o *Operand[T]) at(row, col int) T {
	if o.splat {
		col = 0
	}
	return o.data[row*o.stride+col]
}

// cells calls yield with each position's index in dst, with the elements of a and b there.
func cells[T any](g grid, a, b *Operand[T], yield func(i int, a, b T)) {
	for r := range g.rows {
		for c := range g.cols {
			yield(r*g.stride+c, a.at(r, c), b.at(r, c))
		}
	}
}
