// Package gemm multiplies a matrix of activations, A of M×K, by packed weights of N×K, in int8 or in float32.
//
// Weights are packed once, by [PackInt8] or [PackFloat], and may then be shared by any number of goroutines. Weights
// that are known only at run time go into the caller's memory, by [PackInto]. An [Output] says where the M×N sums go
// and what happens to them on the way. [Weights.Multiply] computes a whole product; a [Plan] cuts one into
// independent tasks for the caller's workers. Neither allocates, and results don't depend on the cut.
//
// Callers check sizes that come from a model. An operand that is too short for its shape is a bug, and panics before
// any assembly sees it. Scratch needs no alignment and no initial contents.
//
// # Layout
//
// All kernels work on cells of four bytes: four int8, two int16 or one float32, adjacent along K. A panel holds one
// vector's worth of columns, cell by cell. A micro-kernel broadcasts a cell of A, multiplies it by a vector of cells
// from each of a few panels, and leaves 32-bit sums in a block of scratch that is small enough to stay in cache
// until the output stage has turned it into results.
//
// A new instruction set needs only a [Kernels] value in assemblyKernels: args.go says what each kernel is given,
// and reference.go what it must compute.
package gemm

//go:generate go run -C ../gen ./gemm
//go:generate go run -C ../gen ./neon

import (
	"math/bits"
	"unsafe"
)

// Element is a type of activation. Weights for uint8 are int8; the others meet weights of their own type.
type Element interface{ uint8 | int16 | float32 }

// A Matrix is a row-major view. Row i starts at Data[i*Stride].
type Matrix[T any] struct {
	Data   []T
	Stride int
}

// From returns the view whose first element is at the given row and column.
func (m Matrix[T]) From(row, col int) Matrix[T] {
	return Matrix[T]{m.Data[row*m.Stride+col:], m.Stride}
}

// address returns where a region of m starts, and m's stride in bytes. It panics unless m holds all of the region,
// which is not empty.
func (m Matrix[T]) address(r Region) (unsafe.Pointer, int) {
	_ = m.Data[(r.Row+r.Rows-1)*m.Stride+r.Col+r.Cols-1]
	return unsafe.Pointer(&m.Data[r.Row*m.Stride+r.Col]), m.Stride * sizeOf[T]()
}

// A Region is a rectangle of a matrix.
type Region struct{ Row, Col, Rows, Cols int }

const (
	cellBytes   = 4
	lineBytes   = 64 // a cache line, and the widest vector
	widestLanes = lineBytes / cellBytes
)

func sizeOf[T any]() int { return int(unsafe.Sizeof(*new(T))) }

func ceilDiv(n, d int) int { return (n + d - 1) / d }

// quotient divides small numbers. A division of 64 bits takes some CPUs as long as the kernel of a tiny product.
func quotient(n, d int) int {
	if d&(d-1) == 0 {
		return n >> bits.TrailingZeros(uint(d))
	}
	return int(uint32(n) / uint32(d))
}

func roundUp(n, multiple int) int { return ceilDiv(n, multiple) * multiple }

// Room returns the bytes of scratch that [Carve] needs for n elements.
func Room[T Element | int32](n int) int { return n*sizeOf[T]() + lineBytes }

// Carve takes n elements, aligned to a cache line, from the front of scratch, and returns them and what is left.
func Carve[T Element | int32](scratch []byte, n int) (taken []T, rest []byte) {
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(scratch))) % lineBytes)
	end := skip + n*sizeOf[T]()
	return reinterpret[T](scratch[skip:end:len(scratch)]), scratch[end:]
}

// reinterpret views the memory of s as elements of another type.
func reinterpret[To, From any](s []From) []To {
	if len(s) == 0 {
		return nil
	}
	return unsafe.Slice((*To)(unsafe.Pointer(&s[0])), len(s)*sizeOf[From]()/sizeOf[To]())
}

func (m Matrix[T]) bytes() Matrix[byte] {
	return Matrix[byte]{reinterpret[byte](m.Data), m.Stride * sizeOf[T]()}
}
