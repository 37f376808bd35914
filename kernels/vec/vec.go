// Package vec holds the SIMD kernels for everything that is not a matrix product.
//
// A kernel takes slices of any length, starts no goroutine, allocates nothing and keeps no slice, so its arguments may
// live on the stack. Lengths that disagree are a bug in the caller, and panic. Unless a kernel says otherwise, dst may
// be the very same slice as a source of its type and length, but must not overlap one in any other way.
//
// Kernels that read or write integers, and those that round once per element, are bit-identical on every tier. Sums and
// transcendental functions may differ between tiers in their last bits. On one tier, an element's result never depends
// on its position, so work can be split anywhere. The sign of a zero minimum or maximum is not specified.
//
// Each kernel is specified by a plain reference, whose name ends in Go and which also serves where there is no
// assembly.
package vec

//go:generate go run -C ../gen ./vec ../vec

import (
	"fmt"
	"math"
	"math/bits"
	"unsafe"
)

// sameLength panics unless a slice has the length that it must.
func sameLength(want, got int) {
	if want != got {
		panic(lengthError{want, got})
	}
}

// A lengthError puts off formatting, which keeps sameLength small enough to inline.
type lengthError struct{ want, got int }

func (e lengthError) Error() string {
	return fmt.Sprintf("vec: a slice has %d elements, want %d", e.got, e.want)
}

// divide returns how many parts of the given size make n elements, and panics unless they do so exactly.
func divide(n, size int) int {
	if n == 0 {
		return 0
	}
	parts := 0
	if uint64(n|size) <= math.MaxUint32 && size > 0 {
		parts = int(uint32(n) / uint32(size)) // several times faster on older CPUs
	} else if size > 0 {
		parts = n / size
	}
	if parts*size != n {
		panic(fmt.Sprintf("vec: %d elements are not a multiple of %d", n, size))
	}
	return parts
}

// An axis is a count of positions and the distance between them.
type axis struct{ count, stride int }

// within panics unless a slice of the given length holds a run of elements at every position of the axes. The run and
// the counts are positive.
func within(length, run int, axes ...axis) {
	room := length - run
	for _, a := range axes {
		high, reach := bits.Mul(uint(a.count-1), uint(a.stride))
		if room < 0 || a.count < 1 || a.stride < 0 || high != 0 || reach > uint(room) {
			panic(fmt.Sprintf("vec: %d runs of %d elements, %d apart, overrun a slice of %d",
				a.count, run, a.stride, length))
		}
		room -= int(reach)
	}
}

// view returns the memory of s as elements of another type, dropping what does not fill one.
func view[To, From any](s []From) []To {
	size := uintptr(len(s)) * unsafe.Sizeof(*new(From))
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), size/unsafe.Sizeof(*new(To)))
}
