package main

import (
	"fmt"
	"math/bits"

	"github.com/qcompile/qcompile/kernels/gen/arm64"
)

// A function is a kernel being written. Its one argument is a struct, whose address stays in R0 and whose fields'
// offsets come from go_asm.h. Registers are known by number, and are never given back.
type function struct {
	*source
	args                  string // the struct's type
	ints, vectors, labels int    // how many are in use
}

// define emits a kernel, and returns its full name.
func (s *source) define(name, args string, body func(*function)) string {
	name += "NEON"
	fmt.Fprintf(&s.stubs, "func %s(args %s)\n", name, args)
	fmt.Fprintf(&s.assembly, "\n// func %s(args %s)\nTEXT ·%[1]s(SB), NOSPLIT, $0-%[2]s__size\n", name, args)
	f := &function{source: s, args: args}
	f.line("MOVD $args+0(FP), R0")
	body(f)
	f.line("RET")
	return name
}

func (f *function) line(format string, args ...any) {
	fmt.Fprintf(&f.assembly, "\t"+format+"\n", args...)
}

func (f *function) emit(i arm64.Instruction)             { f.line("%v", i) }
func (f *function) op(form arm64.Form, registers ...int) { f.emit(form.With(registers...)) }

// newInt returns a general register. R18 belongs to the platform, and those from R27 on to Go.
func (f *function) newInt() int {
	const platform, firstOfGo = 18, 27
	f.ints++
	if f.ints == platform {
		f.ints++
	}
	if f.ints >= firstOfGo {
		panic("out of general registers")
	}
	return f.ints
}

// newVector returns the register after the last one. The encoder refuses one too many.
func (f *function) newVector() int {
	f.vectors++
	return f.vectors - 1
}

// A pair is two adjacent vector registers.
type pair [2]int

func (f *function) newPair() pair { return pair{f.newVector(), f.newVector()} }

func (f *function) loadPair(p pair, base, offset int) {
	for i, v := range p {
		f.emit(arm64.LDR(registerBytes, v, base, offset+i*registerBytes))
	}
}

func (f *function) storePair(p pair, base, offset int) {
	for i, v := range p {
		f.emit(arm64.STR(registerBytes, v, base, offset+i*registerBytes))
	}
}

func several[T any](n int, next func() T) []T {
	all := make([]T, n)
	for i := range all {
		all[i] = next()
	}
	return all
}

// field returns the place of a field of the argument. A nested one is named like "last+rounding_hi".
func (f *function) field(name string) string { return fmt.Sprintf("(%s_%s)(R0)", f.args, name) }

// fetch reads a field of 64 bits into r, and returns r.
func (f *function) fetch(r int, field string) int {
	f.line("MOVD %s, R%d", f.field(field), r)
	return r
}

// load reads a field of 64 bits into a new register.
func (f *function) load(field string) int { return f.fetch(f.newInt(), field) }

// broadcast fills a new vector from a field of 32 bits, with one of the forms of DUP.
func (f *function) broadcast(dup arm64.Form, field string) int {
	r, v := f.newInt(), f.newVector()
	f.line("MOVWU %s, R%d", f.field(field), r)
	f.op(dup, v, r)
	return v
}

// move copies a general register, and returns dst.
func (f *function) move(dst, src int) int {
	f.line("MOVD R%d, R%d", src, dst)
	return dst
}

func (f *function) add(dst, x, y int) { f.line("ADD R%d, R%d, R%d", y, x, dst) }

// multiplyAdd emits sum += x*y.
func (f *function) multiplyAdd(sum, x, y int) { f.line("MADD R%d, R%d, R%d, R%[2]d", x, sum, y) }

func (f *function) newLabel(name string) string {
	f.labels++
	return fmt.Sprint(name, f.labels)
}

func (f *function) place(label string) { fmt.Fprintf(&f.assembly, "%s:\n", label) }

// repeat runs body once for each step, whole or not, in a positive counter.
func (f *function) repeat(name string, counter, step int, body func()) {
	top := f.newLabel(name)
	f.place(top)
	body()
	f.line("SUBS $%d, R%d", step, counter)
	f.line("BGT %s", top)
}

// whole runs body once for each whole step in counter, and leaves the remainder there.
func (f *function) whole(name string, counter, step int, body func()) {
	top, done := f.newLabel(name), f.newLabel("done")
	f.line("SUBS $%d, R%d", step, counter)
	f.line("BLT %s", done)
	f.place(top)
	body()
	f.line("SUBS $%d, R%d", step, counter)
	f.line("BGE %s", top)
	f.place(done)
	f.line("ADD $%d, R%d", step, counter)
}

// ifSet runs body unless r is zero.
func (f *function) ifSet(r int, body func()) {
	skip := f.newLabel("skip")
	f.line("CBZ R%d, %s", r, skip)
	body()
	f.place(skip)
}

func log2(n int) int { return bits.TrailingZeros(uint(n)) }
