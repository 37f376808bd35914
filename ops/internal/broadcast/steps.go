package broadcast

import (
	"unsafe"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

const (
	pairTile = 16 << 10 // elements: few calls, yet enough tiles to share among threads
	flatTile = 1 << 10  // elements: what is spelled out stays in the first-level cache
)

// Pair returns the step that fills dst by calling f, a kernel of package vec, on parts of it with the matching parts
// of a and b. dst has the shape that those broadcast to, is not empty, and may be one of them.
func Pair[D, T tensor.Number](
	c *graph.Call, dst, a, b *tensor.Tensor, f func(dst []D, a, b vec.Operand[T]),
) graph.Step {
	p := newPlan(dst.Shape(), []*tensor.Tensor{a, b}, pairTile)
	out, left, right := tensor.Data[D](dst), tensor.Data[T](a), tensor.Data[T](b)
	if p.count == 1 {
		whole := p.tile(0)
		x, y := operand(p, &whole, 0, left), operand(p, &whole, 1, right)
		return func() error {
			f(out, x, y)
			return nil
		}
	}
	return split.Range(c, p.count, p.width*p.height, func(start, end, _ int) {
		for i := start; i < end; i++ {
			t := p.tile(i)
			f(out[t.start:][:t.rows*t.cols], operand(p, &t, 0, left), operand(p, &t, 1, right))
		}
	})
}

// operand relies on there being two: if one were a single element for several rows, those would have been merged.
func operand[T any](p *plan, t *tile, i int, data []T) vec.Operand[T] {
	rows, cols := p.extent(t, i)
	part := data[t.from[i]:][:rows*cols]
	switch {
	case cols < t.cols:
		return vec.Column(part)
	case rows < t.rows:
		return vec.Row(part)
	}
	return vec.Full(part)
}

// A Loop fills dst from operands that have an element for each of its own. It knows their element types.
type Loop func(dst, a, b, c []byte)

// As returns the elements that an argument of a [Loop] holds.
func As[T any](data []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(*new(T))))
}

// Flat returns the step that fills dst by calling loop on parts of it, with the matching parts of the operands spelled
// out, so that one plain loop serves every way to broadcast. dst is not empty, and may be one of the operands.
func Flat(c *graph.Call, loop Loop, dst *tensor.Tensor, operands ...*tensor.Tensor) graph.Step {
	p := newPlan(dst.Shape(), operands, flatTile)
	var scratch [maxOperands][][]byte
	for i, operand := range operands {
		if operand.Len() < dst.Len() {
			scratch[i] = split.PerWorker[byte](c, p.width*p.height*operand.DType().Size())
		}
	}
	out, outSize := dst.Bytes(), dst.DType().Size()
	return split.Range(c, p.count, p.width*p.height, func(start, end, worker int) {
		for index := start; index < end; index++ {
			t := p.tile(index)
			var in [maxOperands][]byte
			for i, operand := range operands {
				size := operand.DType().Size()
				rows, cols := p.extent(&t, i)
				in[i] = operand.Bytes()[t.from[i]*size:][:rows*cols*size]
				if rows*cols < t.rows*t.cols {
					in[i] = spell(scratch[i][worker][:t.rows*t.cols*size], in[i], rows)
				}
			}
			loop(out[t.start*outSize:][:t.rows*t.cols*outSize], in[0], in[1], in[2])
		}
	})
}

// spell cuts dst and src into as many rows, fills each of dst's with copies of src's, and returns dst.
func spell(dst, src []byte, rows int) []byte {
	wide, narrow := len(dst)/rows, len(src)/rows
	for r := range rows {
		row := dst[r*wide:][:wide]
		for done := copy(row, src[r*narrow:][:narrow]); done < wide; done *= 2 {
			copy(row[done:], row[:done])
		}
	}
	return dst
}
