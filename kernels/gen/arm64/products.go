package arm64

import (
	"fmt"
	"math/bits"
)

// The forms that matrix products and their output stages add. Those that widen read the low half of their sources, or
// with a 2 the high half.
var (
	FMINNM = three(0x4ea0c400, "fminnm", "4s")
	FRINTN = two(0x4e218800, "frintn", "4s", "4s")

	ADD8     = three(0x4e208400, "add", "16b")
	MLS32    = three(0x6ea09400, "mls", "4s")
	SMLAL    = Form{0x0e608000, "smlal v%d.4s, v%d.4h, v%d.4h"}
	SMLAL2   = Form{0x4e608000, "smlal2 v%d.4s, v%d.8h, v%d.8h"}
	USUBL8   = Form{0x2e202000, "usubl v%d.8h, v%d.8b, v%d.8b"}
	SXTL16   = two(0x0f10a400, "sxtl", "4s", "4h")
	DUP8     = Form{0x4e010c00, "dup v%d.16b, w%d"}
	MOVISign = Form{0x4f04e400, "movi v%d.16b, #0x80"}
)

// An Indexed is an instruction that multiplies a whole vector by one element of another.
type Indexed struct {
	form      Form
	indexBits int
}

// The products by element. SDOT's element is four bytes.
var (
	SDOTBy   = Indexed{Form{0x4f80e000, "sdot v%d.4s, v%d.16b, v%d.4b"}, 2}
	FMLABy   = Indexed{Form{0x4f801000, "fmla v%d.4s, v%d.4s, v%d.s"}, 2}
	FMULBy   = Indexed{Form{0x4f809000, "fmul v%d.4s, v%d.4s, v%d.s"}, 2}
	SMLALBy  = Indexed{Form{0x0f402000, "smlal v%d.4s, v%d.4h, v%d.h"}, 3}
	SMLAL2By = Indexed{Form{0x4f402000, "smlal2 v%d.4s, v%d.8h, v%d.h"}, 3}
)

// With returns sum += vector * elements[index]. A third bit of index takes the place of the register's highest, so
// elements of 16 bits must be in the first 16 registers.
func (x Indexed) With(sum, vector, elements, index int) Instruction {
	field(elements, 7-x.indexBits)
	hlm := field(index, x.indexBits) << (3 - x.indexBits)
	word := x.form.word | (hlm>>2)<<11 | (hlm&3)<<20
	return Form{word, fmt.Sprintf("%s[%d]", x.form.syntax, index)}.With(sum, vector, elements)
}

// LD1Pair loads 32 bytes into first and the next register, and advances base past them.
func LD1Pair(first, base int) Instruction { return pair(0x4cdfa000, "ld1", "16b", first, base) }

// LD2Pair is like [LD1Pair], but deals out elements of 16 bits to the two registers in turn.
func LD2Pair(first, base int) Instruction { return pair(0x4cdf8400, "ld2", "8h", first, base) }

func pair(word uint32, mnemonic, lanes string, first, base int) Instruction {
	syntax := fmt.Sprintf("%s {v%%d.%s, v%d.%[2]s}, [x%%d], #32", mnemonic, lanes, first+1)
	return Form{word, syntax}.With(first, base)
}

// LDRNext is like [LDR] with no offset, and advances base past what it loads.
func LDRNext(size, dst, base int) Instruction { return transferNext("ldr", load, size, dst, base) }

// STRNext stores what [LDRNext] loads.
func STRNext(size, src, base int) Instruction { return transferNext("str", 0, size, src, base) }

func transferNext(mnemonic string, direction uint32, size, vector, base int) Instruction {
	log := uint32(bits.TrailingZeros(uint(size)))
	word := 0x3c000400 | direction | (log&3)<<30 | (log>>2)<<23 | field(size, 8)<<12
	return Form{word, fmt.Sprintf("%s %c%%d, [x%%d], #%d", mnemonic, sizeNames[log], size)}.With(vector, base)
}
