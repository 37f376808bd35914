package main

import (
	"slices"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/qcompile/qcompile/kernels/gen/x86"
)

// A rowStep adds to one row's sums the products of a step's cells of A, at a, with weights[cell][vector].
type rowStep func(a operand.Mem, weights [][]operand.Op, sums []reg.VecPhysical)

// A loop is the arithmetic of a micro-kernel.
type loop struct {
	name    string
	kind    string // the gemm.Loop that it implements
	step    int    // cells in a step
	cost    int    // instructions in a step, for one row and vector
	prepare func(f *x86.Function, vectors int) rowStep
}

var (
	pair    = saturating("pair", "Pair", 1)
	four    = saturating("four", "Four", 2)
	eight   = saturating("eight", "Eight", 4)
	word    = &loop{"word", "Word", 1, 2, cellByCell(multiplyWords)}
	fma     = &loop{"fma", "Float", 1, 1, cellByCell(multiplyFloats)}
	dot     = &loop{"dot", "Dot", 1, 1, cellByCell(dotBytes)}
	wordDot = &loop{"wordDot", "Word", 1, 1, cellByCell(dotWords)}
)

const wordOnes = 0x0001_0001

// saturating returns a loop that adds the 16-bit results of VPMADDUBSW over so many cells before it widens them.
// It is exact only for weights whose groups are safe.
func saturating(name, kind string, cells int) *loop {
	return &loop{name, kind, cells, 2*cells + 1, func(f *x86.Function, vectors int) rowStep {
		ones, cell, product := f.Splat(wordOnes), f.Vector(), f.Vector()
		partials := slices.Repeat([]reg.VecPhysical{product}, vectors)
		if cells > 1 {
			partials = f.Vectors(vectors)
		}
		return func(a operand.Mem, weights [][]operand.Op, sums []reg.VecPhysical) {
			for c := range cells {
				VPBROADCASTD(a.Offset(4*c), cell)
				for v, partial := range partials {
					if c == 0 {
						VPMADDUBSW(weights[c][v], cell, partial)
					} else {
						VPMADDUBSW(weights[c][v], cell, product)
						VPADDW(product, partial, partial)
					}
					if c == cells-1 {
						VPMADDWD(ones, partial, partial)
						VPADDD(partial, sums[v], sums[v])
					}
				}
			}
		}
	}}
}

// A multiplyAdd adds to sum the products of two vectors of cells, lane by lane. It may overwrite spare.
type multiplyAdd func(f *x86.Function, a, weights, sum, spare operand.Op)

func cellByCell(add multiplyAdd) func(*x86.Function, int) rowStep {
	return func(f *x86.Function, _ int) rowStep {
		cell, spare := f.Vector(), f.Vector()
		return func(a operand.Mem, weights [][]operand.Op, sums []reg.VecPhysical) {
			VPBROADCASTD(a, cell)
			for v, sum := range sums {
				add(f, cell, weights[0][v], sum, spare)
			}
		}
	}
}

func multiplyFloats(_ *x86.Function, a, weights, sum, _ operand.Op) { VFMADD231PS(weights, a, sum) }

func multiplyWords(_ *x86.Function, a, weights, sum, spare operand.Op) {
	VPMADDWD(weights, a, spare)
	VPADDD(spare, sum, sum)
}

func dotWords(f *x86.Function, a, weights, sum, spare operand.Op) {
	switch {
	case *emulate:
		multiplyWords(f, a, weights, sum, spare)
	case f.Width == x86.AVX2:
		vex("vpdpwssd", 0x52, a, weights, sum)
	default:
		VPDPWSSD(weights, a, sum)
	}
}

func dotBytes(f *x86.Function, a, weights, sum, spare operand.Op) {
	switch {
	case *emulate:
		// With every other weight zeroed, VPMADDUBSW cannot saturate.
		table := func(name string, bits uint32) operand.Mem {
			return x86.Table(name, slices.Repeat([]uint32{bits}, 16)...)
		}
		for _, half := range []operand.Mem{table("evenBytes", 0x00ff_00ff), table("oddBytes", 0xff00_ff00)} {
			VANDPS(half, weights, spare)
			VPMADDUBSW(spare, a, spare)
			multiplyWords(f, spare, table("ones", wordOnes), sum, spare)
		}
	case f.Width == x86.AVX2:
		vex("vpdpbusd", 0x50, a, weights, sum)
	default:
		VPDPBUSD(weights, a, sum)
	}
}

// vex emits the bytes of VEX.256.66.0F38.W0 opcode /r, since Go's assembler has only the EVEX form of AVX-VNNI.
// A comment before them has the instruction in GNU syntax.
func vex(mnemonic string, opcode uint32, first, second, dst operand.Op) {
	index := func(r operand.Op) uint32 { return uint32(r.(reg.Physical).PhysicalIndex()) }
	v, rm, r := index(first), index(second), index(dst)
	prefix := 0xc4 | (^r&8<<4|0x40|^rm&8<<2|0x02)<<8 | (^v&15<<3|0x05)<<16
	Commentf("{vex} %s %%ymm%d, %%ymm%d, %%ymm%d", mnemonic, rm, v, r)
	Instruction(&ir.Instruction{Opcode: "LONG", Operands: []operand.Op{operand.U32(prefix | opcode<<24)}})
	Instruction(&ir.Instruction{Opcode: "BYTE", Operands: []operand.Op{operand.U8(0xc0 | r&7<<3 | rm&7)}})
}
