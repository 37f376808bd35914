package conv

import "github.com/qcompile/qcompile/kernels/gemm"

// Patches of a small image with few channels are made of many short runs, and a good share of them meet the padding.
// They are gathered in two stages, each with one copy for a whole line: first into strips, one for each column of the
// output, that hold its run of every input line in turn; and then from those, where a patch is all in one piece.
const (
	maxStripRun   = 256      // bytes
	maxStripBytes = 96 << 10 // of all the strips of an image, which each task makes for itself
)

// stripLength returns the elements in a strip, or 0 if strips don't suit the plan.
func (p *patchPlan[T]) stripLength() int {
	run := p.runLength() * sizeOf[T]()
	if len(p.groups) > 1 || !p.z.identity() || p.y.kernel == 1 || p.y.dilation > 1 || p.x.dilation > 1 ||
		p.positions() == 0 || run == 0 || run > maxStripRun ||
		float64(p.x.out)*float64(p.y.span(p.y.out))*float64(run) > maxStripBytes {
		return 0
	}
	return p.y.span(p.y.out) * p.runLength()
}

// fillStrips copies one plane of the input into strips, whose padding is in place.
func (g *gatherer[T]) fillStrips(plane int) {
	run, pitch := len(g.padding), g.x.in*g.channels
	top, bottom := max(0, -g.y.pad), min(g.y.in, g.y.span(g.y.out)-g.y.pad)
	for x := range g.x.out {
		start := g.x.source(x, 0)
		if left, right := max(start, 0), min(start+g.x.kernel, g.x.in); left < right && top < bottom {
			dst := g.strips.Data[x*g.strips.Stride+(top+g.y.pad)*run+(left-start)*g.channels:]
			src := g.input[(plane*g.y.in+top)*pitch+left*g.channels:]
			gemm.CopyRows(g.kernels, gemm.Matrix[T]{Data: dst, Stride: run}, gemm.Matrix[T]{Data: src, Stride: pitch},
				bottom-top, (right-left)*g.channels)
		}
	}
	g.plane = plane
}

// gatherStrips is [gatherer.gather] by way of strips.
func (g *gatherer[T]) gatherStrips(dst gemm.Matrix[T], first, n int) {
	line, x, run := first/g.x.out, first%g.x.out, len(g.padding)
	plane, y := line/g.y.out, line%g.y.out
	for done := 0; done < n; x, y = 0, y+1 {
		if y == g.y.out {
			plane, y = plane+1, 0
		}
		if plane != g.plane {
			g.fillStrips(plane)
		}
		count := min(g.x.out-x, n-done)
		gemm.CopyRows(g.kernels, dst.From(done, 0), g.strips.From(x, y*g.y.stride*run), count, g.y.kernel*run)
		done += count
	}
}
