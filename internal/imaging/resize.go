package imaging

import (
	"encoding/binary"
	"image"
	"math"
)

// A Filter weighs source pixels by their distance. When shrinking, it is stretched to match, which prevents aliasing.
type Filter struct {
	radius float64
	weight func(distance float64) float64 // nil for the nearest pixel alone
}

// Filters holds the filters by name.
var Filters = map[string]Filter{
	"nearest":  {},
	"bilinear": {1, func(d float64) float64 { return 1 - d }},
	"bicubic": {2, func(d float64) float64 { // Catmull-Rom
		if d < 1 {
			return (1.5*d-2.5)*d*d + 1
		}
		return ((-0.5*d+2.5)*d-4)*d + 2
	}},
	"lanczos": {3, func(d float64) float64 { return sinc(d) * sinc(d/3) }},
}

func sinc(x float64) float64 {
	if x == 0 {
		return 1
	}
	return math.Sin(math.Pi*x) / (math.Pi * x)
}

// weightBits is the precision of weights. With rounding to bytes after each axis, it is what makes results Pillow's.
const weightBits = 22

// taps are the weights of the source pixels, from first on, that make one pixel.
type taps struct {
	first   int
	weights []int32
}

// axis returns the taps of pixels start to end of an axis that is resized from one length to another. Those outside
// it have none.
func (f Filter) axis(start, end, from, to int) []taps {
	all := make([]taps, end-start)
	scale := float64(from) / float64(to)
	if f.weight != nil && from != to {
		for i := max(start, 0); i < min(end, to); i++ {
			all[i-start] = f.around((float64(i)+0.5)*scale, max(scale, 1), from)
		}
		return all
	}
	// Pillow finds each centre by adding to the last. Where one falls between two pixels, that sum's rounding decides.
	centre, whole := scale/2, []int32{1 << weightBits}
	for i := range min(end, to) {
		if i >= start {
			all[i-start] = taps{min(int(centre), from-1), whole}
		}
		centre += scale
	}
	return all
}

// around returns the taps of the filter, stretched, at a position on an axis of from pixels.
func (f Filter) around(centre, stretch float64, from int) taps {
	first, end := max(int(centre-f.radius*stretch+0.5), 0), min(int(centre+f.radius*stretch+0.5), from)
	exact, total := make([]float64, end-first), 0.0
	for j := range exact {
		if d := math.Abs(float64(first+j)+0.5-centre) / stretch; d < f.radius {
			exact[j] = f.weight(d)
			total += exact[j]
		}
	}
	weights := make([]int32, len(exact))
	for j, w := range exact {
		weights[j] = int32(math.Round(w / total * (1 << weightBits)))
	}
	return taps{first, weights}
}

// appendPixel appends the weighted sum of the pixels that lie stride bytes apart, starting at pix[at]. They have the
// format of m's.
func (t taps) appendPixel(out []uint8, m *Image, pix []uint8, at, stride int) []uint8 {
	const half = 1 << (weightBits - 1)
	if m.is16Bit() {
		total := int64(half)
		for j, w := range t.weights {
			total += int64(w) * int64(binary.BigEndian.Uint16(pix[at+j*stride:]))
		}
		return binary.BigEndian.AppendUint16(out, uint16(min(max(total>>weightBits, 0), math.MaxUint16)))
	}
	for c := range m.PixelBytes {
		total := half
		for j, w := range t.weights {
			total += int(w) * int(pix[at+c+j*stride])
		}
		out = append(out, saturate(total>>weightBits))
	}
	return out
}

// Resize returns the window of m resized to size. It computes only that window; any of it outside the image is black.
func (m *Image) Resize(size image.Point, window image.Rectangle, f Filter) *Image {
	out, n := newImage(window.Size(), m.PixelBytes), m.PixelBytes
	columns := f.axis(window.Min.X, window.Max.X, m.Size.X, size.X)
	// narrow holds the source rows from top on, resized across, that the current row needs.
	var narrow []uint8
	top, stride := 0, out.Size.X*n
	for y, rows := range f.axis(window.Min.Y, window.Max.Y, m.Size.Y, size.Y) {
		if rows.weights == nil {
			continue
		}
		narrow, top = narrow[min((rows.first-top)*stride, len(narrow)):], rows.first
		for row := top + len(narrow)/stride; row < top+len(rows.weights); row++ {
			for _, column := range columns {
				narrow = column.appendPixel(narrow, m, m.Pix, (row*m.Size.X+column.first)*n, n)
			}
		}
		line := out.Pix[y*stride:][:0]
		for x := range out.Size.X {
			line = rows.appendPixel(line, m, narrow, x*n, stride)
		}
	}
	return out
}
