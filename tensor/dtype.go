package tensor

import (
	"fmt"

	"github.com/x448/float16"
)

// A DType is an element type. Its value is ONNX's code for that type.
type DType uint8

// The element types that both ONNX and NumPy have. The zero DType is none of them.
const (
	Float32 DType = 1
	Uint8   DType = 2
	Int8    DType = 3
	Uint16  DType = 4
	Int16   DType = 5
	Int32   DType = 6
	Int64   DType = 7
	Bool    DType = 9
	Float16 DType = 10
	Float64 DType = 11
	Uint32  DType = 12
	Uint64  DType = 13
)

// The element types that NumPy lacks. No Go type stands for them: read and write their elements with [Tensor.Cast].
const (
	BFloat16 DType = 16 // the upper half of a float32
	Uint4    DType = 21
	Int4     DType = 22
)

var dtypes = [256]struct {
	name string
	bits int
}{
	Bool:     {"bool", 8},
	Int8:     {"int8", 8},
	Int16:    {"int16", 16},
	Int32:    {"int32", 32},
	Int64:    {"int64", 64},
	Uint8:    {"uint8", 8},
	Uint16:   {"uint16", 16},
	Uint32:   {"uint32", 32},
	Uint64:   {"uint64", 64},
	Float16:  {"float16", 16},
	Float32:  {"float32", 32},
	Float64:  {"float64", 64},
	BFloat16: {"bfloat16", 16},
	Int4:     {"int4", 4},
	Uint4:    {"uint4", 4},
}

// Valid reports whether d is one of this package's constants.
func (d DType) Valid() bool { return d.Bits() > 0 }

// Bits returns the width of one element.
func (d DType) Bits() int { return dtypes[d].bits }

// Size returns the whole bytes in one element, which is 0 for a packed type.
func (d DType) Size() int { return d.Bits() / 8 }

// Bytes returns the storage that so many elements take.
func (d DType) Bytes(count int) int {
	if d.IsPacked() {
		return count - count/2
	}
	return count * d.Size()
}

// IsPacked reports whether d has two elements in each byte, the first in the low four bits, as in an ONNX file.
func (d DType) IsPacked() bool { return d == Int4 || d == Uint4 }

// IsFloat reports whether d is a floating-point type.
func (d DType) IsFloat() bool { return d.IsHalf() || d == Float32 || d == Float64 }

// IsHalf reports whether d is a floating-point type of 16 bits.
func (d DType) IsHalf() bool { return d == Float16 || d == BFloat16 }

// Widened returns the narrowest type of Go's own that holds every value of d.
func (d DType) Widened() DType {
	switch d {
	case Float16, BFloat16:
		return Float32
	case Int4:
		return Int8
	case Uint4:
		return Uint8
	}
	return d
}

// String returns d's usual name, as in "float32".
func (d DType) String() string {
	if !d.Valid() {
		return fmt.Sprintf("dtype(%d)", uint8(d))
	}
	return dtypes[d].name
}

// Number is the set of Go types that are both elements and operands of arithmetic.
type Number interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

// Element is the set of Go types that a tensor can hold.
type Element interface {
	Number | bool | float16.Float16
}

// DTypeOf returns the element type that T represents.
func DTypeOf[T Element]() DType {
	switch any(*new(T)).(type) {
	case bool:
		return Bool
	case int8:
		return Int8
	case int16:
		return Int16
	case int32:
		return Int32
	case int64:
		return Int64
	case uint8:
		return Uint8
	case uint16:
		return Uint16
	case uint32:
		return Uint32
	case uint64:
		return Uint64
	case float16.Float16:
		return Float16
	case float32:
		return Float32
	default:
		return Float64
	}
}
