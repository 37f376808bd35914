package split

import (
	"unsafe"

	"github.com/qcompile/qcompile/graph"
)

// Scratch returns scratch memory for count elements, which must hold no pointers.
func Scratch[T any](c *graph.Call, count int) []T {
	memory := c.Scratch(count * int(unsafe.Sizeof(*new(T))))
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(memory))), count)
}

// PerWorker returns [Scratch] for each worker.
func PerWorker[T any](c *graph.Call, count int) [][]T {
	all := make([][]T, c.Workers())
	for i := range all {
		all[i] = Scratch[T](c, count)
	}
	return all
}
