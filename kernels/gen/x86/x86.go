// Package x86 holds what the generators of matrix and convolution kernels share: vector widths, arguments and loops.
package x86

import (
	"fmt"
	"log"
	"strings"

	"github.com/mmcloughlin/avo/attr"
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A Width is a size of vector.
type Width struct {
	Name      string
	Bytes     int
	Registers int
	spec      reg.Spec
}

// The widths.
var (
	AVX2   = Width{"AVX2", 32, 16, reg.S256}
	AVX512 = Width{"AVX512", 64, 32, reg.S512}
)

// Lanes returns the number of 32-bit lanes.
func (w Width) Lanes() int { return w.Bytes / 4 }

// A Function is a kernel being written. It takes one struct by value. Its vector registers are handed out here,
// because avo's allocator may choose ones that only an EVEX instruction can name.
type Function struct {
	Width
	vectors, labels int
}

// Begin starts a function whose argument has the named type, from the package's args.go.
func Begin(w Width, name, argument string) *Function {
	asm.TEXT(name, attr.NOSPLIT, "func(args "+spell(argumentTypes[argument])+")")
	fmt.Fprintf(&stubs, "func %s(args %s)\n", name, argument)
	return &Function{Width: w}
}

// End finishes the function.
func (f *Function) End() {
	asm.VZEROUPPER()
	asm.RET()
}

// Arg returns the place of a field of the argument, given by its dotted path.
func Arg(path string) operand.Mem {
	c := asm.Param("args")
	for name := range strings.SplitSeq(path, ".") {
		c = c.Field(name)
	}
	field, err := c.Resolve()
	check(err)
	return field.Addr
}

// Load returns a new register that holds a word-sized field of the argument.
func Load(path string) reg.GPVirtual { return Copy(Arg(path)) }

// Copy returns a new register that holds a word.
func Copy(from operand.Op) reg.GPVirtual {
	r := asm.GP64()
	asm.MOVQ(from, r)
	return r
}

// At returns the memory at an offset from a register.
func At(base reg.Register, offset int) operand.Mem { return operand.Mem{Base: base, Disp: offset} }

// Imm returns an immediate operand.
func Imm(n int) operand.Op {
	if n == int(int8(n)) {
		return operand.I8(n)
	}
	return operand.I32(n)
}

// Vector returns an unused vector register.
func (f *Function) Vector() reg.VecPhysical {
	if f.Free() == 0 {
		log.Fatalf("%s has run out of vector registers", f.Name)
	}
	f.vectors++
	return reg.Vector.Lookup(reg.Index(f.vectors-1), f.spec).(reg.VecPhysical)
}

// Vectors returns n unused vector registers.
func (f *Function) Vectors(n int) []reg.VecPhysical {
	all := make([]reg.VecPhysical, n)
	for i := range all {
		all[i] = f.Vector()
	}
	return all
}

// Free returns the number of unused vector registers.
func (f *Function) Free() int { return f.Registers - f.vectors }

// Broadcast returns a new vector that has a 32-bit value from memory in every lane.
func (f *Function) Broadcast(from operand.Mem) reg.VecPhysical {
	v := f.Vector()
	asm.VBROADCASTSS(from, v)
	return v
}

// Splat returns a new vector that has a constant in every lane.
func (f *Function) Splat(bits uint32) reg.VecPhysical {
	return f.Broadcast(Table(fmt.Sprintf("const%08x", bits), bits))
}

var tables = map[string]operand.Mem{}

// Table returns the place of read-only words, which are declared when their name is first seen.
func Table(name string, words ...uint32) operand.Mem {
	if _, ok := tables[name]; !ok {
		tables[name] = asm.GLOBL(name, attr.RODATA|attr.NOPTR)
		for i, word := range words {
			asm.DATA(4*i, operand.U32(word))
		}
	}
	return tables[name]
}

// Label returns a label that is unique in the function.
func (f *Function) Label(name string) operand.LabelRef {
	f.labels++
	return operand.LabelRef(fmt.Sprint(name, f.labels))
}

// Place puts a label here.
func Place(label operand.LabelRef) { asm.Label(string(label)) }

// Repeat emits a loop that takes step from a positive counter after each pass, until nothing is left.
func (f *Function) Repeat(name string, counter operand.Op, step int, body func()) {
	top := f.Label(name)
	Place(top)
	body()
	asm.SUBQ(Imm(step), counter)
	asm.JG(top)
}

// IfSet emits code that runs only if a register isn't zero.
func (f *Function) IfSet(r reg.Register, body func()) {
	skip := f.Label("skip")
	asm.TESTQ(r, r)
	asm.JZ(skip)
	body()
	Place(skip)
}

// Strided addresses a few items that lie a run-time stride apart.
type Strided struct {
	multiples map[int]reg.Register // the odd multiples of the stride
}

// NewStrided prepares to address n items.
func NewStrided(stride reg.Register, n int) Strided {
	s := Strided{map[int]reg.Register{1: stride}}
	for odd := 3; odd < n; odd += 2 {
		s.multiples[odd] = asm.GP64()
		asm.LEAQ(At(s.multiples[odd-2], 0).Idx(stride, 2), s.multiples[odd])
	}
	return s
}

// Item returns the place of item i, where item 0 is at base.
func (s Strided) Item(base reg.Register, i int) operand.Mem {
	if i == 0 {
		return At(base, 0)
	}
	scale := i & -i
	return At(base, 0).Idx(s.multiples[i/scale], uint8(scale))
}

// Temporary returns a vector for avo to allocate. It takes the lowest free register, so this suits only functions
// that don't use [Function.Vector] and that keep few values alive.
func (w Width) Temporary() reg.VecVirtual {
	if w == AVX512 {
		return asm.ZMM()
	}
	return asm.YMM()
}

// Advance moves a pointer on by n times a field of the argument.
func Advance(pointer operand.Op, stride string, n int) {
	bytes := Load(stride)
	if n > 1 {
		asm.IMUL3Q(Imm(n), bytes, bytes)
	}
	asm.ADDQ(bytes, pointer)
}
