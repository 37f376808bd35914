package lanes

import (
	"bytes"
	"fmt"
	"math/bits"
	"strings"

	"github.com/qcompile/qcompile/kernels/gen/arm64"
)

// neon is the machine for arm64.
type neon struct {
	out    strings.Builder
	pool   pool
	labels int
}

// The registers that neon keeps for itself.
const (
	neonAddress = 16
	neonCounter = 17
	neonPool    = 19

	neonScratch = 29
	neonSpare   = 30
	neonMask    = 31
)

const neonSize = 16

func newNEON() backend {
	m := &neon{}
	m.pool.tailMasks(neonSize) // every kernel refers to the pool, so it must exist
	return m
}

func (m *neon) setVectorSize(int) {}
func (m *neon) lanes() int        { return neonSize / 4 }
func (m *neon) registers() (integers, vectors []int) {
	return span(0, neonAddress), span(0, neonScratch)
}

func (m *neon) text() (string, error) {
	return "\n#include \"textflag.h\"\n" + m.out.String() + m.pool.String(), nil
}

func (m *neon) line(format string, args ...any) { fmt.Fprintf(&m.out, "\t"+format+"\n", args...) }
func (m *neon) emit(i arm64.Instruction)        { m.line("%v", i) }

func (m *neon) begin(name string, t *reference) {
	m.labels = 0
	fmt.Fprintf(&m.out, "\n// func %s%s\nTEXT ·%[1]s(SB), NOSPLIT, $0-%[3]d\n", name, t.declaration(), t.frameSize)
	m.line("MOVD $%s(SB), R%d", poolSymbol, neonPool)
}

func (m *neon) end()              { m.line("RET") }
func (m *neon) label(name string) { fmt.Fprintf(&m.out, "%s:\n", name) }
func (m *neon) jump(label string) { m.line("B %s", label) }

func (m *neon) branch(a int, c Condition, b int, label string) {
	m.line("CMP $%d, R%d", b, a)
	m.line("%s %s", [...]string{Equal: "BEQ", NotEqual: "BNE", Less: "BLT", NotLess: "BGE"}[c], label)
}

var neonIntLoads = map[int]string{1: "MOVBU", 4: "MOVWU", 8: "MOVD"}

func (m *neon) argument(dst int, p parameter) {
	m.line("%s %s+%d(FP), R%d", neonIntLoads[p.size], p.name, p.offset, dst)
}

func (m *neon) loadInt(dst, base, offset, size int) {
	m.line("%s %d(R%d), R%d", neonIntLoads[size], offset, base, dst)
}

func (m *neon) setInt(dst, value int)         { m.line("MOVD $%d, R%d", value, dst) }
func (m *neon) moveInt(dst, src int)          { m.line("MOVD R%d, R%d", src, dst) }
func (m *neon) addInt(dst, value int)         { m.line("ADD $%d, R%d", value, dst) }
func (m *neon) addScaled(dst, src, scale int) { m.line("ADD R%d<<%d, R%d", src, log2(scale), dst) }
func (m *neon) andInt(dst, mask int)          { m.line("AND $%d, R%d", mask, dst) }
func (m *neon) shiftInt(dst, right int)       { m.line("LSR $%d, R%d", right, dst) }
func (m *neon) result(p parameter, src int)   { m.line("FMOVS F%d, %s+%d(FP)", src, p.name, p.offset) }
func (m *neon) splat(dst, integer int)        { m.emit(arm64.DUP32.With(dst, integer)) }

func log2(n int) int { return bits.TrailingZeros(uint(n)) }

func (m *neon) constant(dst int, data []byte) {
	m.emit(arm64.LDR(neonSize, dst, neonPool, m.pool.offset(bytes.Repeat(data, neonSize/len(data)))))
}

func (m *neon) move(dst, src int) {
	if dst != src {
		m.emit(arm64.ORR.With(dst, src, src))
	}
}

var neonForms = map[Op]arm64.Form{
	Add: arm64.FADD, Sub: arm64.FSUB, Mul: arm64.FMUL, Div: arm64.FDIV, Sqrt: arm64.FSQRT,
	Max: arm64.FMAX, AtLeast: arm64.FMAX, Min: arm64.FMIN, AtMost: arm64.FMIN,
	ToFloat: arm64.SCVTF, Round: arm64.FCVTNS, And: arm64.AND, Or: arm64.ORR, Xor: arm64.EOR,
	IntAdd: arm64.ADD32, IntSub: arm64.SUB32, IntMul: arm64.MUL32, IntMax: arm64.SMAX32,
	ByteSub: arm64.SUB8, ByteMax: arm64.UMAX8, Shuffle: arm64.TBL, Pick: arm64.TBL,
	ZipLowBytes: arm64.ZIP1x8, ZipHighBytes: arm64.ZIP2x8, ZipLowLanes: arm64.ZIP1x32, ZipHighLanes: arm64.ZIP2x32,
}

