// Gemm writes the x86 assembly of package gemm, and the tables that list it.
package main

import (
	"flag"

	"github.com/qcompile/qcompile/kernels/gen/x86"
)

var emulate = flag.Bool("emulate", false, "replace VNNI instructions by exact equivalents, for CPUs that lack them")

// A tier lists the tiles of each loop, by their rows and the vectors across them.
type tier struct {
	name  string
	width x86.Width
	tiles []tile
}

var (
	floatAVX2   = tile{fma, 6, 2}
	floatAVX512 = tile{fma, 6, 4}

	tiers = []tier{
		{"AVX2", x86.AVX2, []tile{{eight, 4, 2}, {four, 4, 2}, {pair, 5, 2}, {word, 6, 2}, floatAVX2}},
		{"AVXVNNI", x86.AVX2, []tile{{dot, 6, 2}, {wordDot, 6, 2}, floatAVX2}},
		{"AVX512", x86.AVX512, []tile{{eight, 6, 4}, {four, 6, 4}, {pair, 6, 4}, {word, 6, 4}, floatAVX512}},
		{"AVX512VNNI", x86.AVX512, []tile{{dot, 6, 4}, {wordDot, 6, 4}, floatAVX512}},
	}
)

func main() { x86.Main("gemm", generate) }

func generate() string {
	table := tierTable()
	for _, w := range []x86.Width{x86.AVX2, x86.AVX512} {
		toFloat(w)
		toUint8(w)
		outliers(w)
	}
	shift()
	copyBytes()
	widen()
	transpose()
	survey()
	return table
}
