package layout

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/ops/internal/strided"
	"github.com/qcompile/qcompile/tensor"
)

var padOp = &graph.Op{
	Name: "Pad", Inputs: rule.Between(2, 4), Outputs: one, Static: []int{1, 3}, Attrs: graph.Attrs{"mode": "constant"},
	Infer: inferPad, Prepare: perShape(pad), Quantize: quantizePad,
	Moves: graph.Pads, Fill: 2, Scaling: padScaling, NoOp: padsNothing,
	Axes: func(n *graph.Node) (graph.AxisUse, bool) { return rule.ListedAxes(n, 3, n.Input(0).Type().Rank()) },
}

// padSources gives, for each mode that copies, the position in an axis that a position outside it repeats.
var padSources = map[string]func(at, size int) int{
	"edge": func(at, size int) int { return min(max(at, 0), size-1) },
	"wrap": func(at, size int) int { return (at%size + size) % size },
	"reflect": func(at, size int) int {
		period := max(2*(size-1), 1)
		at = max(at, -at) % period
		return min(at, period-at)
	},
}

// readPads returns the padding before and after every axis, or nil if it is not known which axes have any.
func readPads(in []graph.Operand) (before, after []graph.Dim, err error) {
	rank := max(in[0].Rank(), 0)
	pads, okPads := in[1].Elems()
	axes, okAxes := firstAxes(rank), true
	if in[3].Present() {
		axes, okAxes = in[3].Ints()
	}
	if in[0].Unranked || !okPads || !okAxes {
		return nil, nil, nil
	}
	if len(pads) != 2*len(axes) {
		return nil, nil, fmt.Errorf("pads %v has %d elements, want %d", pads, len(pads), 2*len(axes))
	}
	axes, err = graph.Axes(axes, rank)
	before, after = slices.Repeat(graph.Dims(0), rank), slices.Repeat(graph.Dims(0), rank)
	for i, axis := range axes {
		before[axis], after[axis] = pads[i], pads[len(axes)+i]
	}
	return before, after, err
}

func inferPad(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	x := in[0]
	if mode := n.Text("mode"); mode != "constant" && padSources[mode] == nil {
		return nil, fmt.Errorf("mode %q is not supported", mode)
	}
	before, after, err := readPads(in)
	if err = cmp.Or(perAxis("pads", in[1]), integers("axes", in[3]), err,
		rule.DType("the constant", in[2], x.DType), single("the constant", in[2])); err != nil {
		return nil, err
	}
	if before == nil {
		return ofRank(x.DType, x.Rank())
	}
	dims := make([]graph.Dim, x.Rank())
	for i, d := range x.Dims {
		lead, _ := before[i].Size()
		trail, _ := after[i].Size()
		if size, fixed := d.Size(); fixed && min(lead, trail) < -size {
			return nil, fmt.Errorf("pads %d and %d remove more than axis %d of %v has", lead, trail, i, x.Type)
		}
		dims[i] = sum(d, sum(before[i], after[i]))
	}
	return rule.One(x.DType, dims)
}

// pad copies what negative pads leave of the input, and then grows that one axis at a time, the last first.
func pad(n *graph.Node, c *graph.Call) (graph.Step, error) {
	before, _, err := readPads(operands(c))
	if err != nil {
		return nil, err
	}
	x, y := c.In[0], c.Out[0]
	starts, kept := make([]int, x.Rank()), make([]int, x.Rank())
	src, inside := strided.Of(x), []strided.View{strided.Of(y)} // inside[i] is y without the padding of i axes
	for axis, size := range x.Shape() {
		lead, _ := before[axis].Size()
		starts[axis] = min(max(lead, 0), y.Shape()[axis])
		kept[axis] = min(size+min(lead, 0), y.Shape()[axis]-starts[axis])
		src = src.Slice(axis, max(-lead, 0), kept[axis], 1)
		inside = append(inside, inside[axis].Slice(axis, starts[axis], kept[axis], 1))
	}
	source, value := padSources[n.Text("mode")], strided.As(cmp.Or(c.In[2], tensor.New(x.DType())))
	if source != nil && slices.Contains(kept, 0) {
		return nil, fmt.Errorf("mode %q has nothing to repeat: no element of %v is kept", n.Text("mode"), x)
	}
	steps := []graph.Step{strided.Copy(c, inside[x.Rank()], src)}
	for axis, size := range slices.Backward(y.Shape()) {
		start, end := starts[axis], starts[axis]+kept[axis]
		for _, side := range [][2]int{{0, start}, {end, size - end}} {
			at, count := side[0], side[1]
			if count == 0 {
				continue
			}
			margin := inside[axis].Slice(axis, at, count, 1)
			if source == nil {
				steps = append(steps, strided.Copy(c, margin, value))
				continue
			}
			from := make([]int64, count)
			for i := range from {
				from[i] = int64(source(at+i-start, kept[axis]))
			}
			for _, p := range strided.Progressions(from) {
				steps = append(steps, strided.Copy(c,
					margin.Slice(axis, p.At, p.Count, 1), inside[axis+1].Slice(axis, p.Start, p.Count, p.Step)))
			}
		}
	}
	return split.Sequence(steps...), nil
}

func quantizePad(n *graph.Node) (graph.Quantization, error) {
	q, err := quantizeMovement(n)
	if err == nil && !fillsWithZero(n) {
		err = errors.New("it pads with something other than zero")
	}
	return q, err
}

// fillsWithZero reports whether each element that a Pad node adds is known to be a copy or zero.
func fillsWithZero(n *graph.Node) bool {
	value := n.Input(2)
	if value == nil || n.Text("mode") != "constant" {
		return true
	}
	return value.Const() != nil && value.Const().Len() == 1 && number(value.Const()) == 0
}

func padScaling(n *graph.Node) graph.Scaling {
	before, after, err := readPads(inputsOf(n))
	if err != nil || before == nil || !fillsWithZero(n) {
		return graph.Scaling{}
	}
	var padded []int
	for axis := range before {
		if before[axis] != graph.Fixed(0) || after[axis] != graph.Fixed(0) {
			padded = append(padded, axis)
		}
	}
	return rule.Mixing(padded)
}

func padsNothing(n *graph.Node) bool {
	pads := n.Input(1).Const()
	return pads != nil && !slices.ContainsFunc(pads.Ints(), func(count int) bool { return count != 0 })
}
