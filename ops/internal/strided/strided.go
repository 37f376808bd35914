// Package strided plans the copies that rearrange a tensor. It moves bytes, so one plan serves every element type.
package strided

import (
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

// A View is a regular selection of the elements in some storage. Its methods return new views.
type View struct {
	data []byte
	size int // of an element
	at   int // the first element's offset in data
	axes []extent
}

// An extent is an axis of a view. Its stride is in bytes, and may be zero or negative.
type extent struct{ count, stride int }

// Dense returns the view of data as a row-major array of elements of the given size.
func Dense(data []byte, size int, shape ...int) View {
	axes := make([]extent, len(shape))
	for i, stride := range tensor.Shape(shape).Strides() {
		axes[i] = extent{shape[i], stride * size}
	}
	return View{data: data, size: size, axes: axes}
}

// Of returns the view of all of t.
func Of(t *tensor.Tensor) View { return As(t, t.Shape()...) }

// As returns the view of t's storage under another shape.
func As(t *tensor.Tensor, shape ...int) View { return Dense(t.Bytes(), t.DType().Size(), shape...) }

// Slice keeps count positions of an axis, step apart.
func (v View) Slice(axis, start, count, step int) View {
	stride := v.axes[axis].stride
	v.at += start * stride
	v.axes = slices.Clone(v.axes)
	v.axes[axis] = extent{count, step * stride}
	return v
}

// Transpose returns the view whose axis i is v's axis perm[i].
func (v View) Transpose(perm ...int) View {
	axes := make([]extent, len(perm))
	for i, axis := range perm {
		axes[i] = v.axes[axis]
	}
	v.axes = axes
	return v
}

// An axis is an axis of a copy, with its strides in bytes on both sides.
type axis struct{ count, dst, src int }

// A move copies a run of bytes at every position of its axes, of which it has at least one.
type move struct {
	dst, src     []byte
	dstAt, srcAt int
	run          int
	axes         []axis
	plane        plane
}

// Copy returns the step that fills dst from src, which is broadcast to it. The two must share no element.
func Copy(c *graph.Call, dst, src View) graph.Step {
	if slices.ContainsFunc(dst.axes, func(e extent) bool { return e.count == 0 }) {
		return split.Sequence()
	}
	m := &move{dst: dst.data, src: src.data, dstAt: dst.at, srcAt: src.at}
	m.axes, m.run = merge(dst, src)
	m.check()
	if len(m.axes) == 0 {
		to, from := m.dst[m.dstAt:][:m.run], m.src[m.srcAt:][:m.run]
		return split.Range(c, m.run, 1, func(start, end, _ int) { copy(to[start:end], from[start:end]) })
	}
	m.choosePlane()
	cost := m.run
	for _, a := range m.axes[1:] {
		cost *= a.count
	}
	return split.Range(c, m.axes[0].count, cost/dst.size, m.part)
}

// merge returns the fewest axes, and the longest run of bytes, that describe a copy.
func merge(dst, src View) (axes []axis, run int) {
	push := func(a axis) {
		if last := len(axes) - 1; last >= 0 && axes[last].dst == a.count*a.dst && axes[last].src == a.count*a.src {
			a.count *= axes[last].count
			axes = axes[:last]
		}
		axes = append(axes, a)
	}
	for i, e := range dst.axes {
		a := axis{count: e.count, dst: e.stride}
		if j := i + len(src.axes) - len(dst.axes); j >= 0 && src.axes[j].count != 1 {
			a.src = src.axes[j].stride
		}
		if a.count > 1 {
			push(a)
		}
	}
	push(axis{dst.size, 1, 1})
	return axes[:len(axes)-1], axes[len(axes)-1].count
}

// check panics if m reaches outside its storage, since planes don't look.
func (m *move) check() {
	dstLo, dstHi, srcLo, srcHi := m.dstAt, m.dstAt+m.run, m.srcAt, m.srcAt+m.run
	for _, a := range m.axes {
		dstLo, dstHi = dstLo+(a.count-1)*min(a.dst, 0), dstHi+(a.count-1)*max(a.dst, 0)
		srcLo, srcHi = srcLo+(a.count-1)*min(a.src, 0), srcHi+(a.count-1)*max(a.src, 0)
	}
	if dstLo < 0 || srcLo < 0 || dstHi > len(m.dst) || srcHi > len(m.src) {
		panic(fmt.Sprintf("strided: a copy from [%d,%d) of %d bytes to [%d,%d) of %d",
			srcLo, srcHi, len(m.src), dstLo, dstHi, len(m.dst)))
	}
}

// part does the positions from start to end of the first axis.
func (m *move) part(start, end, _ int) {
	first := m.axes[0]
	first.count = end - start
	m.walk(m.dstAt+start*first.dst, m.srcAt+start*first.src, first, m.axes[1:])
}

func (m *move) walk(dst, src int, first axis, rest []axis) {
	switch len(rest) {
	case 0:
		m.plane(m, dst, src, axis{count: 1}, first)
	case 1:
		m.plane(m, dst, src, first, rest[0])
	default:
		for i := range first.count {
			m.walk(dst+i*first.dst, src+i*first.src, rest[0], rest[1:])
		}
	}
}
