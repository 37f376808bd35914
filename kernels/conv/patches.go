package conv

import (
	"slices"

	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/kernels/vec"
)

// tapsFirst returns the weights of whole outputs, with each one's ordered [tap][input channel]. It uses buffer if they
// have to move and it has room.
func tapsFirst[W int8 | float32](buffer, w []W, s Shape) []W {
	channels, taps := s.Inputs/s.Groups, s.taps()
	if channels == 1 || taps == 1 {
		return w
	}
	rows := slices.Grow(buffer[:0], len(w))[:len(w)]
	for first := 0; first < len(w); first += channels * taps {
		vec.Transpose(rows[first:], channels, w[first:], taps, channels, taps)
	}
	return rows
}

// packGroups packs each group's n rows of k weights, in the order of [tapsFirst].
func packGroups[W int8 | float32, P any](w []W, s Shape, pack func(rows []W, first, n, k int) P) []P {
	n, k := s.Outputs/s.Groups, s.Inputs/s.Groups*s.taps()
	w, groups := tapsFirst(nil, w, s), make([]P, s.Groups)
	for g := range groups {
		groups[g] = pack(w[g*n*k:(g+1)*n*k], g*n, n, k)
	}
	return groups
}

// A patchPlan multiplies each group's weights by the patches of the input. It gathers one block of patches at a time,
// so they never leave the cache, and K runs across taps without a gap however few the channels are.
type patchPlan[T Element] struct {
	space
	filter    *Filter[T]
	groups    []*gemm.Weights[T]
	split     *gemm.Plan[T] // of one group
	pointwise bool          // the input is its own matrix of patches
	strip     int           // the length of a strip, or 0 if there are none
	scratch   int
}

func newPatchPlan[T Element](f *Filter[T], s space, workers int) *patchPlan[T] {
	p := &patchPlan[T]{space: s, filter: f, groups: f.groups()}
	p.pointwise = s.z.identity() && s.y.identity() && s.x.identity()
	p.strip = p.stripLength()
	p.split = p.groups[0].Plan(s.positions(), ceilDiv(workers, len(p.groups)))
	for _, w := range p.groups {
		size := w.ScratchBytes(s.positions())
		if !p.pointwise {
			size += gemm.Room[T](min(s.positions(), w.BlockRows())*w.PaddedK()) + gemm.Room[T](p.runLength())
			size += gemm.Room[T](p.x.out * p.strip)
		}
		p.scratch = max(p.scratch, size)
	}
	return p
}

func (p *patchPlan[T]) Tasks() int        { return p.split.Tasks() * len(p.groups) }
func (p *patchPlan[T]) ScratchBytes() int { return p.scratch }

func (p *patchPlan[T]) Name() string {
	if p.pointwise {
		return "pointwise_" + p.groups[0].Name()
	}
	return "patches_" + p.groups[0].Name()
}

// runLength returns the length of the part of a patch that comes from one line of the input.
func (p *patchPlan[T]) runLength() int { return p.x.kernel * p.channels / len(p.groups) }

func (p *patchPlan[T]) Run(task int, x []T, out *gemm.Output, scratch []byte) {
	group := task % len(p.groups)
	w, region := p.groups[group], p.split.Region(task/len(p.groups))
	n, _ := w.Shape()
	g := gatherer[T]{space: &p.space, kernels: p.filter.kernels, input: x, width: p.channels / len(p.groups)}
	g.first = group * g.width
	patches := gemm.Matrix[T]{Stride: w.PaddedK()}
	if !p.pointwise {
		patches.Data, scratch = gemm.Carve[T](scratch, min(region.Rows, w.BlockRows())*patches.Stride)
		g.padding, scratch = gemm.Carve[T](scratch, p.runLength())
		fill(g.padding, p.filter.padding(out))
		g.strips.Stride, g.plane = p.strip, -1
		g.strips.Data, scratch = gemm.Carve[T](scratch, p.x.out*p.strip)
		fill(g.strips.Data, p.filter.padding(out))
	}
	for block := range w.Blocks(region) {
		if p.pointwise {
			patches = gemm.Matrix[T]{Data: x, Stride: p.channels}.From(block.Row, g.first)
		} else if p.strip > 0 {
			g.gatherStrips(patches, block.Row, block.Rows)
		} else {
			g.gather(patches, block.Row, block.Rows)
		}
		w.MultiplyBlock(patches, block, group*n, out, scratch)
	}
}

