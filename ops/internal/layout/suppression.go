package layout

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

var nonMaxSuppressionOp = &graph.Op{
	Name: "NonMaxSuppression", Inputs: rule.Between(2, 5), Outputs: one, Attrs: graph.Attrs{"center_point_box": 0},
	Infer: inferSuppression,
	Prepare: perShape(func(n *graph.Node, c *graph.Call) (graph.Step, error) {
		s := &suppressor{call: c, centered: n.Int("center_point_box") == 1}
		return s.step, nil
	}),
}

func inferSuppression(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	boxes, scores := in[0], in[1]
	if format := n.Int("center_point_box"); format != 0 && format != 1 {
		return nil, fmt.Errorf("center_point_box is %d, want 0 or 1", format)
	}
	want := []graph.Dim{scores.Dim(0), scores.Dim(2), graph.Fixed(4)}
	if !scores.Unranked && scores.Rank() != 3 || !boxes.Unranked && !slices.EqualFunc(boxes.Dims, want, mayEqual) {
		return nil, fmt.Errorf("boxes are %v and scores %v, want [batch,boxes,4] and [batch,classes,boxes]",
			boxes.Type, scores.Type)
	}
	return []graph.Type{{DType: tensor.Int64, Dims: []graph.Dim{{}, graph.Fixed(3)}}}, cmp.Or(
		rule.DType("boxes", boxes, tensor.Float32), rule.SameDType(boxes, scores, in[3], in[4]),
		rule.DType("max_output_boxes_per_class", in[2], tensor.Int64))
}

// A suppressor keeps its lists from run to run, for their memory.
type suppressor struct {
	call       *graph.Call
	centered   bool
	candidates []int
	kept       []box
	selected   []int64 // batch, class, box
}

func (s *suppressor) step() error {
	in := s.call.In
	boxes, scores, shape := tensor.Data[float32](in[0]), tensor.Data[float32](in[1]), in[1].Shape()
	classes, count := shape[1], shape[2]
	s.selected = s.selected[:0]
	for i := 0; count > 0 && i < shape[0]*classes; i++ {
		if err := s.call.Context().Err(); err != nil {
			return err
		}
		s.choose(i/classes, i%classes, boxes[i/classes*count*4:], scores[i*count:][:count])
	}
	y, err := s.call.Output(0, tensor.Int64, tensor.Shape{len(s.selected) / 3, 3})
	if err == nil {
		copy(tensor.Data[int64](y), s.selected)
	}
	return err
}

// choose selects the boxes of one class in one image, best first.
func (s *suppressor) choose(image, class int, boxes, scores []float32) {
	in := s.call.In
	limit, maxOverlap := firstOr[int64](in[2], 0), firstOr[float32](in[3], 0)
	minScore := firstOr(in[4], float32(math.Inf(-1)))
	s.candidates, s.kept = s.candidates[:0], s.kept[:0]
	for i, score := range scores {
		if score > minScore {
			s.candidates = append(s.candidates, i)
		}
	}
	slices.SortFunc(s.candidates, func(a, b int) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), a-b) })
	for _, i := range s.candidates {
		if int64(len(s.kept)) >= limit {
			break
		}
		b := boxOf(boxes[4*i:], s.centered)
		if !slices.ContainsFunc(s.kept, func(better box) bool { return b.overlap(better) > maxOverlap }) {
			s.kept, s.selected = append(s.kept, b), append(s.selected, int64(image), int64(class), int64(i))
		}
	}
}

func firstOr[T tensor.Number](t *tensor.Tensor, fallback T) T {
	if t == nil || t.Len() == 0 {
		return fallback
	}
	return tensor.Data[T](t)[0]
}

type box struct{ x0, y0, x1, y1 float32 }

func boxOf(v []float32, centered bool) box {
	if centered {
		return box{v[0] - v[2]/2, v[1] - v[3]/2, v[0] + v[2]/2, v[1] + v[3]/2}
	}
	return box{min(v[0], v[2]), min(v[1], v[3]), max(v[0], v[2]), max(v[1], v[3])}
}

func (b box) area() float32 { return float32(max(b.x1-b.x0, 0) * max(b.y1-b.y0, 0)) }

// overlap returns the intersection over the union.
func (b box) overlap(o box) float32 {
	shared := box{max(b.x0, o.x0), max(b.y0, o.y0), min(b.x1, o.x1), min(b.y1, o.y1)}.area()
	if shared == 0 {
		return 0
	}
	return shared / (b.area() + o.area() - shared)
}
