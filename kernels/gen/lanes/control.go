package lanes

import (
	"fmt"
	"slices"
)

// An Int is a 64-bit integer variable. Its methods change it in place.
type Int struct {
	k *Kernel
	r *register
}

// Int returns a new variable that starts as the reference's parameter at path, such as "rows" or "w.Channels", where w
// may be a pointer. A narrow one is extended with zeros. Integer registers are few: read a parameter where it is
// needed.
func (k *Kernel) Int(path string) Int { return k.argument(k.reference.parameter(path)) }

func (k *Kernel) argument(p parameter) Int {
	if p.through != nil {
		return k.argument(*p.through).load(p.offset, p.size)
	}
	return Int{k, k.compute(false, func(dst int) { k.m.argument(dst, p) })}
}

// load returns the integer at an offset from the address n.
func (n Int) load(offset, size int) Int {
	return Int{n.k, n.k.compute(false, func(dst int) { n.k.m.loadInt(dst, n.r.number, offset, size) }, n.r)}
}

// Len returns a new variable that starts as the length of a slice parameter.
func (k *Kernel) Len(path string) Int { return k.Int("len " + path) }

// Clone returns a new variable with the same value.
func (n Int) Clone() Int {
	return Int{n.k, n.k.compute(false, func(dst int) { n.k.m.moveInt(dst, n.r.number) }, n.r)}
}

func (n Int) update(with func(dst, operand int), operand int) Int {
	n.k.do(func() { with(n.r.number, operand) }, n.r)
	return n
}

// Add adds a constant to n, and returns n.
func (n Int) Add(value int) Int { return n.update(n.k.m.addInt, value) }

// And keeps the bits of n that are in mask, and returns n.
func (n Int) And(mask int) Int { return n.update(n.k.m.andInt, mask) }

// ShiftRight divides n, which is not negative, by a power of two, and returns n.
func (n Int) ShiftRight(bits int) Int { return n.update(n.k.m.shiftInt, bits) }

func (k *Kernel) newLabel(purpose string) string {
	k.labels++
	return fmt.Sprint(purpose, k.labels)
}

func (k *Kernel) label(name string) { k.do(func() { k.m.label(name) }) }

func (k *Kernel) branch(a Int, c Condition, b int, label string) {
	k.do(func() { k.m.branch(a.r.number, c, b, label) }, a.r)
}

// If runs then if a compares so with b, and otherwise, unless it is nil, if not. A value made in a branch is not valid
// after it.
func (k *Kernel) If(a Int, c Condition, b int, then, otherwise func()) {
	skip := k.newLabel("skip")
	k.branch(a, c.not(), b, skip)
	then()
	if otherwise == nil {
		k.label(skip)
		return
	}
	done := k.newLabel("done")
	k.do(func() { k.m.jump(done) })
	k.label(skip)
	otherwise()
	k.label(done)
}

// Either writes body twice, for n being zero and for its not being so, and chooses between them at run time.
func (k *Kernel) Either(n Int, body func(nonzero bool)) {
	k.If(n, NotEqual, 0, func() { body(true) }, func() { body(false) })
}

// Switch writes body for each value from first to last, and chooses by n, which is one of them.
func (k *Kernel) Switch(n Int, first, last int, body func(value int)) {
	if first == last {
		body(last)
		return
	}
	k.If(n, Equal, first, func() { body(first) }, func() { k.Switch(n, first+1, last, body) })
}

// Repeat runs body once for each whole step that n holds, and leaves the remainder in n.
func (k *Kernel) Repeat(n Int, step int, body func()) {
	k.If(n, NotLess, step, func() {
		top, start := k.newLabel("loop"), len(k.steps)
		k.label(top)
		body()
		k.branch(n.Add(-step), NotLess, step, top)
		for _, r := range k.registers {
			if r.first < start && r.last >= start {
				r.last = len(k.steps) // the next turn needs it too
			}
		}
	}, nil)
}

// An At is a position in a loop over lanes. The zero At is one whole vector, right at a pointer.
type At struct {
	index, count *register // count is set in a tail
	vectors      int
	skip         int // vectors past the index
}

// OneByOne returns f(i), but finishes each vector of an unrolled loop before the next, which takes fewer registers. The
// values that f uses must be made within it or outside the loop.
func (i At) OneByOne(f func(i At) Vec) Vec {
	var out Vec
	for j := range max(i.vectors, 1) {
		v := f(At{index: i.index, count: i.count, skip: i.skip + j})
		out = Vec{v.k, append(out.r, v.r[0])}
	}
	return out
}

// Each runs body over n lanes, and uses n up. It writes body for several vectors at a time, for one, and for the tail,
// where loads give zero past the end and stores stop there. It does not nest.
func (k *Kernel) Each(n Int, body func(i At)) {
	index := Int{k, k.compute(false, func(dst int) { k.m.setInt(dst, 0) })}
	for _, vectors := range slices.Compact([]int{k.unroll, 1}) {
		k.Repeat(n, vectors*k.m.lanes(), func() {
			body(At{index: index.r, vectors: vectors})
			index.Add(vectors * k.m.lanes())
		})
	}
	k.tail(At{index: index.r, count: n.r}, body)
}

// Tail is [Kernel.Each] for fewer than four lanes.
func (k *Kernel) Tail(n Int, body func(i At)) { k.tail(At{count: n.r}, body) }

func (k *Kernel) tail(i At, body func(i At)) {
	k.If(Int{k, i.count}, NotEqual, 0, func() {
		k.do(func() { k.m.beginTail(i.count.number) }, i.count)
		body(i)
	}, nil)
}

// An Accumulator reduces the vectors of a loop to one number.
type Accumulator struct {
	op      Op
	neutral Value
	total   Vec
}

// Accumulator starts a reduction by op, for which neutral changes nothing.
func (k *Kernel) Accumulator(op Op, neutral Value) Accumulator {
	return Accumulator{op, neutral, k.Variable(At{}, neutral)}
}

// Fold takes in the lanes of v that lie within the loop.
func (a Accumulator) Fold(i At, v Vec) {
	k := v.k
	if i.count != nil {
		inside, outside := v.r[0], k.vec(a.neutral).r[0]
		v = k.single(func(dst int) { k.m.blendTail(dst, inside.number, outside.number) }, inside, outside)
	}
	for half := len(v.r) / 2; half > 0; half /= 2 {
		v = Vec{k, v.r[:half]}.Op(a.op, Vec{k, v.r[half:]})
	}
	a.total.Update(a.op, v)
}

// FoldProduct takes the products of two loads into a sum. In a tail they are zero past the end, and so add nothing.
func (a Accumulator) FoldProduct(x, y Vec) {
	for j := range x.r {
		a.total.AddProduct(Vec{x.k, x.r[j : j+1]}, Vec{y.k, y.r[j : j+1]})
	}
}

// Result returns the reduction, in every lane.
func (a Accumulator) Result() Vec {
	v := a.total
	for distance := v.k.m.lanes() / 2; distance > 0; distance /= 2 {
		v = v.Op(a.op, v.withCount(swap, distance))
	}
	return v
}
