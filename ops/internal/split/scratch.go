package split

import (
	"unsafe"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// Scratch returns scratch memory for count elements.
func Scratch[T tensor.Number](c *graph.Call, count int) []T {
	memory := c.Scratch(count * int(unsafe.Sizeof(T(0))))
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(memory))), count)
}

// PerWorker returns [Scratch] for each worker.
func PerWorker[T tensor.Number](c *graph.Call, count int) [][]T {
	all := make([][]T, c.Workers())
	for i := range all {
		all[i] = Scratch[T](c, count)
	}
	return all
}
