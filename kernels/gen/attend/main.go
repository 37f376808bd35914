// Attend writes the assembly of package attend. Each formula restates the reference of the same name.
package main

import (
	"slices"

	"github.com/qcompile/qcompile/kernels/gen/lanes"
)

func main() { lanes.Main(definitions) }

var definitions = []lanes.Definition{
	{Name: "score", Formula: func(k *lanes.Kernel) { product(k, false) }},
	{Name: "weigh", Formula: weigh},
	{Name: "mix", Formula: func(k *lanes.Kernel) { product(k, true) }},
	{Name: "scoreRows", Formula: scoreRows},
	{Name: "mixRows", Formula: mixRows},
}

// width restates the function of the same name.
func width(k *lanes.Kernel) int {
	if k.Lanes() == 16 {
		return 64
	}
	return 16
}

// product writes score or, if mixing, mix. Both broadcast elements of a against rows of the tile b, four rows of the
// result at a time. They differ in which way they go through a, and in what the sums start from.
func product(k *lanes.Kernel, mixing bool) {
	dst, a, rows := k.Slice("dst"), k.Slice("a"), k.Int("rows")
	for _, height := range []int{4, 1} {
		k.Repeat(rows, height, func() {
			out, b := dst.Clone(), k.Slice("b")
			moving := []lanes.Pointer{out, b}
			if mixing {
				moving = append(moving, k.Slice("gains"))
			}
			k.Tiles(k.Int("queries"), width(k)/k.Lanes(), func(i lanes.At) {
				sums := make([]lanes.Vec, height)
				for r := range sums {
					if mixing {
						sums[r] = out.Plus(r * width(k)).Load(i).Mul(moving[2].Load(i))
					} else {
						sums[r] = k.Variable(i, 0)
					}
				}
				accumulate(k, i, sums, a, b.Clone(), mixing)
				for r, sum := range sums {
					out.Plus(r*width(k)).Store(i, sum)
				}
			}, moving...)
			if dst.Skip(height * width(k)); mixing {
				a.Skip(height)
			} else {
				a.AdvanceTimes(k.Int("stride"), height)
			}
		})
	}
}

// accumulate adds to sums all the rows of b, each times an element of a.
func accumulate(k *lanes.Kernel, i lanes.At, sums []lanes.Vec, a, b lanes.Pointer, mixing bool) {
	cursors, stride := []lanes.Pointer{a.Clone()}, k.Int("stride")
	for r := 1; r < len(sums); r++ {
		if mixing {
			cursors = append(cursors, cursors[0].Plus(r))
		} else {
			cursors = append(cursors, cursors[r-1].Clone().Advance(stride))
		}
	}
	depth := k.Int("depth")
	for _, steps := range []int{4, 1} {
		k.Repeat(depth, steps, func() {
			for step := range steps {
				row := b.Plus(step * width(k)).Load(i)
				for r, cursor := range cursors {
					if !mixing {
						cursor = cursor.Plus(step)
					}
					sums[r].AddProduct(row, cursor.First())
				}
				if mixing {
					cursors[0].Advance(stride)
				}
			}
			if b.Skip(steps * width(k)); !mixing {
				for _, cursor := range cursors {
					cursor.Skip(steps)
				}
			}
		})
	}
}

// boost restates the constant of the same name.
const boost = 1 << 10

func weigh(k *lanes.Kernel) {
	scores, peaks, sums, gains := k.Slice("scores"), k.Slice("peaks"), k.Slice("sums"), k.Slice("gains")
	const together = 4 // vectors, whose exponentials hide each other's latency
	most := min(width(k)/k.Lanes(), together)
	eachRun := func(body func(rows []lanes.Pointer)) {
		row, left := scores.Clone(), k.Int("rows")
		for _, height := range slices.Compact([]int{together / most, 1}) {
			k.Repeat(left, height, func() {
				rows := make([]lanes.Pointer, height)
				for r := range rows {
					rows[r] = row.Plus(r * width(k))
				}
				body(rows)
				row.Skip(height * width(k))
			})
		}
	}
	k.Tiles(k.Int("queries"), most, func(i lanes.At) {
		peak := peaks.Load(i)
		eachRun(func(rows []lanes.Pointer) {
			highest := rows[0].Load(i)
			for _, row := range rows[1:] {
				highest = highest.Op(lanes.AtLeast, row.Load(i))
			}
			peak.Update(lanes.AtLeast, highest) // a NaN spoils the sum anyway
		})
		gain := peaks.Load(i).Sub(peak).ExpAbove(-80)
		peaks.Store(i, peak)
		gains.Store(i, gain)
		sums.Store(i, sums.Load(i).Mul(gain))
		eachRun(func(rows []lanes.Pointer) { // The peaks and sums stay in memory, to leave the registers free.
			below := make([]lanes.Vec, len(rows))
			for r, row := range rows {
				below[r] = row.Load(i).Sub(peaks.Load(i))
			}
			terms := lanes.Join(below...).ScaledExp(boost).Split(len(rows))
			sum := sums.Load(i)
			for r, term := range terms {
				rows[r].Store(i, term)
				sum = sum.Add(term)
			}
			sums.Store(i, sum)
		})
	}, scores, peaks, sums, gains)
}
