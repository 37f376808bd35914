package tensor

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// A Shape lists the sizes of a tensor's axes, outermost first. A scalar's is empty.
type Shape []int

// Len returns the number of elements.
func (s Shape) Len() int {
	n := 1
	for _, size := range s {
		n *= size
	}
	return n
}

// Strides returns, for each axis, the distance in elements between neighbours along it.
func (s Shape) Strides() []int {
	strides := make([]int, len(s))
	for axis, n := len(s)-1, 1; axis >= 0; axis-- {
		strides[axis] = n
		n *= s[axis]
	}
	return strides
}

// Bytes returns the storage that a tensor of this shape needs. It fails on a negative size or on overflow,
// so it is the check for a shape that came from outside.
func (s Shape) Bytes(d DType) (int, error) {
	if !d.Valid() {
		return 0, fmt.Errorf("unsupported element type %v", d)
	}
	extent := max(d.Size(), 1) // ignores empty axes, so that strides can't overflow either
	for _, size := range s {
		if size < 0 {
			return 0, fmt.Errorf("shape %v has a negative size", s)
		}
		if size > math.MaxInt/extent {
			return 0, fmt.Errorf("shape %v is too large", s)
		}
		extent *= max(size, 1)
	}
	return d.Bytes(s.Len()), nil
}

// String formats s as in [1,3,224,224].
func (s Shape) String() string {
	sizes := make([]string, len(s))
	for i, size := range s {
		sizes[i] = strconv.Itoa(size)
	}
	return "[" + strings.Join(sizes, ",") + "]"
}
