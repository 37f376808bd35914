package metric

import (
	"slices"

	"github.com/qcompile/qcompile/tensor"
)

// minOverlap is the intersection over union at which two boxes are the same one.
const minOverlap = 0.8

// Boxes returns the metric for detections, in any order and number. Each is a row that begins with two opposite
// corners. Its noise is the share of both models' boxes that no box of the other overlaps by 80%, so 20 dB is 99%
// matched.
func Boxes() Metric {
	loss := func(want, got *tensor.Tensor) Loss {
		a, b := boxesOf(want), boxesOf(got)
		return Loss{float64(unmatched(a, b) + unmatched(b, a)), float64(len(a) + len(b))}
	}
	figure := func(noise float64) Figure { return Figure{"matched boxes", 100 - 100*noise, "%"} }
	return Mean("boxes", loss, figure).ofRows(4)
}

// A box has its lesser corner first.
type box struct{ x0, y0, x1, y1 float32 }

// boxesOf pads a row that is too short for a box with zeros, so that it matches only its equal.
func boxesOf(t *tensor.Tensor) (boxes []box) {
	if t.Rank() == 0 || t.Len() == 0 {
		return nil
	}
	for row := range slices.Chunk(floats(t), t.Shape()[t.Rank()-1]) {
		var c [4]float32
		copy(c[:], row)
		boxes = append(boxes, box{min(c[0], c[2]), min(c[1], c[3]), max(c[0], c[2]), max(c[1], c[3])})
	}
	return boxes
}

func (b box) area() float32 { return max(0, b.x1-b.x0) * max(0, b.y1-b.y0) }

func (b box) matches(other box) bool {
	shared := box{max(b.x0, other.x0), max(b.y0, other.y0), min(b.x1, other.x1), min(b.y1, other.y1)}.area()
	return b == other || shared > minOverlap*(b.area()+other.area()-shared)
}

func unmatched(boxes, others []box) (count int) {
	for i, b := range boxes {
		inPlace := i < len(others) && b.matches(others[i]) // the usual case, which spares the search
		if !inPlace && !slices.ContainsFunc(others, b.matches) {
			count++
		}
	}
	return count
}
