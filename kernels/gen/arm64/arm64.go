// Package arm64 encodes NEON instructions, many of which Go's assembler has no mnemonic for. Each comes with its text
// in GNU syntax, so that a test can hold the encoding to GNU as, and the generated file can say what a WORD means.
//
// Registers are given by number and in GNU's order, the destination first. Vectors are 16 bytes.
package arm64

import (
	"fmt"
	"math/bits"
)

// An Instruction is one machine word.
type Instruction struct {
	Word uint32
	Text string
}

// String returns the instruction as a line for Go's assembler.
func (i Instruction) String() string { return fmt.Sprintf("WORD $0x%08x // %s", i.Word, i.Text) }

// A Form is an instruction whose operands are all registers.
type Form struct {
	word   uint32
	syntax string
}

// With returns the instruction for two or three registers.
func (f Form) With(registers ...int) Instruction {
	word, operands := f.word, make([]any, len(registers))
	for i, r := range registers {
		word |= field(r, 5) << [...]int{0, 5, 16}[i]
		operands[i] = r
	}
	return Instruction{word, fmt.Sprintf(f.syntax, operands...)}
}

// field panics if a value does not fit, which would silently make another instruction.
func field(value, width int) uint32 {
	if value < 0 || value >= 1<<width {
		panic(fmt.Sprintf("arm64: %d does not fit in %d bits", value, width))
	}
	return uint32(value)
}

func three(word uint32, mnemonic, lanes string) Form {
	return Form{word, mnemonic + " v%d." + lanes + ", v%d." + lanes + ", v%d." + lanes}
}

func two(word uint32, mnemonic, to, from string) Form {
	return Form{word, mnemonic + " v%d." + to + ", v%d." + from}
}

// immediate shows a last operand that the word already holds.
func (f Form) immediate(value int) Form { return Form{f.word, fmt.Sprint(f.syntax, ", #", value)} }

// The forms, by mnemonic. A suffix gives the bits in an element, where there is a choice.
var (
	FADD   = three(0x4e20d400, "fadd", "4s")
	FSUB   = three(0x4ea0d400, "fsub", "4s")
	FMUL   = three(0x6e20dc00, "fmul", "4s")
	FDIV   = three(0x6e20fc00, "fdiv", "4s")
	FMLA   = three(0x4e20cc00, "fmla", "4s")
	FMAX   = three(0x4e20f400, "fmax", "4s")
	FMIN   = three(0x4ea0f400, "fmin", "4s")
	FCMGT  = three(0x6ea0e400, "fcmgt", "4s")
	FSQRT  = two(0x6ea1f800, "fsqrt", "4s", "4s")
	SCVTF  = two(0x4e21d800, "scvtf", "4s", "4s")
	FCVTNS = two(0x4e21a800, "fcvtns", "4s", "4s")
	FCVTL  = two(0x0e217800, "fcvtl", "4s", "4h")
	FCVTN  = two(0x0e216800, "fcvtn", "4h", "4s")

	AND = three(0x4e201c00, "and", "16b")
	ORR = three(0x4ea01c00, "orr", "16b")
	EOR = three(0x6e201c00, "eor", "16b")
	BSL = three(0x6e601c00, "bsl", "16b")
	BIT = three(0x6ea01c00, "bit", "16b")
	BIF = three(0x6ee01c00, "bif", "16b")

	ADD32  = three(0x4ea08400, "add", "4s")
	SUB32  = three(0x6ea08400, "sub", "4s")
	MUL32  = three(0x4ea09c00, "mul", "4s")
	SMAX32 = three(0x4ea06400, "smax", "4s")
	SUB8   = three(0x6e208400, "sub", "16b")
	UMAX8  = three(0x6e206400, "umax", "16b")
	UXTL8  = two(0x2f08a400, "uxtl", "8h", "8b")
	UXTL16 = two(0x2f10a400, "uxtl", "4s", "4h")

	ZIP1x8   = three(0x4e003800, "zip1", "16b")
	ZIP2x8   = three(0x4e007800, "zip2", "16b")
	ZIP1x32  = three(0x4e803800, "zip1", "4s")
	ZIP2x32  = three(0x4e807800, "zip2", "4s")
	UZP1x8   = three(0x4e001800, "uzp1", "16b")
	UZP1x16  = three(0x4e401800, "uzp1", "8h")
	REV64x32 = two(0x4ea00800, "rev64", "4s", "4s")
	TBL      = Form{0x4e000000, "tbl v%d.16b, {v%d.16b}, v%d.16b"}
	DUP32    = Form{0x4e040c00, "dup v%d.4s, w%d"}
	LD1R32   = Form{0x4d40c800, "ld1r {v%d.4s}, [x%d]"}
)

// SHL32 shifts each lane left by 0 to 31 bits.
func SHL32(dst, src, count int) Instruction {
	return two(0x4f205400|field(count, 5)<<16, "shl", "4s", "4s").immediate(count).With(dst, src)
}

// SSHR32 shifts each lane right by 1 to 32 bits, keeping its sign.
func SSHR32(dst, src, count int) Instruction {
	return two(0x4f200400|field(32-count, 5)<<16, "sshr", "4s", "4s").immediate(count).With(dst, src)
}

// EXT takes 16 bytes, from start on, of low followed by high.
func EXT(dst, low, high, start int) Instruction {
	return three(0x6e000000|field(start, 4)<<11, "ext", "16b").immediate(start).With(dst, low, high)
}

// LDR loads 1, 2, 4, 8 or 16 bytes and clears the rest of the vector. The offset is a multiple of the size.
func LDR(size, dst, base, offset int) Instruction {
	return transfer("ldr", load, size, dst, base, offset)
}

// STR stores what [LDR] loads.
func STR(size, src, base, offset int) Instruction { return transfer("str", 0, size, src, base, offset) }

const (
	load      = 1 << 22
	sizeNames = "bhsdq"
)

func transfer(mnemonic string, direction uint32, size, vector, base, offset int) Instruction {
	if offset%size != 0 {
		panic(fmt.Sprintf("arm64: offset %d is not a multiple of %d", offset, size))
	}
	log := uint32(bits.TrailingZeros(uint(size)))
	word := 0x3d000000 | direction | (log&3)<<30 | (log>>2)<<23 | field(offset/size, 12)<<10
	return Form{word, fmt.Sprintf("%s %c%%d, [x%%d, #%d]", mnemonic, sizeNames[log], offset)}.With(vector, base)
}

// LD1 loads a vector's first element, of 1, 2 or 4 bytes, and keeps the others.
func LD1(size, dst, base int) Instruction {
	log := uint32(bits.TrailingZeros(uint(size)))
	return Form{0x0d000000 | load | log<<14, fmt.Sprintf("ld1 {v%%d.%c}[0], [x%%d]", sizeNames[log])}.With(dst, base)
}
