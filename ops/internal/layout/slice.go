package layout

import (
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/strided"
)

var sliceOp = &graph.Op{
	Name: "Slice", Inputs: rule.Between(3, 5), Outputs: one, Static: []int{1, 2, 3, 4},
	Infer: inferSlice, Track: trackSlice, Quantize: quantizeMovement, Moves: graph.Selects, NoOp: keepsAll,
	Axes: func(n *graph.Node) (graph.AxisUse, bool) {
		starts, _ := n.Input(1).Operand().Elems()
		return rule.ListedAxes(n, 3, len(starts))
	},
	Prepare: perShape(func(_ *graph.Node, c *graph.Call) (graph.Step, error) {
		cuts, _, err := readCuts(operands(c))
		if err != nil {
			return nil, err
		}
		src := strided.Of(c.In[0])
		for _, cut := range cuts {
			start, count, step, _ := cut.resolve(graph.Fixed(c.In[0].Shape()[cut.axis]))
			src = src.Slice(cut.axis, start, count, step)
		}
		return strided.Copy(c, strided.Of(c.Out[0]), src), nil
	}),
}

// A cut is what a Slice node does to one axis.
type cut struct {
	axis             int
	start, end, step graph.Dim
}

// readCuts returns the cuts that a Slice node's operands ask for, if it is known which axes they are on.
func readCuts(in []graph.Operand) (cuts []cut, known bool, err error) {
	starts, okStarts := in[1].Elems()
	ends, okEnds := in[2].Elems()
	axes, okAxes := firstAxes(len(starts)), true
	if in[3].Present() {
		axes, okAxes = in[3].Ints()
	}
	steps, okSteps := slices.Repeat(graph.Dims(1), len(starts)), true
	if in[4].Present() {
		steps, okSteps = in[4].Elems()
	}
	if in[0].Unranked || !okStarts || !okEnds || !okAxes || !okSteps {
		return nil, false, nil
	}
	if len(ends) != len(starts) || len(axes) != len(starts) || len(steps) != len(starts) {
		return nil, false, fmt.Errorf("starts %v, ends %v, axes %v and steps %v differ in length",
			starts, ends, axes, steps)
	}
	if slices.Contains(steps, graph.Fixed(0)) {
		return nil, false, fmt.Errorf("steps %v has a zero", steps)
	}
	axes, err = graph.Axes(axes, in[0].Rank())
	for i, axis := range axes {
		cuts = append(cuts, cut{axis, starts[i], ends[i], steps[i]})
	}
	return cuts, true, err
}

// resolve returns the positions that c takes of an axis, if they are known.
func (c cut) resolve(axis graph.Dim) (start, count, step int, ok bool) {
	v, ok := graph.Type{Dims: []graph.Dim{axis, c.start, c.end, c.step}}.Shape()
	if !ok {
		return 0, 0, 0, false
	}
	start, count = clampSlice(v[0], v[1], v[2], v[3])
	return start, count, v[3], true
}

// clampSlice applies ONNX's rules for negative and outlying bounds to an axis of the given size.
func clampSlice(size, start, end, step int) (first, count int) {
	if start < 0 {
		start += size
	}
	if end < 0 {
		end += size
	}
	if step > 0 {
		start, end = min(max(start, 0), size), min(max(end, 0), size)
		if end > start {
			count = (end-start-1)/step + 1
		}
		return start, count
	}
	start, end = min(max(start, 0), size-1), min(max(end, -1), size-1)
	if end < start {
		count = (end-start+1)/step + 1
	}
	return max(start, 0), count
}

// toTheEnd is the least bound that stands for the end of any axis. Exporters write this, or the greatest integer.
const toTheEnd = 1e9

// whole reports whether c takes all of an axis, in order, whatever its symbols turn out to be.
func (c cut) whole(axis graph.Dim) bool {
	end, _ := c.end.Size()
	size, fixed := axis.Size()
	reachesEnd := end >= toTheEnd || fixed && size > 0 && end >= size
	return c.start == graph.Fixed(0) && c.step == graph.Fixed(1) && reachesEnd
}

// keepsAll reports whether a Slice node is known to return its input.
func keepsAll(n *graph.Node) bool {
	in := inputsOf(n)
	cuts, known, _ := readCuts(in)
	return known && !slices.ContainsFunc(cuts, func(c cut) bool { return !c.whole(in[0].Dim(c.axis)) })
}

// size returns what is known of the size of an axis after the cut.
func (c cut) size(axis graph.Dim) graph.Dim {
	if _, count, _, ok := c.resolve(axis); ok {
		return graph.Fixed(count)
	}
	if c.start != graph.Fixed(0) || c.step != graph.Fixed(1) {
		return graph.Dim{}
	}
	switch size, _ := axis.Size(); {
	case c.whole(axis) || c.end == axis:
		return axis
	case size > 1: // the first rows of a table, as for positions: the model counts on there being enough
		return c.end
	}
	return graph.Dim{}
}

func inferSlice(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	x := in[0]
	if err := perAxis("a bound", in[1:]...); err != nil {
		return nil, err
	}
	cuts, known, err := readCuts(in)
	if err != nil {
		return nil, err
	}
	if !known {
		return ofRank(x.DType, x.Rank())
	}
	dims := slices.Clone(x.Dims)
	for _, cut := range cuts {
		dims[cut.axis] = cut.size(dims[cut.axis])
	}
	return rule.One(x.DType, dims)
}

func trackSlice(_ *graph.Node, in []graph.Operand) []graph.Dim {
	elems, ok := in[0].Elems()
	cuts, _, _ := readCuts(in)
	if !ok || len(cuts) != 1 {
		return nil
	}
	start, count, step, _ := cuts[0].resolve(graph.Fixed(len(elems)))
	taken := make([]graph.Dim, count)
	for i := range taken {
		taken[i] = elems[start+i*step]
	}
	return taken
}
