// Package tensor holds element types, shapes and dense row-major tensors.
//
// Functions that return an error check data from outside. Those that don't are for shapes and types that the caller
// has established, and panic on a mistake, as indexing a slice does.
package tensor

import (
	"bytes"
	"fmt"
	"slices"
	"unsafe"
)

// A Tensor is a dense row-major array. Its element type, shape and storage never change; its elements may.
type Tensor struct {
	dtype DType
	shape Shape
	data  []byte // aligned for dtype
}

// New returns a tensor of zeros.
func New(d DType, shape ...int) *Tensor {
	size, err := Shape(shape).Bytes(d)
	if err != nil {
		panic("tensor: " + err.Error())
	}
	return &Tensor{d, slices.Clone(shape), bytesOf(make([]uint64, (size+7)/8))[:size:size]}
}

// FromSlice returns a tensor that shares data. With no shape, it is a vector.
func FromSlice[T Element](data []T, shape ...int) (*Tensor, error) {
	if shape == nil {
		shape = Shape{len(data)}
	}
	return FromBytes(DTypeOf[T](), shape, bytesOf(data))
}

// Of is [FromSlice] for a shape that is known to fit.
func Of[T Element](data []T, shape ...int) *Tensor {
	t, err := FromSlice(data, shape...)
	if err != nil {
		panic("tensor: " + err.Error())
	}
	return t
}

// Scalar returns a tensor of rank 0.
func Scalar[T Element](v T) *Tensor {
	return &Tensor{dtype: DTypeOf[T](), data: bytesOf([]T{v})}
}

// FromBytes returns a tensor over little-endian elements. It shares data, unless that is misaligned for d.
func FromBytes(d DType, shape Shape, data []byte) (*Tensor, error) {
	size, err := shape.Bytes(d)
	if err != nil {
		return nil, err
	}
	if size != len(data) {
		return nil, fmt.Errorf("%v%v needs %d elements (%d bytes), but the data has %d (%d bytes)",
			d, shape, shape.Len(), size, len(data)*8/d.Bits(), len(data))
	}
	t := &Tensor{d, slices.Clone(shape), data}
	if uintptr(unsafe.Pointer(unsafe.SliceData(data)))%uintptr(max(d.Size(), 1)) != 0 {
		return t.Clone(), nil
	}
	return t, nil
}

func bytesOf[T Element](data []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(data))), len(data)*int(unsafe.Sizeof(*new(T))))
}

// Data returns t's elements, sharing its storage. T must be t's element type.
func Data[T Element](t *Tensor) []T {
	if want := DTypeOf[T](); want != t.dtype {
		panic(fmt.Sprintf("tensor: %v read as %v", t, want))
	}
	if len(t.data) == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(t.data))), t.Len())
}

// DType returns the element type.
func (t *Tensor) DType() DType { return t.dtype }

// Shape returns the sizes of the axes. The caller must not change them.
func (t *Tensor) Shape() Shape { return t.shape }

// Rank returns the number of axes.
func (t *Tensor) Rank() int { return len(t.shape) }

// Len returns the number of elements.
func (t *Tensor) Len() int { return t.shape.Len() }

// Bytes returns t's storage.
func (t *Tensor) Bytes() []byte { return t.data }

// Clone returns a copy with storage of its own.
func (t *Tensor) Clone() *Tensor {
	c := New(t.dtype, t.shape...)
	copy(c.data, t.data)
	return c
}

// Hollow returns a tensor that has t's element type and shape, and no storage. Its elements must not be read.
func (t *Tensor) Hollow() *Tensor { return &Tensor{dtype: t.dtype, shape: t.shape} }

// Reshape returns a tensor that shares t's storage under a shape with as many elements.
func (t *Tensor) Reshape(shape ...int) *Tensor {
	if Shape(shape).Len() != t.Len() {
		panic(fmt.Sprintf("tensor: %v reshaped to %v", t, Shape(shape)))
	}
	return &Tensor{t.dtype, slices.Clone(shape), t.data}
}

// Rows returns the part of t from start up to end along its first axis, sharing its storage. For a packed
// type, that part must not share a byte with another.
func (t *Tensor) Rows(start, end int) *Tensor {
	row := t.shape[1:].Len()
	if t.dtype.IsPacked() && (start*row%2 != 0 || end*row%2 != 0 && end != t.shape[0]) {
		panic(fmt.Sprintf("tensor: rows %d to %d of %v split a byte", start, end, t))
	}
	from, to := t.dtype.Bytes(start*row), t.dtype.Bytes(end*row)
	return &Tensor{t.dtype, append(Shape{end - start}, t.shape[1:]...), t.data[from:to:to]}
}

// Equal reports whether t and u have the same element type, shape and bits.
func (t *Tensor) Equal(u *Tensor) bool {
	if t == nil || u == nil {
		return t == u
	}
	return t.dtype == u.dtype && slices.Equal(t.shape, u.shape) && bytes.Equal(t.data, u.data)
}

// String describes t without its elements, as in float32[1,10].
func (t *Tensor) String() string { return t.dtype.String() + t.shape.String() }
