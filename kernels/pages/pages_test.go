package pages

import (
	"bytes"
	"testing"
	"unsafe"
)

func TestPiecesAreZeroAlignedAndApart(t *testing.T) {
	var slab Slab
	var pieces [][]byte
	for i, size := range []int{0, 1, 5 << 20, 100, 64, 1 << 20, 0, 3 << 20, 1<<20 + 1, 1 << 20, 1 << 20, 1 << 20, 7} {
		piece := slab.Take(size)
		if len(piece) != size || bytes.Count(piece, []byte{0}) != size {
			t.Fatalf("piece %d is not %d zeros", i, size)
		}
		if size > 0 && uintptr(unsafe.Pointer(&piece[0]))%lineBytes != 0 {
			t.Errorf("piece %d starts within a cache line", i)
		}
		copy(piece, bytes.Repeat([]byte{byte(i)}, size))
		pieces = append(pieces, piece)
	}
	for i, piece := range pieces {
		if bytes.Count(piece, []byte{byte(i)}) != len(piece) {
			t.Errorf("piece %d was overwritten", i)
		}
	}
}
