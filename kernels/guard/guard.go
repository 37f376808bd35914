// Package guard puts test data against inaccessible pages, so that a kernel that strays past a slice faults.
package guard

import (
	"os"
	"testing"
	"unsafe"
)

// After returns a copy of data that ends where an inaccessible page starts. It is valid until the test ends. T must
// hold no pointers. On systems other than Unix it is only a copy.
func After[T any](t testing.TB, data []T) []T {
	t.Helper()
	return place(t, data, true)
}

// Before is like [After], but the copy starts where an inaccessible page ends.
func Before[T any](t testing.TB, data []T) []T {
	t.Helper()
	return place(t, data, false)
}

func place[T any](t testing.TB, data []T, atEnd bool) []T {
	t.Helper()
	size, page := len(data)*int(unsafe.Sizeof(*new(T))), os.Getpagesize()
	room := max((size+page-1)/page, 1) * page
	memory, start := fenced(t, room, page), page
	if atEnd {
		start += room - size
	}
	placed := unsafe.Slice((*T)(unsafe.Pointer(&memory[start])), len(data))
	copy(placed, data)
	return placed
}