// A gatherer copies the patches of one group out of the input.
type gatherer[T Element] struct {
	*space
	kernels      *gemm.Kernels
	input        []T
	first, width int // the group's channels
	padding      []T // a run of the value outside the image

	strips gemm.Matrix[T] // a row for each column of the output
	plane  int            // the one that they hold
}

// gather writes the patches of n output positions from the first.
func (g *gatherer[T]) gather(dst gemm.Matrix[T], first, n int) {
	for done := 0; done < n; {
		line, lo := (first+done)/g.x.out, (first+done)%g.x.out
		plane, y := line/g.y.out, line%g.y.out
		image, z := plane/g.z.out, plane%g.z.out
		hi := min(g.x.out, lo+n-done)
		from, to := g.x.inside(0, g.x.kernel-1, lo, hi)
		for tz := range g.z.kernel {
			for ty := range g.y.kernel {
				runs := dst.From(done, (tz*g.y.kernel+ty)*len(g.padding))
				iz, iy := g.z.source(z, tz), g.y.source(y, ty)
				if !g.z.holds(iz) || !g.y.holds(iy) {
					gemm.CopyRows(g.kernels, runs, gemm.Matrix[T]{Data: g.padding}, hi-lo, len(g.padding))
					continue
				}
				src := g.input[((image*g.z.in+iz)*g.y.in+iy)*g.x.in*g.channels:]
				if g.x.dilation == 1 && g.width == g.channels {
					g.wholeRuns(runs, src, lo, from, to, hi)
				} else {
					g.tapByTap(runs, src, lo, hi)
				}
			}
		}
		done += hi - lo
	}
}

// pixels returns what a tap reads from a line of the input, with a row for each position from the first.
func (g *gatherer[T]) pixels(line []T, first, tap int) gemm.Matrix[T] {
	return gemm.Matrix[T]{Data: line[g.x.source(first, tap)*g.channels:], Stride: g.x.stride * g.channels}
}

// wholeRuns copies from a line of the input for the positions from lo to hi, where taps are adjacent in memory.
// The positions between from and to meet no padding.
func (g *gatherer[T]) wholeRuns(dst gemm.Matrix[T], line []T, lo, from, to, hi int) {
	if from < to {
		gemm.CopyRows(g.kernels, dst.From(from-lo, 0), g.pixels(line, from, 0), to-from, len(g.padding))
	}
	for _, edge := range [...][2]int{{lo, from}, {to, hi}} {
		for x := edge[0]; x < edge[1]; x++ {
			run, start := dst.Data[(x-lo)*dst.Stride:][:len(g.padding)], g.x.source(x, 0)
			copy(run, g.padding)
			if left, right := max(start, 0), min(start+g.x.kernel, g.x.in); left < right {
				copy(run[(left-start)*g.channels:], line[left*g.channels:right*g.channels])
			}
		}
	}
}

// tapByTap copies from a line of the input for the positions from lo to hi.
func (g *gatherer[T]) tapByTap(dst gemm.Matrix[T], line []T, lo, hi int) {
	padding := gemm.Matrix[T]{Data: g.padding}
	for tap := range g.x.kernel {
		from, to := g.x.inside(tap, tap, lo, hi)
		gemm.CopyRows(g.kernels, dst.From(0, tap*g.width), padding, from-lo, g.width)
		if from < to {
			src := g.pixels(line[g.first:], from, tap)
			gemm.CopyRows(g.kernels, dst.From(from-lo, tap*g.width), src, to-from, g.width)
		}
		if to < hi {
			gemm.CopyRows(g.kernels, dst.From(to-lo, tap*g.width), padding, hi-to, g.width)
		}
	}
}
