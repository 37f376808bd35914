package main

import (
	"slices"

	. "github.com/mmcloughlin/avo/build"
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

// saturating returns a loop that adds the 16-bit results of VPMADDUBSW over so many cells before it widens them.
// It is exact only for weights whose groups are safe.
func saturating(name, kind string, cells int) *loop {
	return &loop{name, kind, cells, 2*cells + 1, func(f *x86.Function, vectors int) rowStep {
		ones, cell, product := f.Splat(x86.WordOnes), f.Vector(), f.Vector()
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
		x86.VEX("vpdpwssd", 0x52, a, weights, sum)
	default:
		VPDPWSSD(weights, a, sum)
	}
}

func dotBytes(f *x86.Function, a, weights, sum, spare operand.Op) {
	switch {
	case *emulate:
		x86.EmulateDotBytes(a, weights, sum, spare)
	case f.Width == x86.AVX2:
		x86.DotBytesVEX(a, weights, sum, spare)
	default:
		x86.DotBytesEVEX(a, weights, sum, spare)
	}
}
