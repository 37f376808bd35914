package linear

import (
	"runtime"
	"sync"
	"weak"

	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/tensor"
)

// A packCache lets the nodes that multiply by one constant matrix, as the steps of an unrolled loop do, share its
// packed form. It keeps neither form alive, and constants never change, so it shows only in memory and speed.
type packCache[T gemm.Element] struct {
	mu      sync.Mutex
	entries map[packKey]*packEntry[T]
}

// A packKey is all that packed weights depend on.
type packKey struct {
	w, wZero, offset weak.Pointer[tensor.Tensor]
	xZero            uint8
	choice           kernelChoice
}

type packEntry[T gemm.Element] struct {
	mu     sync.Mutex // nodes are prepared concurrently
	packed weak.Pointer[gemm.Weights[T]]
}

var (
	floatPacks = packCache[float32]{entries: map[packKey]*packEntry[float32]{}}
	bytePacks  = packCache[uint8]{entries: map[packKey]*packEntry[uint8]{}}
)

// get returns what pack gives for a product's operands, and calls it only if no node has that already.
func (c *packCache[T]) get(
	in []*tensor.Tensor, xZero uint8, choice kernelChoice, pack func() *gemm.Weights[T],
) *gemm.Weights[T] {
	key := packKey{weak.Make(in[W]), weak.Make(in[WZero]), weak.Make(in[Offset]), xZero, choice}
	c.mu.Lock()
	e := c.entries[key]
	if e == nil {
		e = new(packEntry[T])
		c.entries[key] = e
	}
	c.mu.Unlock()

	e.mu.Lock()
	defer e.mu.Unlock()
	packed := e.packed.Value()
	if packed == nil {
		packed = pack()
		e.packed = weak.Make(packed)
		runtime.AddCleanup(packed, c.forget, key)
	}
	return packed
}

// forget may drop an entry that has been filled again, which costs at most a second copy.
func (c *packCache[T]) forget(key packKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.entries, key)
}
