package lanes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
	"github.com/mmcloughlin/avo/reg"
)

// x86 is the machine for AVX2, on vectors of 16 or 32 bytes, and for AVX-512, on vectors of 64.
//
// It keeps AX, CX, K2 and vector 14 as scratch. A tail's mask is in K1 or, for AVX2, in vector 15.
type x86 struct {
	*build.Context
	pool   pool
	size   int
	labels int
}

const (
	x86Scratch = 14
	x86Mask    = 15
)

func newX86() backend { return &x86{Context: build.NewContext()} }

func (m *x86) setVectorSize(bytes int) { m.size = bytes }
func (m *x86) lanes() int              { return m.size / 4 }
func (m *x86) avx512() bool            { return m.size == 64 }

func (m *x86) registers() (integers, vectors []int) {
	vectors = span(0, x86Scratch)
	if m.avx512() {
		vectors = append(vectors, span(16, 32)...)
	}
	return append([]int{2, 3}, span(6, 16)...), vectors
}

func (m *x86) begin(name string, t *reference) {
	m.labels = 0
	m.Function(name)
	m.Attributes(attr.NOSPLIT)
	m.Signature(gotypes.NewSignature(t.pkg, t.signature))
}

func (m *x86) end() {
	m.VZEROUPPER()
	m.RET()
}

func (m *x86) text() (string, error) {
	file, err := m.Result()
	if err != nil {
		return "", err
	}
	if err := pass.Compile.Execute(file); err != nil {
		return "", err
	}
	for _, f := range file.Functions() {
		evex := slices.ContainsFunc(f.ISA, func(set string) bool { return strings.HasPrefix(set, "AVX512") })
		if evex && !strings.HasSuffix(f.Name, "AVX512") {
			return "", fmt.Errorf("%s needs %v", f.Name, f.ISA)
		}
	}
	text, err := printer.NewGoAsm(printer.Config{}).Print(file)
	_, body, _ := strings.Cut(string(text), "\n") // without avo's banner
	return body + m.pool.String(), err
}

func gp(n int) reg.Register   { return reg.GeneralPurpose.Lookup(reg.Index(n), reg.S64) }
func gp32(n int) reg.Register { return reg.GeneralPurpose.Lookup(reg.Index(n), reg.S32) }
func xmm(n int) reg.Register  { return reg.Vector.Lookup(reg.Index(n), reg.S128) }

// v returns a vector register at the machine's width.
func (m *x86) v(n int) reg.Register {
	return reg.Vector.Lookup(reg.Index(n), map[int]reg.Spec{16: reg.S128, 32: reg.S256, 64: reg.S512}[m.size])
}

func pooled(offset int) operand.Mem {
	return operand.NewDataAddr(operand.NewStaticSymbol(strings.TrimSuffix(poolSymbol, "<>")), offset)
}

func immediate(value int) operand.Op {
	if value >= 0 && value < 128 {
		return operand.U8(value)
	}
	return operand.I32(value)
}

func (m *x86) label(name string) { m.Label(name) }
func (m *x86) jump(label string) { m.JMP(operand.LabelRef(label)) }

func (m *x86) branch(a int, c Condition, b int, label string) {
	m.CMPQ(gp(a), immediate(b))
	[...]func(operand.Op){Equal: m.JEQ, NotEqual: m.JNE, Less: m.JLT, NotLess: m.JGE}[c](operand.LabelRef(label))
}

func (m *x86) argument(dst int, p parameter) {
	m.extend(dst, operand.NewParamAddr(p.name, p.offset), p.size)
}

func (m *x86) loadInt(dst, base, offset, size int) {
	m.extend(dst, operand.Mem{Base: gp(base), Disp: offset}, size)
}

func (m *x86) extend(dst int, from operand.Mem, size int) {
	switch size {
	case 1:
		m.MOVBLZX(from, gp32(dst))
	case 4:
		m.MOVL(from, gp32(dst))
	default:
		m.MOVQ(from, gp(dst))
	}
}

func (m *x86) setInt(dst, value int)   { m.MOVQ(operand.I32(value), gp(dst)) }
func (m *x86) moveInt(dst, src int)    { m.MOVQ(gp(src), gp(dst)) }
func (m *x86) addInt(dst, value int)   { m.ADDQ(immediate(value), gp(dst)) }
func (m *x86) andInt(dst, mask int)    { m.ANDQ(immediate(mask), gp(dst)) }
func (m *x86) shiftInt(dst, right int) { m.SHRQ(operand.U8(right), gp(dst)) }

func (m *x86) addScaled(dst, src, scale int) {
	m.LEAQ(operand.Mem{Base: gp(dst), Index: gp(src), Scale: uint8(scale)}, gp(dst))
}

func (m *x86) result(p parameter, src int) {
	m.VMOVSS(xmm(src), operand.NewParamAddr(p.name, p.offset))
}