func (m *neon) apply(op Op, dst int, src ...int) {
	switch op {
	case MulAdd:
		sum := dst
		if dst != src[2] && (dst == src[0] || dst == src[1]) {
			sum = neonScratch
		}
		m.move(sum, src[2])
		m.emit(arm64.FMLA.With(sum, src[0], src[1]))
		m.move(dst, sum)
	case SelectLess:
		m.emit(arm64.FCMGT.With(neonScratch, src[1], src[0]))
		m.blend(dst, src[2], src[3], neonScratch)
	case MaxNumber: // FMAXNM would let a signalling NaN through
		m.apply(SelectLess, dst, src[1], src[0], src[0], src[1])
	default:
		m.emit(neonForms[op].With(append([]int{dst}, src...)...))
	}
}

func (m *neon) blend(dst, set, unset, mask int) {
	switch dst {
	case set:
		m.emit(arm64.BIF.With(dst, unset, mask))
	case unset:
		m.emit(arm64.BIT.With(dst, set, mask))
	default:
		m.move(dst, mask)
		m.emit(arm64.BSL.With(dst, set, unset))
	}
}

func (m *neon) applyCount(op Op, dst, src, count int) {
	switch {
	case op == shiftLeft:
		m.emit(arm64.SHL32(dst, src, count))
	case op == shiftRight:
		m.emit(arm64.SSHR32(dst, src, count))
	case count == 1:
		m.emit(arm64.REV64x32.With(dst, src))
	default:
		m.emit(arm64.EXT(dst, src, src, neonSize/2))
	}
}

func (m *neon) beginTail(count int) {
	m.line("SUB R%d<<2, R%d, R%d", count, neonPool, neonAddress)
	m.emit(arm64.LDR(neonSize, neonMask, neonAddress, m.pool.tailMasks(neonSize)))
}

func (m *neon) blendTail(dst, inside, outside int) { m.blend(dst, inside, outside, neonMask) }

// address sets neonAddress to the start of an access.
func (m *neon) address(a access) {
	from := a.base
	if a.index != none {
		m.line("ADD R%d<<%d, R%d, R%d", a.index, log2(a.format.size()), from, neonAddress)
		from = neonAddress
	}
	if a.offset != 0 || from != neonAddress {
		m.line("ADD $%d, R%d, R%d", a.offset, from, neonAddress)
	}
}

// neonFootprint returns the bytes that a whole vector takes in memory.
func neonFootprint(f Format) int {
	return [...]int{Lanes: 16, Bytes: 4, Halves: 8, Block: 16, Low: 8}[f]
}

func (m *neon) load(dst []int, from access) {
	m.address(from)
	for i, r := range dst {
		switch size := from.format.size(); {
		case from.format == Single:
			m.emit(arm64.LD1R32.With(r, neonAddress))
		case from.count == none:
			m.emit(arm64.LDR(neonFootprint(from.format), r, neonAddress, i*neonFootprint(from.format)))
		default:
			m.emit(arm64.EOR.With(r, r, r))
			m.addScaled(neonAddress, from.count, size)
			m.eachElement(from, func() { // last first
				m.addInt(neonAddress, -size)
				m.emit(arm64.EXT(r, r, r, neonSize-size))
				m.emit(arm64.LD1(size, r, neonAddress))
			})
		}
		switch from.format {
		case Bytes:
			m.emit(arm64.UXTL8.With(r, r))
			m.emit(arm64.UXTL16.With(r, r))
		case Halves:
			m.emit(arm64.FCVTL.With(r, r))
		}
	}
}

func (m *neon) store(to access, src []int) {
	m.address(to)
	if to.format == Bytes && len(src) == 4 {
		m.emit(arm64.UZP1x16.With(neonScratch, src[0], src[1]))
		m.emit(arm64.UZP1x16.With(neonSpare, src[2], src[3]))
		m.emit(arm64.UZP1x8.With(neonScratch, neonScratch, neonSpare))
		m.emit(arm64.STR(neonSize, neonScratch, neonAddress, 0))
		return
	}
	for i, r := range src {
		packed, size := m.narrow(to.format, r), to.format.size()
		if to.count == none {
			m.emit(arm64.STR(neonFootprint(to.format), packed, neonAddress, i*neonFootprint(to.format)))
			continue
		}
		m.move(neonScratch, packed)
		m.eachElement(to, func() {
			m.emit(arm64.STR(size, neonScratch, neonAddress, 0))
			m.emit(arm64.EXT(neonScratch, neonScratch, neonScratch, size))
			m.addInt(neonAddress, size)
		})
	}
}

// narrow returns a register that starts with a vector as it is to lie in memory.
func (m *neon) narrow(f Format, src int) int {
	switch f {
	case Bytes:
		m.emit(arm64.UZP1x16.With(neonScratch, src, src))
		m.emit(arm64.UZP1x8.With(neonScratch, neonScratch, neonScratch))
	case Halves:
		m.emit(arm64.FCVTN.With(neonScratch, src))
	default:
		return src
	}
	return neonScratch
}

// eachElement loops over a tail.
func (m *neon) eachElement(a access, body func()) {
	m.labels++
	top := fmt.Sprint("element", m.labels)
	m.moveInt(neonCounter, a.count)
	m.label(top)
	body()
	m.addInt(neonCounter, -1)
	m.line("CBNZ R%d, %s", neonCounter, top)
}
