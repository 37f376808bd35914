package gemm

import (
	"slices"

	"github.com/qcompile/qcompile/kernels/isa"
)

// A Loop is the instruction sequence at the heart of a micro-kernel. All the integer loops give the same sums.
type Loop uint8

// The loops.
const (
	Auto  Loop = iota // the fastest that is exact for the weights
	Eight             // bytes, four products added in 16 bits; needs safe groups of eight
	Four              // bytes, two products added in 16 bits; needs safe groups of four
	Pair              // bytes, each product widened; needs safe pairs
	Dot               // bytes, summed in 32 bits; any int8 weights
	Word              // operands widened to int16; any weights and weight zero points
	Float             // float32
)

var loops = [...]struct {
	name    string
	step    int // the cells that one pass takes
	perCell int // the elements in a cell
	group   int // the size of the groups that must be safe
}{
	Auto:  {name: "auto"},
	Eight: {"eight", 4, 4, 8},
	Four:  {"four", 2, 4, 4},
	Pair:  {"pair", 1, 4, 2},
	Dot:   {"dot", 1, 4, 1},
	Word:  {"word", 1, 2, 0},
	Float: {"fma", 1, 1, 0},
}

func (l Loop) String() string { return loops[l].name }

// cells returns how many cells the loop takes for k elements.
func (l Loop) cells(k int) int { return roundUp(ceilDiv(k, loops[l].perCell), loops[l].step) }

// A microKernel computes tiles of a fixed size.
type microKernel struct {
	rows int
	run  func(tileArgs)
}

// A ladder is the micro-kernels that span the same number of panels, tallest first, down to one row.
type ladder struct {
	vectors int
	kernels []microKernel
}

// A family is the micro-kernels of one loop on one tier.
type family struct {
	loop    Loop
	cost    int      // vector instructions for one step of one row and panel
	ladders []ladder // widest first, by powers of two, down to one panel
}

// largest returns the kernel that does most of the work, and the panels that it spans.
func (f *family) largest() (kernel *microKernel, vectors int) {
	return &f.ladders[0].kernels[0], f.ladders[0].vectors
}

// work returns the instructions that one row and panel take at depth k.
func (f *family) work(k int) int { return f.loop.cells(k) / loops[f.loop].step * f.cost }

// Kernels are the routines of one tier. A tier has the Word and Float loops, and any of the others.
type Kernels struct {
	tier      isa.Tier
	lanes     int // the cells in a vector: 4, 8 or 16
	families  []family
	toFloat   func(floatArgs)
	toUint8   func(quantizeArgs)
	outliers  func(outlierArgs)
	shift     func(shiftArgs)
	copyBytes func(moveArgs)
	widen     func(moveArgs)
	transpose func(moveArgs)
	survey    func(surveyArgs)

	// flip is set if the Dot loop takes A as int8. It copies A with the sign bits flipped, which subtracts flipOffset,
	// and the bias makes up for that.
	flip func(moveArgs)
}

const flipOffset = 128

// Tier returns the instruction set of k.
func (k *Kernels) Tier() isa.Tier { return k.tier }

// Loops returns the loops that k has.
func (k *Kernels) Loops() []Loop {
	var all []Loop
	for _, f := range k.families {
		all = append(all, f.loop)
	}
	return all
}

// Tiles returns the widths in columns of a loop's tiles, widest first. Narrower ones are taller, where registers allow.
func (k *Kernels) Tiles(loop Loop) []int {
	var widths []int
	for _, l := range k.family(loop).ladders {
		widths = append(widths, l.vectors*k.lanes)
	}
	return widths
}

func (k *Kernels) wholeVectors(cols int) int { return (cols + k.lanes - 1) &^ (k.lanes - 1) }

func (k *Kernels) family(loop Loop) *family {
	return &k.families[slices.IndexFunc(k.families, func(f family) bool { return f.loop == loop })]
}

// Available returns the kernels of each tier that [isa.Allowed] lists, slowest first.
func Available() []*Kernels {
	allowed, _ := isa.Allowed() // Whoever faces the user reports a bad setting.
	all := []*Kernels{&goKernels}
	for _, k := range assemblyKernels {
		if slices.Contains(allowed, k.tier) {
			all = append(all, k)
		}
	}
	return all
}

// Best returns the kernels of the tier that is [isa.Chosen].
func Best() *Kernels { return best }

var best *Kernels

func init() {
	isa.Join(func(t isa.Tier) bool {
		best = &goKernels
		for _, k := range assemblyKernels {
			if k.tier == t {
				best = k
				return k.agrees()
			}
		}
		return true
	})
}

// CopyRows copies rows×cols elements from src to dst, first row first. No row overlaps its own copy. It suits many
// short rows.
func CopyRows[T any](k *Kernels, dst, src Matrix[T], rows, cols int) {
	if rows <= 0 || cols <= 0 {
		return
	}
	r := Region{Rows: rows, Cols: cols}
	m := moveArgs{rows: rows, cols: cols * sizeOf[T]()}
	m.dst, m.dstStride = dst.address(r)
	m.src, m.srcStride = src.address(r)
	k.copyBytes(m)
}
