//go:build unix

package guard

import (
	"runtime/debug"
	"slices"
	"testing"
	"unsafe"
)

// poke is a call, since the compiler prepares deferred functions only for what it thinks can panic.
//
//go:noinline
func poke(p *byte) { *p = 0 }

func faults(p *int32, offset int) (faulted bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { faulted = recover() != nil }()
	poke((*byte)(unsafe.Add(unsafe.Pointer(p), offset)))
	return false
}

func TestStrayAccessFaults(t *testing.T) {
	data := []int32{1, 2, 3}
	after, before := After(t, data), Before(t, data)
	if !slices.Equal(after, data) || !slices.Equal(before, data) {
		t.Fatalf("copies are %v and %v, want %v", after, before, data)
	}
	if faults(&after[0], 11) || !faults(&after[0], 12) {
		t.Error("After does not end at the fence")
	}
	if faults(&before[0], 0) || !faults(&before[0], -1) {
		t.Error("Before does not start at the fence")
	}
}
