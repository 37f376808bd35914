package tensor

// Transpose returns a copy of t whose axis i is t's axis perm[i].
func (t *Tensor) Transpose(perm ...int) *Tensor {
	if t.dtype.IsPacked() {
		return t.Cast(t.dtype.Widened()).Transpose(perm...).Cast(t.dtype)
	}
	shape, strides, from := make(Shape, len(perm)), make([]int, len(perm)), t.shape.Strides()
	for i, axis := range perm {
		shape[i], strides[i] = t.shape[axis], from[axis]
	}
	out := New(t.dtype, shape...)
	switch {
	case t.Len() <= 1:
		copy(out.data, t.data)
	case t.dtype.Size() == 1:
		gather(out.data, t.data, shape, strides)
	case t.dtype.Size() == 2:
		gather(words[uint16](out), words[uint16](t), shape, strides)
	case t.dtype.Size() == 4:
		gather(words[uint32](out), words[uint32](t), shape, strides)
	default:
		gather(words[uint64](out), words[uint64](t), shape, strides)
	}
	return out
}

// words returns t's storage as integers of its element size.
func words[T Number](t *Tensor) []T { return Data[T](&Tensor{DTypeOf[T](), t.shape, t.data}) }

// gather fills dst, of the given shape, from the strided src.
func gather[T Number](dst, src []T, shape Shape, strides []int) {
	switch len(shape) {
	case 1:
		gather(dst, src, Shape{1, shape[0]}, []int{0, strides[0]})
	case 2:
		const strip = 64 // columns whose source lines stay in cache from one row to the next
		for start := 0; start < shape[1]; start += strip {
			for i := range shape[0] {
				row, at := dst[i*shape[1]:][start:min(start+strip, shape[1])], i*strides[0]+start*strides[1]
				for j := range row {
					row[j] = src[at+j*strides[1]]
				}
			}
		}
	default:
		for i, inner := 0, shape[1:].Len(); i < shape[0]; i++ {
			gather(dst[i*inner:], src[i*strides[0]:], shape[1:], strides[1:])
		}
	}
}
