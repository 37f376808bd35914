package runtime

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// alignment is that of every tensor in an arena, and of scratch memory: a cache line.
const alignment = 64

func roundUp(size int) int { return (size + alignment - 1) / alignment * alignment }

func aligned(size int) []byte {
	memory := make([]byte, size+alignment)
	skip := int(-uintptr(unsafe.Pointer(&memory[0])) % alignment)
	return memory[skip : skip+size : skip+size]
}

// size returns the bytes that a tensor needs, if the limits allow it.
func (f *frame) size(d tensor.DType, shape tensor.Shape) (int, error) {
	size, err := shape.Bytes(d)
	if most := f.session.options.Limits.TensorBytes; int64(size) > most {
		return 0, fmt.Errorf("a tensor of %v%v is %w of %d bytes", d, shape, graph.ErrLimit, most)
	}
	return size, err
}

// grow replaces memory with at least size bytes, and with as many as wished, as far as the limit allows.
func (f *frame) grow(memory *[]byte, size, wished int) error {
	others := f.held - int64(len(*memory))
	if err := f.afford(others + int64(size)); err != nil {
		return err
	}
	spare := (f.session.options.Limits.MemoryBytes - others - int64(size)) / 4
	*memory = aligned(size + int(min(int64(max(wished-size, 0)), spare)))
	f.held = others + int64(len(*memory))
	return nil
}

func (f *frame) afford(total int64) error {
	if most := f.session.options.Limits.MemoryBytes; total > most {
		return fmt.Errorf("the run needs %d bytes, which is %w of %d", total, graph.ErrLimit, most)
	}
	return nil
}

// layOut gives memory to the inputs and to each step's outputs, so that values that are never alive together share
// it: a place in the arena or, if the value is late, the number of a buffer.
func (p *plan) layOut(known []graph.Operand, late []bool) error {
	f := p.frame
	var (
		arena   allocator
		places  = map[int]span{}
		buffers allocator // in units of one buffer
	)
	p.buffer = map[int]int{}
	place := func(v int) {
		if late[v] {
			p.buffer[v] = buffers.take(1).start
		} else if p.tensors[v] == nil {
			shape, _ := known[v].Shape()
			places[v] = arena.take(roundUp(known[v].DType.Bytes(shape.Len())))
		}
	}
	for v := range f.program.inputs {
		place(v)
	}
	for i, dead := range p.deaths() {
		if s := p.steps[i]; !s.node.Op().View {
			for _, v := range s.out {
				place(v)
			}
		}
		for _, v := range dead {
			if buffer, ok := p.buffer[v]; ok {
				buffers.give(span{buffer, buffer + 1})
			}
			arena.give(places[v])
		}
	}

	f.buffers = append(f.buffers, make([][]byte, max(0, buffers.size-len(f.buffers)))...)
	if arena.size > len(f.arena) {
		// The other plans would keep the old arena alive. Headroom spares them when shapes grow slowly.
		if err := f.grow(&f.arena, arena.size, len(f.arena)*5/4); err != nil {
			return err
		}
		f.plans = nil
	}
	for v, at := range places {
		shape, _ := known[v].Shape()
		p.tensors[v] = over(f.arena[at.start:], known[v].DType, shape)
	}
	for _, s := range p.steps {
		if v := s.out[0]; s.node.Op().View && !s.late {
			shape, _ := known[v].Shape()
			p.tensors[v] = p.tensors[s.in[0]].Reshape(shape...)
		}
	}
	return nil
}

// over returns a tensor at the start of memory, which is aligned and large enough.
func over(memory []byte, d tensor.DType, shape tensor.Shape) *tensor.Tensor {
	size := d.Bytes(shape.Len())
	t, _ := tensor.FromBytes(d, shape, memory[:size:size])
	return t
}

// deaths returns, for each step, the values whose storage nothing needs after it. A view keeps its source alive.
func (p *plan) deaths() [][]int {
	source, last := make([]int, len(p.tensors)), make([]int, len(p.tensors))
	for v := range source {
		source[v], last[v] = v, -1
	}
	for i, s := range p.steps {
		if s.node.Op().View {
			source[s.out[0]] = source[s.in[0]]
		}
		for v := range s.reads {
			last[source[v]] = i
		}
		for _, v := range s.out {
			last[source[v]] = i
		}
	}
	for _, v := range p.frame.program.outputs {
		last[source[v]] = -1
	}
	deaths := make([][]int, len(p.steps))
	for v, i := range last {
		if i >= 0 {
			deaths[i] = append(deaths[i], v)
		}
	}
	return deaths
}

type span struct{ start, end int }

// An allocator hands out the lowest span that fits, which keeps a run within as few cache lines as it can.
type allocator struct {
	size int
	free []span // in order, and never adjacent
}

func (a *allocator) take(size int) span {
	i := slices.IndexFunc(a.free, func(s span) bool { return s.end-s.start >= size || s.end == a.size })
	if i < 0 {
		a.size += size
		return span{a.size - size, a.size}
	}
	taken := span{a.free[i].start, a.free[i].start + size}
	a.size = max(a.size, taken.end)
	a.free[i].start = taken.end
	if taken.end >= a.free[i].end {
		a.free = slices.Delete(a.free, i, i+1)
	}
	return taken
}

func (a *allocator) give(s span) {
	if s.start == s.end {
		return
	}
	from, _ := slices.BinarySearchFunc(a.free, s.start, func(f span, start int) int { return f.start - start })
	to := from
	if to < len(a.free) && a.free[to].start == s.end {
		s.end, to = a.free[to].end, to+1
	}
	if from > 0 && a.free[from-1].end == s.start {
		s.start, from = a.free[from-1].start, from-1
	}
	a.free = slices.Replace(a.free, from, to, s)
}
