// Blocks writes the x86 assembly of package blocks, and the table that lists it.
package main

import (
	"flag"
	"fmt"
	"strings"

	"github.com/qcompile/qcompile/kernels/gen/x86"
)

var emulate = flag.Bool("emulate", false, "replace VNNI instructions by exact equivalents, for CPUs that lack them")

// The layout, as the package describes it.
const (
	blockSize, panelColumns, tileRows = 32, 16, 4
	cellBytes, lineBytes              = 4, 4 * panelColumns
	// The fields of a Block that follow its codes, and its size.
	scaleField, minusSumField, blockBytes = blockSize, blockSize + 4, blockSize + 8
)

// A format is the layout of a panel's blocks.
type format struct {
	bits     int
	fullHead bool
}

// formats is in the package's order.
var formats = []format{{8, false}, {4, false}, {8, true}, {4, true}}

func (f format) name() string {
	if f.fullHead {
		return fmt.Sprint("full", f.bits)
	}
	return fmt.Sprint("short", f.bits)
}

func (f format) headBytes() int {
	if f.fullHead {
		return (4 + 2) * panelColumns
	}
	return 2 * panelColumns
}

func (f format) bytes() int { return f.headBytes() + blockSize*panelColumns*f.bits/8 }

func main() { x86.Main("blocks", generate) }

// generate gives every tier vectors of 256 bits. AVX-512 without VNNI has the kernels of AVX2.
func generate() string {
	var table strings.Builder
	list := func(tier, tiles string) {
		fmt.Fprintf(&table, "{tier: isa.%s, quantize: quantizeAVX2, tiles: [formats]tiles{\n%s}},\n", tier, tiles)
	}
	quantize()
	plain := tiles("AVX2", nil)
	list("AVX2", plain)
	list("AVX512", plain)
	if *emulate {
		list("AVX2", tiles("VNNI", x86.EmulateDotBytes))
	} else {
		list("AVXVNNI", tiles("AVXVNNI", x86.DotBytesVEX))
		list("AVX512VNNI", tiles("AVX512VNNI", x86.DotBytesEVEX))
	}
	return "// assemblyRoutines lists this architecture's tiers.\nvar assemblyRoutines = []*routines{\n" +
		table.String() + "}\n"
}

// tiles emits the kernels of a tier, and returns their entries in the table. dot is nil without VNNI.
func tiles(tier string, dot x86.DotBytes) string {
	var entries strings.Builder
	for _, f := range formats {
		name := func(rows int) string { return fmt.Sprintf("%sRows%d%s", f.name(), rows, tier) }
		for _, rows := range []int{1, tileRows} {
			newTile(name(rows), f, rows, dot).emit()
		}
		fmt.Fprintf(&entries, "{%s, %s},\n", name(1), name(tileRows))
	}
	return entries.String()
}
