// Package pages puts weights on huge pages, where the system has them. A loop that streams through more weights than
// the caches hold is otherwise held up by translating their addresses.
package pages

import (
	"sync"
	"unsafe"
)

const (
	hugeBytes = 2 << 20
	lineBytes = 64
	// mostChunk bounds what a slab allocates ahead.
	mostChunk = 32 << 20
)

// A Slab hands out adjacent pieces of memory, so that small ones can share a huge page. The garbage collector frees
// those that were allocated together once none is in use. The zero Slab is ready, and safe for concurrent use.
type Slab struct {
	mu    sync.Mutex
	free  []byte
	taken int
}

// Take returns so many zero bytes, which start on a cache line.
func (s *Slab) Take(size int) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	room := (size + lineBytes - 1) / lineBytes * lineBytes
	chunk := min(s.taken, mostChunk)
	s.taken += room
	if room > len(s.free) {
		if 4*room > chunk { // sharing a chunk could waste much of it
			return allocate(room)[:size:size]
		}
		s.free = allocate(chunk)
	}
	piece := s.free[:size:size]
	s.free = s.free[room:]
	return piece
}

func allocate(size int) []byte {
	memory := alignedFrom(make([]byte, size+lineBytes), lineBytes)[:size]
	if whole := alignedFrom(memory, hugeBytes); len(whole) >= hugeBytes {
		makeHuge(whole[:len(whole)/hugeBytes*hugeBytes])
	}
	return memory
}

// alignedFrom returns what memory has from its first address that is a multiple of alignment.
func alignedFrom(memory []byte, alignment uintptr) []byte {
	skip := -uintptr(unsafe.Pointer(unsafe.SliceData(memory))) % alignment
	return memory[min(int(skip), len(memory)):]
}
