package lanes

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const halfToEven = operand.U8(0)

func (m *x86) constant(dst int, data []byte) {
	switch {
	case string(data) == "\x00\x00\x00\x00":
		m.VXORPS(xmm(dst), xmm(dst), xmm(dst))
	case len(data) == 4:
		m.loadWhole(Single, pooled(m.pool.offset(data)), dst)
	default:
		m.loadWhole(Block, pooled(m.pool.offset(data)), dst)
	}
}

func (m *x86) beginTail(count int) {
	if m.avx512() {
		m.XORL(reg.EAX, reg.EAX)
		m.BTSL(gp32(count), reg.EAX)
		m.DECL(reg.EAX)
		m.KMOVW(reg.EAX, reg.K1)
		return
	}
	m.LEAQ(pooled(m.pool.tailMasks(m.size)), reg.RAX)
	m.MOVQ(gp(count), reg.RCX)
	m.NEGQ(reg.RCX)
	m.VMOVUPS(operand.Mem{Base: reg.RAX, Index: reg.RCX, Scale: 4}, m.v(x86Mask))
}

func (m *x86) blendTail(dst, inside, outside int) {
	mask := m.v(x86Mask)
	if m.avx512() {
		mask = reg.K1
	}
	m.blend(dst, inside, outside, mask)
}

// address returns the place of the given vector of an access.
func (m *x86) address(a access, vector int) operand.Mem {
	mem := operand.Mem{Base: gp(a.base), Disp: a.offset + vector*m.lanes()*a.format.size()}
	if a.index != none {
		mem.Index, mem.Scale = gp(a.index), uint8(a.format.size())
	}
	return mem
}

func (m *x86) load(dst []int, from access) {
	switch mem := m.address(from, 0); {
	case from.count == none:
		for i, r := range dst {
			m.loadWhole(from.format, m.address(from, i), r)
		}
	case m.avx512():
		load := [...]func(from, mask, to operand.Op){Lanes: m.VMOVUPS_Z, Bytes: m.VPMOVZXBD_Z, Halves: m.VCVTPH2PS_Z}
		load[from.format](mem, reg.K1, m.v(dst[0]))
	case from.format == Lanes:
		m.VMASKMOVPS(mem, m.v(x86Mask), m.v(dst[0]))
	default:
		size, gathered := from.format.size(), xmm(dst[0])
		insert := [...]func(index, from, rest, to operand.Op){Bytes: m.VPINSRB, Halves: m.VPINSRW}[from.format]
		m.VXORPS(gathered, gathered, gathered)
		m.eachElement(from, func() { // last first
			m.VPSLLDQ(operand.U8(size), gathered, gathered)
			insert(operand.U8(0), operand.Mem{Base: reg.RAX, Index: reg.RCX, Scale: uint8(size), Disp: -size},
				gathered, gathered)
		})
		m.loadWhole(from.format, gathered, dst[0])
	}
}

func (m *x86) loadWhole(f Format, from operand.Op, dst int) {
	switch {
	case f == Bytes:
		m.VPMOVZXBD(from, m.v(dst))
	case f == Halves:
		m.VCVTPH2PS(from, m.v(dst))
	case f == Single:
		m.VBROADCASTSS(from, m.v(dst))
	case f == Low:
		m.VMOVQ(from, xmm(dst))
	case f == Lanes || m.size == 16:
		m.VMOVUPS(from, m.v(dst))
	case m.avx512():
		m.VBROADCASTI32X4(from, m.v(dst))
	default:
		m.VBROADCASTI128(from, m.v(dst))
	}
}

// eachElement loops over a tail that AVX2 has no mask for, with its address in AX and CX counting down to 1.
func (m *x86) eachElement(a access, body func()) {
	m.labels++
	top := fmt.Sprint("element", m.labels)
	m.LEAQ(m.address(a, 0), reg.RAX)
	m.MOVQ(gp(a.count), reg.RCX)
	m.Label(top)
	body()
	m.DECQ(reg.RCX)
	m.JNE(operand.LabelRef(top))
}

func (m *x86) store(to access, src []int) {
	switch {
	case to.count != none && !m.avx512():
		m.storeTail(to, src[0])
	case to.format == Bytes && !m.avx512() && len(src) == 4:
		m.storeFourAsBytes(m.address(to, 0), src)
	default:
		for i, r := range src {
			m.storeOne(to, m.address(to, i), r)
		}
	}
}

func (m *x86) storeOne(to access, mem operand.Mem, src int) {
	operands := []operand.Op{m.v(src), mem}
	if to.count != none {
		operands = []operand.Op{m.v(src), reg.K1, mem}
	}
	switch {
	case to.format == Lanes:
		m.VMOVUPS(operands...)
	case to.format == Halves:
		m.VCVTPS2PH(append([]operand.Op{halfToEven}, operands...)...)
	case m.avx512():
		m.VPMOVDB(operands...)
	default:
		m.VMOVQ(m.narrow(Bytes, src), mem)
	}
}

// narrow returns a scratch register that starts with an AVX2 vector as it is to lie in memory.
func (m *x86) narrow(f Format, src int) reg.Register {
	packed := xmm(x86Scratch)
	if f == Halves {
		m.VCVTPS2PH(halfToEven, m.v(src), packed)
		return packed
	}
	m.VEXTRACTI128(operand.U8(1), m.v(src), packed)
	m.VPACKSSDW(packed, xmm(src), packed)
	m.VPACKUSWB(packed, packed, packed)
	return packed
}

func (m *x86) storeTail(to access, src int) {
	if to.format == Lanes {
		m.VMASKMOVPS(m.v(src), m.v(x86Mask), m.address(to, 0))
		return
	}
	size, packed := operand.U8(to.format.size()), m.narrow(to.format, src)
	extract := [...]func(index, from, to operand.Op){Bytes: m.VPEXTRB, Halves: m.VPEXTRW}[to.format]
	m.eachElement(to, func() {
		extract(operand.U8(0), packed, operand.Mem{Base: reg.RAX})
		m.VPSRLDQ(size, packed, packed)
		m.ADDQ(size, reg.RAX)
	})
}

// storeFourAsBytes borrows the mask's register, which is free outside a tail. Packing works within 16-byte blocks, so
// a permutation puts the lanes back in order.
func (m *x86) storeFourAsBytes(to operand.Mem, src []int) {
	low, high := m.v(x86Scratch), m.v(x86Mask)
	m.VPACKSSDW(m.v(src[1]), m.v(src[0]), low)
	m.VPACKSSDW(m.v(src[3]), m.v(src[2]), high)
	m.VPACKUSWB(high, low, low)
	m.VPMOVZXBD(pooled(m.pool.offset([]byte{0, 4, 1, 5, 2, 6, 3, 7})), high)
	m.VPERMD(low, high, low)
	m.VMOVUPS(low, to)
}
