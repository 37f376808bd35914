package lanes

import "go/types"

// A Pointer is a variable that points into a slice.
type Pointer struct {
	Int
	format  Format
	element int // the size of the slice's elements
	offset  int
}

// Slice returns a new pointer to the start of a slice parameter. Its format follows from the elements: [Bytes] for one
// byte, [Halves] for two and [Lanes] for four.
func (k *Kernel) Slice(path string) Pointer {
	size := int(sizes.Sizeof(k.reference.parameter(path).typ.(*types.Slice).Elem()))
	return Pointer{Int: k.Int(path), format: map[int]Format{1: Bytes, 2: Halves, 4: Lanes}[size], element: size}
}

// As returns the same variable, read and written in another format.
func (p Pointer) As(f Format) Pointer {
	p.format = f
	return p
}

// Plus returns the same variable, read and written a number of elements further on.
func (p Pointer) Plus(elements int) Pointer {
	p.offset += elements * p.element
	return p
}

// Clone returns a new variable that points to the same place.
func (p Pointer) Clone() Pointer {
	p.Int = p.Int.Clone()
	return p
}

// Advance moves p on by n elements, and returns p.
func (p Pointer) Advance(n Int) Pointer { return p.AdvanceTimes(n, 1) }

// AdvanceTimes moves p on by n elements a number of times, and returns p.
func (p Pointer) AdvanceTimes(n Int, times int) Pointer {
	for bytes := times * p.element; bytes > 0; {
		scale := min(bytes&-bytes, 8)
		p.k.do(func() { p.k.m.addScaled(p.r.number, n.r.number, scale) }, p.r, n.r)
		bytes -= scale
	}
	return p
}

// Skip moves p on by a constant number of elements.
func (p Pointer) Skip(elements int) { p.Add(elements * p.element) }

func (p Pointer) access(i At) access {
	n := numbers([]*register{p.r, i.index, i.count})
	offset := p.offset + i.skip*p.k.m.lanes()*p.format.size()
	return access{format: p.format, base: n[0], index: n[1], count: n[2], offset: offset}
}

// Load returns the lanes at i.
func (p Pointer) Load(i At) Vec {
	v := Vec{p.k, make([]*register, max(i.vectors, 1))}
	p.k.do(func() { p.k.m.load(numbers(v.r), p.access(i)) }, p.r, i.index, i.count)
	for j := range v.r {
		v.r[j] = p.k.define(true)
	}
	return v
}

// Store writes v to the lanes at i.
func (p Pointer) Store(i At, v Vec) {
	src := v.spread(max(i.vectors, 1))
	p.k.do(func() { p.k.m.store(p.access(i), numbers(src)) }, append([]*register{p.r, i.index, i.count}, src...)...)
}

// First returns the element that p points to, in every lane.
func (p Pointer) First() Vec {
	if p.format == Bytes {
		return p.load(p.offset, 1).Splat()
	}
	return p.As(Single).Load(At{})
}
