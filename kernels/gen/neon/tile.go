package main

import (
	"fmt"

	"github.com/qcompile/qcompile/kernels/gen/arm64"
)

// A loop is how one cell of a panel meets one cell of A.
type loop struct {
	name, kind string
	load       func(first, base int) arm64.Instruction
	products   []product
}

// A product adds one register of weights, times one of the elements of a cell of A, to one register of sums.
type product struct {
	form                  arm64.Indexed
	sum, weights, element int
}

var (
	// SDOT takes signed bytes on both sides, so A comes through the flip kernel.
	dot = loop{"dot", "Dot", arm64.LD1Pair, []product{{arm64.SDOTBy, 0, 0, 0}, {arm64.SDOTBy, 1, 1, 0}}}
	fma = loop{"fma", "Float", arm64.LD1Pair, []product{{arm64.FMLABy, 0, 0, 0}, {arm64.FMLABy, 1, 1, 0}}}

	word = loop{"word", "Word", arm64.LD2Pair, []product{
		{arm64.SMLALBy, 0, 0, 0}, {arm64.SMLAL2By, 1, 0, 0}, {arm64.SMLALBy, 0, 1, 1}, {arm64.SMLAL2By, 1, 1, 1},
	}}
)

// family emits and lists the loop's micro-kernels. The largest, 6×16, fills the registers: 24 of sums, 6 of A and 2 of
// weights.
func (l loop) family(s *source) {
	s.list("{loop: %s, cost: %d, ladders: []ladder{", l.kind, len(l.products))
	for _, panels := range []int{2, 1} {
		s.list("{%d, []microKernel{", panels)
		for _, rows := range []int{6, 4, 2, 1} {
			emit := func(f *function) { newTile(f, l, rows, panels).walk() }
			s.list("{%d, %s},", rows, s.define(fmt.Sprintf("%s%dx%d", l.name, rows, panels*lanes), "tileArgs", emit))
		}
		s.list("}},")
	}
	s.list("}},")
}

// A tile is the part of a product that a micro-kernel keeps in registers.
type tile struct {
	*function
	loop         loop
	rows, panels []int // cursors in A and in the weights
	inputs       []int // by row; the first registers, as SMLAL needs
	weights      pair
	sums         [][]pair // by row and panel
}

func newTile(f *function, l loop, rows, panels int) tile {
	return tile{
		function: f, loop: l, rows: several(rows, f.newInt), panels: several(panels, f.newInt),
		inputs: several(rows, f.newVector), weights: f.newPair(),
		sums: several(rows, func() []pair { return several(panels, f.newPair) }),
	}
}

// walk emits the micro-kernel: for each tile, load the starting sums, run along K, and store the sums.
func (t tile) walk() {
	const panelBytes = lanes * cellBytes
	a, start, out, down, left := t.newInt(), t.newInt(), t.newInt(), t.newInt(), t.newInt()
	b, aStride, startStride, sumStride := t.load("b"), t.load("aStride"), t.load("startStride"), t.load("sumStride")
	alongK := t.alongK()
	t.line("MOVD ZR, R%d", left)
	t.repeat("column", t.load("across"), 1, func() {
		t.fetch(a, "a")
		t.add(start, t.fetch(start, "start"), left)
		t.add(out, t.fetch(out, "sums"), left)
		t.repeat("tile", t.fetch(down, "down"), 1, func() {
			for i, row := range t.sums {
				for j, sums := range row {
					t.loadPair(sums, start, j*panelBytes)
				}
				t.add(start, start, startStride)
				t.move(t.rows[i], a)
				t.add(a, a, aStride)
			}
			alongK(b)
			for _, row := range t.sums {
				for j, sums := range row {
					t.storePair(sums, out, j*panelBytes)
				}
				t.add(out, out, sumStride)
			}
		})
		t.move(b, t.panels[len(t.panels)-1]) // where the last panel ends, the next begins
		t.line("ADD $%d, R%d", len(t.panels)*panelBytes, left)
	})
}

// alongK sets up the inner loop, and returns a function that emits it for the panels that start at b.
func (t tile) alongK() func(b int) {
	cells, ahead, aheadStep := t.newInt(), t.load("ahead"), t.load("aheadStep")
	return func(b int) {
		t.fetch(cells, "cells")
		t.move(t.panels[0], b)
		for i, panel := range t.panels[1:] {
			t.line("ADD R%d<<%d, R%d, R%d", cells, log2(lanes*cellBytes), t.panels[i], panel)
		}
		t.whole("step", cells, registerCells, func() {
			t.line("PRFM (R%d), PLDL2KEEP", ahead)
			t.line("ADD R%d<<%d, R%d", aheadStep, log2(registerCells), ahead)
			t.step(registerCells)
		})
		t.ifSet(cells, func() { t.repeat("cell", cells, 1, func() { t.step(1) }) })
	}
}

// step emits the products of so many cells, which one load brings from each row of A.
func (t tile) step(cells int) {
	for i, row := range t.rows {
		t.emit(arm64.LDRNext(cells*cellBytes, t.inputs[i], row))
	}
	perCell := len(t.loop.products) / len(pair{})
	for cell := range cells {
		for j, panel := range t.panels {
			t.emit(t.loop.load(t.weights[0], panel))
			for _, p := range t.loop.products {
				for i, input := range t.inputs {
					t.emit(p.form.With(t.sums[i][j][p.sum], t.weights[p.weights], input, cell*perCell+p.element))
				}
			}
		}
	}
}
