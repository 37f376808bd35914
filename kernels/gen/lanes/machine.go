// Package lanes generates SIMD kernels for every tier from one formula.
//
// A kernel starts as a plain Go function, its reference, whose name ends in Go. A [Formula] says the same thing in
// terms of vectors, naming the reference's parameters:
//
//	func axpyGo(dst, x []float32, a float32)
//
//	func axpy(k *lanes.Kernel) {
//		dst, x, a := k.Slice("dst"), k.Slice("x"), k.Scalar("a")
//		k.Each(k.Len("dst"), func(i lanes.At) { dst.Store(i, x.Load(i).MulAdd(a, dst.Load(i))) })
//	}
//
// [Main] writes the assembly, and a function axpy that calls the best version. Unrolling, tails and registers are
// this package's concern. What differs between instruction sets is behind one interface, machine.
package lanes

// An Op works on each 32-bit lane of its operands, a, b and so on, unless it says otherwise.
type Op int

// The operations.
const (
	Add Op = iota
	Sub
	Mul
	Div
	Sqrt
	MulAdd     // a*b + c, rounded once
	Max        // NaN if either is
	Min        // NaN if either is
	AtLeast    // the greater; NaN if a is, and b must not be
	AtMost     // the lesser; NaN if a is, and b must not be
	MaxNumber  // the greater; b if a is NaN, and b must not be NaN
	SelectLess // c where a < b, and d elsewhere
	ToFloat    // from int32
	Round      // to int32, half to even, for values that fit
	And
	Or
	Xor
	IntAdd
	IntSub
	IntMul
	IntMax
	ByteSub // on each byte, wrapping
	ByteMax // on each unsigned byte

	// These work on each 16-byte block.

	Shuffle      // a[b[i]] for each byte; b[i] is under 16, or else 255 to get 0
	Pick         // a[b[i]] for each byte, or 0 where b[i] is 16 or more
	ZipLowBytes  // a[0], b[0], a[1], b[1] and so on
	ZipHighBytes // the same from the upper halves
	ZipLowLanes
	ZipHighLanes

	// These take a count in place of b.

	shiftLeft
	shiftRight // keeping the sign
	swap       // exchanges lanes whose numbers differ by a power of two
)

// A Format says how a vector lies in memory.
type Format int

// The formats.
const (
	Lanes  Format = iota // four bytes to a lane, as they are: a float32, an int32 or four packed bytes
	Bytes                // a byte to a lane, which holds it as an integer from 0 to 255
	Halves               // a float16 to a lane, which holds it as a float32
	Block                // 16 bytes, repeated to fill the vector; only loaded, and never in a tail
	Low                  // 8 bytes, at the bottom of the vector; only loaded, and never in a tail
	Single               // four bytes, repeated in every lane; only loaded
)

// size returns the bytes that one step of an index covers.
func (f Format) size() int { return [...]int{4, 1, 2, 1, 1, 4}[f] }

// A Condition compares an integer with a constant.
type Condition int

// The conditions. Each is next to its opposite.
const (
	Equal Condition = iota
	NotEqual
	Less
	NotLess
)

func (c Condition) not() Condition { return c ^ 1 }

// none stands for a register that an access does without.
const none = -1

// An access is a place in memory: base + index*format.size() + offset. If count is a register, it holds the number of
// lanes to touch, which is less than a vector's.
type access struct {
	format             Format
	base, index, count int
	offset             int
}

// A machine writes one assembly file. Registers are given by number, and a destination may be any of the sources.
type machine interface {
	lanes() int
	// registers returns those that are free for kernels to use.
	registers() (integers, vectors []int)
	begin(name string, reference *reference)
	end()

	label(name string)
	jump(label string)
	branch(a int, c Condition, b int, label string)

	argument(dst int, p parameter)
	setInt(dst, value int)
	moveInt(dst, src int)
	addInt(dst, value int)
	addScaled(dst, src, scale int)
	andInt(dst, mask int)
	shiftInt(dst, right int)
	loadInt(dst, base, offset, size int)

	result(p parameter, src int)
	splat(dst, integer int)
	// constant loads 4 or 16 bytes, repeated to fill the vector.
	constant(dst int, data []byte)
	move(dst, src int)
	apply(op Op, dst int, src ...int)
	applyCount(op Op, dst, src, count int)

	// beginTail prepares for accesses with a count, and for blendTail.
	beginTail(count int)
	// blendTail takes the tail's lanes from inside, and the others from outside.
	blendTail(dst, inside, outside int)
	// load and store transfer consecutive vectors.
	load(dst []int, from access)
	store(to access, src []int)
}
