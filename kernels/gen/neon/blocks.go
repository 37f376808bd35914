package main

import (
	"fmt"

	"github.com/qcompile/qcompile/kernels/gen/arm64"
)

// The layout of package blocks.
const (
	blockSize, panelColumns, blockTileRows = 32, 16, 4
	panelVectors                           = panelColumns / registerCells
)

func blocks(s *source) {
	s.list("// assemblyRoutines lists this architecture's tiers.")
	s.list("var assemblyRoutines = []*routines{{tier: isa.NEON, quantize: quantizeGo, tiles: [formats]tiles{")
	for _, head := range []string{"short", "full"} {
		for _, bits := range []int{8, 4} {
			define := func(rows int) string {
				return s.define(fmt.Sprintf("%s%dRows%d", head, bits, rows), "tileArgs", func(f *function) {
					newBlockTile(f, rows, bits == 4, head == "full").walk()
				})
			}
			s.list("{%s, %s},", define(1), define(blockTileRows))
		}
	}
	s.list("}}}")
}

// A blockTile emits the assembly of tileGo. A block's integer sums stay in registers, and their float totals in the
// results.
type blockTile struct {
	*function
	narrow, fullHead     bool
	w                    int
	x, dst               []int // cursors, by row
	inputs               []int // by row: four cells, and at the end of a block its scale and its negated sum
	sums                 [][]int
	weights, spare, head int
}

func newBlockTile(f *function, rows int, narrow, fullHead bool) blockTile {
	cursors := func(first, stride string) []int {
		all, step := []int{f.load(first)}, f.load(stride)
		for row := 1; row < rows; row++ {
			all = append(all, f.newInt())
			f.add(all[row], all[row-1], step)
		}
		return all
	}
	return blockTile{
		function: f, narrow: narrow, fullHead: fullHead,
		w: f.load("w"), x: cursors("x", "xStride"), dst: cursors("dst", "dstStride"),
		inputs:  several(rows, f.newVector),
		sums:    several(rows, func() []int { return several(panelVectors, f.newVector) }),
		weights: f.newVector(), spare: f.newVector(), head: f.newVector(),
	}
}

func (t blockTile) walk() {
	const ahead = 2048 // bytes of weights
	bias, mask, offset := t.load("bias"), t.newVector(), t.newVector()
	for v := range panelVectors {
		t.emit(arm64.LDR(registerBytes, t.spare, bias, v*registerBytes))
		for _, dst := range t.dst {
			t.emit(arm64.STR(registerBytes, t.spare, dst, v*registerBytes))
		}
	}
	t.line("VMOVI $15, V%d.B16", mask)
	t.line("VMOVI $8, V%d.B16", offset)
	headBytes, codeBytes := 2*panelColumns, blockSize*panelColumns
	if t.fullHead {
		headBytes = (4 + 2) * panelColumns
	}
	if t.narrow {
		codeBytes /= 2
	}
	t.repeat("block", t.load("blocks"), 1, func() {
		for at := 0; at < headBytes+codeBytes; at += panelColumns * cellBytes {
			t.line("PRFM %d(R%d), PLDL1KEEP", ahead+at, t.w)
		}
		t.sum(headBytes, mask, offset)
		t.scale()
		t.line("ADD $%d, R%d", headBytes+codeBytes, t.w)
	})
}

// sum multiplies a block's codes, which start at a byte of the weights. Under a short head, 4-bit codes lose their
// offset here, and then have no zero point.
func (t blockTile) sum(start, mask, offset int) {
	for _, sums := range t.sums {
		for _, sum := range sums {
			t.op(arm64.EOR, sum, sum, sum)
		}
	}
	for cell := range blockSize / cellBytes {
		for row := 0; row < len(t.x) && cell%registerCells == 0; row++ {
			t.emit(arm64.LDRNext(registerBytes, t.inputs[row], t.x[row]))
		}
		line := cell
		if t.narrow {
			line /= 2
		}
		for v := range panelVectors {
			t.emit(arm64.LDR(registerBytes, t.weights, t.w, start+(line*panelVectors+v)*registerBytes))
			if t.narrow && cell%2 == 0 {
				t.op(arm64.AND, t.weights, t.weights, mask)
			} else if t.narrow {
				t.line("VUSHR $4, V%d.B16, V%[1]d.B16", t.weights)
			}
			if t.narrow && !t.fullHead {
				t.op(arm64.SUB8, t.weights, t.weights, offset)
			}
			for row, sums := range t.sums {
				t.emit(arm64.SDOTBy.With(sums[v], t.weights, t.inputs[row], cell%registerCells))
			}
		}
	}
}

// scale adds the sums, as real values, to the results.
func (t blockTile) scale() {
	const scale, minusSum = 0, 1 // the words that end a Block
	const halfRegister = registerBytes / 2
	for row, x := range t.x {
		t.emit(arm64.LDRNext(halfRegister, t.inputs[row], x))
	}
	for v := range panelVectors {
		if t.fullHead {
			t.emit(arm64.LDR(halfRegister, t.head, t.w, 4*panelColumns+v*halfRegister))
			for row, sums := range t.sums { // the negated sum fits in the low half of its word
				t.emit(arm64.SMLALBy.With(sums[v], t.head, t.inputs[row], 2*minusSum))
			}
			t.emit(arm64.LDR(registerBytes, t.head, t.w, v*registerBytes))
		} else {
			t.emit(arm64.LDR(halfRegister, t.head, t.w, v*halfRegister))
			t.op(arm64.FCVTL, t.head, t.head)
		}
		for row, sums := range t.sums {
			t.emit(arm64.FMULBy.With(t.weights, t.head, t.inputs[row], scale))
			t.op(arm64.SCVTF, sums[v], sums[v])
			t.emit(arm64.LDR(registerBytes, t.spare, t.dst[row], v*registerBytes))
			t.op(arm64.FMLA, t.spare, sums[v], t.weights)
			t.emit(arm64.STR(registerBytes, t.spare, t.dst[row], v*registerBytes))
		}
	}
}
