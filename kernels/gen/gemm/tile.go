package main

import (
	"fmt"
	"slices"
	"strings"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/qcompile/qcompile/kernels/gen/x86"
)

// A tile is the part of a product that a micro-kernel keeps in registers.
type tile struct {
	loop          *loop
	rows, vectors int
}

// tierTable emits the micro-kernels of all tiers, and returns the Go table that lists them.
func tierTable() string {
	var b strings.Builder
	b.WriteString("// assemblyKernels lists this architecture's tiers, slowest first.\n")
	b.WriteString("var assemblyKernels = []*Kernels{\n")
	for _, tier := range tiers {
		if *emulate {
			tier.name = tier.width.Name // which is all that its kernels then need
		}
		fmt.Fprintf(&b, "{\ntier: isa.%s,\nlanes: %d,\nfamilies: []family{\n", tier.name, tier.width.Lanes())
		for _, t := range tier.tiles {
			fmt.Fprintf(&b, "{loop: %s, cost: %d, ladders: []ladder{\n", t.loop.kind, t.loop.cost)
			// Narrower tiles, for the last columns, make up in height what they can.
			for ; t.vectors > 0; t.rows, t.vectors = max(t.rows, tier.width.Registers/4), t.vectors/2 {
				fmt.Fprintf(&b, "{%d, %s},\n", t.vectors, t.ladder(tier.width))
			}
			b.WriteString("}},\n")
		}
		b.WriteString("},\n")
		for _, name := range []string{"toFloat", "toUint8", "outliers"} {
			fmt.Fprintf(&b, "%s: %[1]s%s,\n", name, tier.width.Name)
		}
		for _, name := range []string{"shift", "copyBytes", "widen", "transpose", "survey"} {
			fmt.Fprintf(&b, "%s: %[1]sAVX2,\n", name)
		}
		b.WriteString("},\n")
	}
	return b.String() + "}\n"
}

var emitted = map[string]bool{}

// ladder emits t and the shorter tiles that finish a column of them, and returns their list in Go.
func (t tile) ladder(w x86.Width) string {
	heights := []int{t.rows, 4, 2, 1}
	if t.vectors == 1 {
		heights = []int{t.rows, 2, 1}
	}
	list := "[]microKernel{\n"
	for _, t.rows = range slices.Compact(heights) {
		name := fmt.Sprintf("%s%dx%d%s", t.loop.name, t.rows, t.vectors*w.Lanes(), w.Name)
		if !emitted[name] {
			emitted[name] = true
			t.emit(x86.Begin(w, name, "tileArgs"))
		}
		list += fmt.Sprintf("{%d, %s},\n", t.rows, name)
	}
	return list + "}"
}

// emit writes the micro-kernel: for each tile, load the starting sums, run along K, and store the sums.
func (t tile) emit(f *x86.Function) {
	sums := make([][]reg.VecPhysical, t.rows)
	for i := range sums {
		sums[i] = f.Vectors(t.vectors)
	}
	eachSum := func(p reg.Register, stride string, move func(sum reg.VecPhysical, place operand.Mem)) {
		for _, row := range sums {
			for v, sum := range row {
				move(sum, x86.At(p, v*f.Bytes))
			}
			ADDQ(x86.Arg(stride), p)
		}
	}
	alongK := t.alongK(f, sums)
	down, across := x86.Arg("down"), x86.Arg("across")
	f.Repeat("column", across, 1, func() {
		a, start, out := x86.Load("a"), x86.Load("start"), x86.Load("sums")
		f.Repeat("tile", x86.Copy(down), 1, func() {
			eachSum(start, "startStride", func(sum reg.VecPhysical, place operand.Mem) { VMOVUPS(place, sum) })
			alongK(a)
			eachSum(out, "sumStride", func(sum reg.VecPhysical, place operand.Mem) { VMOVUPS(sum, place) })
			x86.Advance(a, "aStride", t.rows)
		})
		ADDQ(x86.Imm(t.vectors*f.Bytes), x86.Arg("start"))
		ADDQ(x86.Imm(t.vectors*f.Bytes), x86.Arg("sums"))
		x86.Advance(x86.Arg("b"), "cells", t.vectors*f.Bytes)
	})
	f.End()
}

// alongK sets up the inner loop, and returns a function that emits it for the rows that start at a.
func (t tile) alongK(f *x86.Function, sums [][]reg.VecPhysical) func(a reg.Register) {
	rowStep, ahead := t.loop.prepare(f, t.vectors), x86.Load("ahead")
	rows, panelSize := x86.NewStrided(x86.Load("aStride"), t.rows), GP64()
	IMUL3Q(x86.Imm(f.Bytes), x86.Load("cells"), panelSize)
	// An index is free in a load, but not in an operand. So each panel has a pointer, unless all weights are held.
	share := t.vectors
	if t.loop.step*t.vectors > f.Free() {
		share = 1
	}
	panels := x86.NewStrided(panelSize, share)
	return func(first reg.Register) {
		a, pointers := x86.Copy(first), []reg.Register{x86.Load("b")}
		for i := range t.vectors/share - 1 {
			pointers = append(pointers, GP64())
			LEAQ(x86.At(pointers[i], 0).Idx(panelSize, 1), pointers[i+1])
		}
		f.Repeat("step", x86.Load("cells"), t.loop.step, func() {
			weights := t.holdWeights(f, func(cell, v int) operand.Mem {
				return panels.Item(pointers[v/share], v%share).Offset(cell * f.Bytes)
			})
			for line := range max(1, t.loop.step*t.vectors*f.Bytes/64/4) {
				PREFETCHT1(x86.At(ahead, 64*line))
			}
			for i, row := range sums {
				rowStep(rows.Item(a, i), weights, row)
			}
			ADDQ(x86.Arg("aheadStep"), ahead)
			ADDQ(x86.Imm(4*t.loop.step), a)
			for _, b := range pointers {
				ADDQ(x86.Imm(f.Bytes*t.loop.step), b)
			}
		})
	}
}

// holdWeights returns one step's weights by cell and vector. As many as fit are loaded into registers.
func (t tile) holdWeights(f *x86.Function, place func(cell, v int) operand.Mem) [][]operand.Op {
	weights := make([][]operand.Op, t.loop.step)
	for cell := range weights {
		weights[cell] = make([]operand.Op, t.vectors)
		for v := range t.vectors {
			weights[cell][v] = place(cell, v)
			if f.Free() > 0 {
				weights[cell][v] = f.Vector()
				VMOVUPS(place(cell, v), weights[cell][v])
			}
		}
	}
	return weights
}