func (m *x86) splat(dst, integer int) {
	if m.avx512() {
		m.VPBROADCASTD(gp32(integer), m.v(dst))
		return
	}
	m.VMOVD(gp32(integer), xmm(dst))
	m.VPBROADCASTD(xmm(dst), m.v(dst))
}

func (m *x86) move(dst, src int) {
	if dst != src {
		m.VMOVAPS(m.v(src), m.v(dst))
	}
}

func (m *x86) apply(op Op, dst int, src ...int) {
	scratch := m.v(x86Scratch)
	switch op {
	case MulAdd:
		m.mulAdd(dst, src[0], src[1], src[2])
	case SelectLess:
		const less = 0x11
		m.blend(dst, src[2], src[3], m.compare(less, src[0], src[1]))
	case Max, Min: // the instruction gives b if either is NaN, which leaves a to check
		const unordered = 3
		instruction, isNaN := m.instruction(op), m.compare(unordered, src[0], src[0])
		if m.avx512() {
			instruction(m.v(src[1]), m.v(src[0]), scratch)
			m.blend(dst, src[0], x86Scratch, isNaN)
		} else {
			instruction(m.v(src[1]), m.v(src[0]), m.v(dst))
			m.VORPS(isNaN, m.v(dst), m.v(dst))
		}
	case AtLeast, AtMost:
		m.instruction(op)(m.v(src[0]), m.v(src[1]), m.v(dst))
	case Pick: // a saturating sum sets the top bit, which asks for 0, in every index over 15
		m.VPADDUSB(pooled(m.pool.offset(slices.Repeat([]byte{0x70}, m.size))), m.v(src[1]), scratch)
		m.VPSHUFB(scratch, m.v(src[0]), m.v(dst))
	default:
		var operands []operand.Op
		for _, r := range slices.Backward(src) {
			operands = append(operands, m.v(r))
		}
		m.instruction(op)(append(operands, m.v(dst))...)
	}
}

func (m *x86) instruction(op Op) func(...operand.Op) {
	return map[Op]func(...operand.Op){
		Add: m.VADDPS, Sub: m.VSUBPS, Mul: m.VMULPS, Div: m.VDIVPS, Sqrt: m.VSQRTPS,
		Max: m.VMAXPS, AtLeast: m.VMAXPS, MaxNumber: m.VMAXPS, Min: m.VMINPS, AtMost: m.VMINPS,
		ToFloat: m.VCVTDQ2PS, Round: m.VCVTPS2DQ, And: m.VANDPS, Or: m.VORPS, Xor: m.VXORPS,
		IntAdd: m.VPADDD, IntSub: m.VPSUBD, IntMul: m.VPMULLD, IntMax: m.VPMAXSD,
		ByteSub: m.VPSUBB, ByteMax: m.VPMAXUB, Shuffle: m.VPSHUFB,
		ZipLowBytes: m.VPUNPCKLBW, ZipHighBytes: m.VPUNPCKHBW, ZipLowLanes: m.VPUNPCKLDQ, ZipHighLanes: m.VPUNPCKHDQ,
		shiftLeft: m.VPSLLD, shiftRight: m.VPSRAD,
	}[op]
}

func (m *x86) mulAdd(dst, a, b, c int) {
	switch dst {
	case c:
		m.VFMADD231PS(m.v(b), m.v(a), m.v(dst))
	case b:
		m.VFMADD213PS(m.v(c), m.v(a), m.v(dst))
	default:
		m.move(dst, a)
		m.VFMADD213PS(m.v(c), m.v(b), m.v(dst))
	}
}

// compare returns a scratch register with the mask of the lanes where the predicate holds.
func (m *x86) compare(predicate operand.U8, a, b int) reg.Register {
	mask := m.v(x86Scratch)
	if m.avx512() {
		mask = reg.K2
	}
	m.VCMPPS(predicate, m.v(b), m.v(a), mask)
	return mask
}

func (m *x86) blend(dst, set, unset int, mask reg.Register) {
	if m.avx512() {
		m.VBLENDMPS(m.v(set), m.v(unset), mask, m.v(dst))
	} else {
		m.VBLENDVPS(mask, m.v(set), m.v(unset), m.v(dst))
	}
}

func (m *x86) applyCount(op Op, dst, src, count int) {
	const neighbours, pairs = operand.U8(0b10_11_00_01), operand.U8(0b01_00_11_10)
	switch from, to := m.v(src), m.v(dst); {
	case op != swap:
		m.instruction(op)(operand.U8(count), from, to)
	case count == 1:
		m.VPERMILPS(neighbours, from, to)
	case count == 2:
		m.VPERMILPS(pairs, from, to)
	case !m.avx512():
		m.VPERM2F128(operand.U8(1), from, from, to)
	case count == 4:
		m.VSHUFF32X4(neighbours, from, from, to)
	default:
		m.VSHUFF32X4(pairs, from, from, to)
	}
}
