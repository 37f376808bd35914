package strided

import (
	"slices"
	"unsafe"

	"github.com/qcompile/qcompile/kernels/vec"
)

// A plane does the last two axes of a move, from the given offsets.
type plane func(m *move, dst, src int, rows, cols axis)

const (
	minFill      = 32       // repeats from which filling beats a store for each
	maxSeed      = 512      // bytes up to which stores beat calls of copy
	maxFillChunk = 16 << 10 // bytes that stay in the first-level cache while they are repeated
	minTranspose = 32       // elements that repay a call of a vector kernel
)

// choosePlane picks the inner loop, and may reorder the axes to suit it.
func (m *move) choosePlane() {
	last := len(m.axes) - 1
	cols := m.axes[last]
	along := slices.IndexFunc(m.axes[:last], func(a axis) bool {
		return a.src == m.run && a.dst > 0 && a.dst%m.run == 0
	})
	switch {
	case cols.dst == m.run && cols.src == 0 && cols.count >= minFill:
		m.plane = fill
	case cols.dst == m.run && cols.src > 0 && cols.src%m.run == 0 && (m.run == 1 || m.run == 4) &&
		along >= 0 && cols.count*m.axes[along].count >= minTranspose:
		rows := m.axes[along]
		m.axes = slices.Insert(slices.Delete(m.axes, along, along+1), last-1, rows)
		m.plane = transpose[uint8]
		if m.run == 4 {
			m.plane = transpose[uint32]
		}
	default:
		m.plane = loopsFor(m.run).plane
	}
}

// fill repeats one run along each row.
func fill(m *move, dst, src int, rows, cols axis) {
	for r := range rows.count {
		row := m.dst[dst+r*rows.dst:][:cols.count*m.run]
		chunk := seed(row, m.src[src+r*rows.src:][:m.run])
		for done := chunk; done < len(row); {
			done += copy(row[done:], row[:chunk])
			if done <= maxFillChunk {
				chunk = done
			}
		}
	}
}

// seed fills the start of a row with a whole number of runs, and returns how many bytes that is.
func seed(row, run []byte) int {
	var word uint64
	switch len(run) {
	case 1:
		word = uint64(run[0]) * 0x0101010101010101
	case 4:
		word = uint64(words[uint32](run)[0]) * 0x100000001
	case 8:
		word = words[uint64](run)[0]
	default:
		return copy(row, run)
	}
	const width = 32 // at most minFill, so that a row has at least one block
	blocks := words[[width / 8]uint64](row[:min(len(row), maxSeed)])
	for i := range blocks {
		b := &blocks[i]
		b[0], b[1], b[2], b[3] = word, word, word, word
	}
	return len(blocks) * width
}

// transpose serves a source that is contiguous from row to row.
func transpose[T uint8 | uint32](m *move, dst, src int, rows, cols axis) {
	size := int(unsafe.Sizeof(T(0)))
	vec.Transpose(words[T](m.dst[dst:]), rows.dst/size, words[T](m.src[src:]), cols.src/size, cols.count, rows.count)
}

func words[T any](b []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/int(unsafe.Sizeof(*new(T))))
}

// loops are the inner loops for runs of one length.
type loops struct {
	plane plane
	pick  func(dst, src []byte, positions []int64, run int)
}

// loopsFor returns loops that move a run in registers if its length allows, and otherwise by calling copy.
func loopsFor(run int) loops {
	switch run {
	case 1:
		return fixed[[1]byte]()
	case 2:
		return fixed[[2]byte]()
	case 4:
		return fixed[[4]byte]()
	case 8:
		return fixed[[8]byte]()
	case 16:
		return fixed[[16]byte]()
	case 24: // as structs, since the compiler calls copy for longer arrays in case they overlap
		return fixed[struct{ a, b, c [8]byte }]()
	case 32:
		return fixed[struct{ a, b [16]byte }]()
	case 64:
		return fixed[struct{ a, b, c, d [16]byte }]()
	}
	return loops{copyRuns, pickRuns}
}

func fixed[Run any]() loops { return loops{copyFixed[Run], pickFixed[Run]} }

func copyFixed[Run any](m *move, dst, src int, rows, cols axis) {
	to, from := unsafe.Pointer(unsafe.SliceData(m.dst)), unsafe.Pointer(unsafe.SliceData(m.src))
	for range rows.count {
		for n, d, s := cols.count, dst, src; n > 0; n, d, s = n-1, d+cols.dst, s+cols.src {
			*(*Run)(unsafe.Add(to, d)) = *(*Run)(unsafe.Add(from, s))
		}
		dst, src = dst+rows.dst, src+rows.src
	}
}

func copyRuns(m *move, dst, src int, rows, cols axis) {
	to, from, run := m.dst, m.src, m.run
	for range rows.count {
		for n, d, s := cols.count, dst, src; n > 0; n, d, s = n-1, d+cols.dst, s+cols.src {
			copy(to[d:d+run], from[s:s+run])
		}
		dst, src = dst+rows.dst, src+rows.src
	}
}

func pickFixed[Run any](dst, src []byte, positions []int64, _ int) {
	to, from := words[Run](dst)[:len(positions)], words[Run](src)
	for i, p := range positions {
		to[i] = from[p]
	}
}

func pickRuns(dst, src []byte, positions []int64, run int) {
	for i, p := range positions {
		copy(dst[i*run:][:run], src[int(p)*run:][:run])
	}
}
