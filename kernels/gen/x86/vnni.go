package x86

import (
	"slices"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// WordOnes is the lane by which VPMADDWD adds adjacent words.
const WordOnes = 0x0001_0001

// A DotBytes adds to each lane of sum the products of four unsigned bytes with four signed ones. It may overwrite
// spare.
type DotBytes func(unsigned, signed, sum, spare operand.Op)

// DotBytesVEX is the [DotBytes] of AVX-VNNI.
func DotBytesVEX(unsigned, signed, sum, _ operand.Op) { VEX("vpdpbusd", 0x50, unsigned, signed, sum) }

// DotBytesEVEX is the [DotBytes] of AVX-512 VNNI.
func DotBytesEVEX(unsigned, signed, sum, _ operand.Op) { asm.VPDPBUSD(signed, unsigned, sum) }

// EmulateDotBytes is a [DotBytes] that needs no VNNI. With every other signed byte zeroed, VPMADDUBSW cannot saturate.
func EmulateDotBytes(unsigned, signed, sum, spare operand.Op) {
	table := func(name string, bits uint32) operand.Mem { return Table(name, slices.Repeat([]uint32{bits}, 16)...) }
	for _, half := range []operand.Mem{table("evenBytes", 0x00ff_00ff), table("oddBytes", 0xff00_ff00)} {
		asm.VANDPS(half, signed, spare)
		asm.VPMADDUBSW(spare, unsigned, spare)
		asm.VPMADDWD(table("ones", WordOnes), spare, spare)
		asm.VPADDD(spare, sum, sum)
	}
}

// VEX emits the bytes of VEX.256.66.0F38.W0 opcode /r, since Go's assembler has only the EVEX form of AVX-VNNI.
// A comment before them has the instruction in GNU syntax.
func VEX(mnemonic string, opcode uint32, first, second, dst operand.Op) {
	index := func(r operand.Op) uint32 { return uint32(r.(reg.Physical).PhysicalIndex()) }
	v, rm, r := index(first), index(second), index(dst)
	prefix := 0xc4 | (^r&8<<4|0x40|^rm&8<<2|0x02)<<8 | (^v&15<<3|0x05)<<16
	asm.Commentf("{vex} %s %%ymm%d, %%ymm%d, %%ymm%d", mnemonic, rm, v, r)
	asm.Instruction(&ir.Instruction{Opcode: "LONG", Operands: []operand.Op{operand.U32(prefix | opcode<<24)}})
	asm.Instruction(&ir.Instruction{Opcode: "BYTE", Operands: []operand.Op{operand.U8(0xc0 | r&7<<3 | rm&7)}})
}
