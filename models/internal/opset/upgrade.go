package opset

import (
	"errors"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// upgrades lists each change that makes an older node mean something else, or nothing, at the newest opset. Every row
// that postdates a node is applied, in order.
var upgrades = []struct {
	change
	becomes string   // the operator's new name, if it got one
	retired []string // the attributes that it lost
	apply   func(*edit)
}{
	{change: at(9, "Upsample"), retired: []string{"scales"}, apply: toInputs("scales")},
	{change: at(always, "Upsample"), becomes: "Resize", apply: upsample},
	{change: at(11, "Resize"), apply: resize10},
	{change: at(always, "Resize"), apply: resize11},
	{change: at(always, "Scatter"), becomes: "ScatterElements"},

	{change: at(10, "Slice"), retired: []string{"starts", "ends", "axes"}, apply: toInputs("starts", "ends", "axes")},
	{change: at(10, "TopK"), retired: []string{"k"}, apply: toInputs("k")},
	{change: at(11, "Clip"), retired: []string{"min", "max"}, apply: toInputs("min", "max")},
	{change: at(always, "Clip"), apply: boundHalves},
	{change: at(11, "Pad"), retired: []string{"pads", "value"}, apply: toInputs("pads", "value")},
	{change: at(12, "Dropout"), retired: []string{"ratio"}, apply: toInputs("ratio")},
	{change: at(13, "Split"), retired: []string{"split"}, apply: toInputs("split")},
	{change: at(13, "Squeeze", "Unsqueeze", "ReduceSum"), retired: []string{"axes"}, apply: toInputs("axes")},
	{change: at(18, reductions...), retired: []string{"axes"}, apply: toInputs("axes")},

	{change: at(9, "BatchNormalization"), retired: []string{"spatial"}, apply: normalizePerElement},
	{change: at(9, "Scan"), retired: []string{"directions"}, apply: scanOverBatch},
	{change: at(10, "Dropout"), apply: floatMask},
	{change: at(13, "Softmax", "LogSoftmax", "Hardmax"), apply: flattenSoftmax},
	{change: at(14, "BatchNormalization"), apply: trainByOutputs},
	{change: at(18, "Split"), apply: countSplits},
	{change: at(21, "GroupNormalization"), apply: scalePerGroup},

	{change: at(always, "Gemm"), apply: gemmOfAnyRank},
	{change: at(always, "Pad"), apply: moveAsBytes},
	{change: at(16, "RoiAlign"), apply: defaults(graph.Attrs{coordinates: unshiftedBoxes})},
	{change: at(20, "DFT"), retired: []string{"axis"}, apply: dftAxisToInput},
	{change: at(always, "STFT"), apply: addAxisOfParts},
	{change: at(20, "GridSample"), apply: dropBiPrefix},
	{change: at(29, "HammingWindow"), apply: defaults(oldHamming)},
}

// Successor returns the name that an operator of the given opset has now, and the attributes that it has since lost.
func Successor(op string, version int) (name string, retired []string) {
	name = op
	for _, u := range upgrades {
		if u.postdates(op, version) {
			retired = append(retired, u.retired...)
			if u.becomes != "" {
				name = u.becomes
			}
		}
	}
	return name, retired
}

// Upgrade builds what f means at the given opset, and returns the values of its outputs. It may change f's inputs and
// attributes.
func Upgrade(b graph.Builder, f Form, version int) ([]*graph.Value, error) {
	e := edit{Form: f, b: b.Named("")}
	for _, u := range upgrades {
		if !u.postdates(f.Op, version) {
			continue
		}
		if f.input(0) == nil && f.Op != "Scan" {
			return nil, errors.New("input 0 is required")
		}
		if u.apply != nil {
			u.apply(&e)
		}
		if u.becomes != "" {
			e.Op = u.becomes
		}
	}
	return e.build(b)
}

// take removes an attribute and returns it.
func take[T any](e *edit, name string, fallback T) T {
	given, ok := e.Attrs[name]
	if !ok {
		return fallback
	}
	delete(e.Attrs, name)
	v, ok := given.(T)
	if !ok {
		e.fail(fmt.Errorf("attribute %q is %T, want %T", name, given, v))
	}
	return v
}

// toInputs returns the rule for attributes that became the inputs after the first. A lone float takes that input's
// element type.
func toInputs(names ...string) func(*edit) {
	return func(e *edit) {
		for i, name := range names {
			switch v := take[any](e, name, nil).(type) {
			case nil:
			case int:
				e.setInput(1+i, e.b.Ints(v))
			case []int:
				if len(v) > 0 || name != "axes" { // no axes meant every axis
					e.setInput(1+i, e.b.Ints(v...))
				}
			case float32:
				e.setInput(1+i, e.b.Const(tensor.Scalar(v).Cast(e.Inputs[0].Type().DType)))
			case []float32:
				e.setInput(1+i, e.b.Const(tensor.Of(v)))
			default:
				e.fail(fmt.Errorf("attribute %q is %T, want numbers", name, v))
			}
		}
	}
}

// floatMask gives Dropout's mask the element type of the data.
func floatMask(e *edit) {
	if e.Outputs == 2 {
		e.after = func(out []*graph.Value) { out[1] = cast(e.b, out[1], e.Inputs[0].Type().DType) }
	}
}

func cast(b graph.Builder, v *graph.Value, to tensor.DType) *graph.Value {
	return b.With(graph.Attrs{"to": int(to)}).Op("Cast", v)
}

// countSplits says outright that a Split with no sizes makes equal parts.
func countSplits(e *edit) {
	if e.input(1) == nil || empty(e.input(1)) {
		e.setInput(1, nil)
		e.Attrs["num_outputs"] = e.Outputs
	}
}

// onMatrix makes the node work on its input flattened to a matrix at axis, and restores the shape afterwards.
func onMatrix(e *edit, axis int) {
	x := e.Inputs[0]
	e.Inputs[0] = e.b.With(graph.Attrs{"axis": axis}).Op("Flatten", x)
	e.after = func(out []*graph.Value) {
		out[0] = e.b.With(graph.Attrs{"allowzero": 1}).Op("Reshape", out[0], e.b.Op("Shape", x))
	}
}

// flattenSoftmax normalizes over all axes from the given one on, and not over that one alone.
func flattenSoftmax(e *edit) {
	axis, x := take(e, "axis", 1), e.Inputs[0].Type()
	alone := axis == -1
	if rank := x.Rank(); -rank <= axis && axis < rank {
		alone = !slices.ContainsFunc(x.Dims[(axis+rank)%rank+1:], func(d graph.Dim) bool { return d != graph.Fixed(1) })
	}
	if alone {
		e.Attrs["axis"] = axis
	} else {
		onMatrix(e, axis)
	}
}

// normalizePerElement treats each element of a sample as a channel, if the node has statistics for each.
func normalizePerElement(e *edit) {
	if take(e, "spatial", 1) != 0 || e.input(1).Operand().Rank() == 1 {
		return
	}
	onMatrix(e, 1)
	for i, v := range e.Inputs[1:] {
		e.Inputs[1+i] = e.b.Op("Reshape", v, e.b.Ints(-1))
	}
}

// trainByOutputs refuses a BatchNormalization that returns statistics, which was how it was told to train.
func trainByOutputs(e *edit) {
	if e.Outputs > 1 {
		e.fail(fmt.Errorf("training mode: %w", errors.ErrUnsupported))
	}
}

// scalePerGroup repeats each group's scale and bias for its channels.
func scalePerGroup(e *edit) {
	groups, _ := e.Attrs["num_groups"].(int)
	if groups <= 0 {
		return // for the shape rule to refuse
	}
	var repeats *graph.Value
	if channels, ok := e.Inputs[0].Type().Dim(1).Size(); ok {
		repeats = e.b.Ints(channels / groups)
	} else {
		channels := e.b.Op("Gather", e.b.Op("Shape", e.Inputs[0]), e.b.Ints(1))
		repeats = e.b.Op("Div", channels, e.b.Ints(groups))
	}
	for i, v := range e.Inputs[1:] {
		column := e.b.Op("Reshape", v, e.b.Ints(groups, 1))
		e.Inputs[1+i] = e.b.Op("Reshape", e.b.Op("Expand", column, repeats), e.b.Ints(-1))
	}
}

// scanOverBatch turns opset 8's Scan, whose operands all have a leading batch axis, into a Scan over that axis with
// a Scan over the sequence inside.
func scanOverBatch(e *edit) {
	if e.input(0) != nil {
		e.fail(fmt.Errorf("sequence_lens at opset 8: %w", errors.ErrUnsupported))
		return
	}
	if len(e.Inputs) < 2 || slices.Contains(e.Inputs[1:], nil) {
		e.fail(errors.New("every input after the first is required"))
		return
	}
	if directions := take[[]int](e, "directions", nil); directions != nil {
		e.Attrs["scan_input_directions"] = directions
	}
	e.Inputs = e.Inputs[1:]
	sample := e.b.Nest()
	body := sample.Graph()
	for _, v := range e.Inputs {
		body.AddInput("", graph.Type{DType: v.Type().DType, Unranked: true})
	}
	body.Return(sample.With(e.Attrs).Node("Scan", e.Outputs, body.Inputs()...).Outputs()...)
	e.Attrs = graph.Attrs{"body": body, "num_scan_inputs": len(e.Inputs)}
}

// boundHalves writes out the omitted bounds of a Clip of 16-bit floats, which is computed in a type with other limits.
func boundHalves(e *edit) {
	d := e.Inputs[0].Type().DType
	greatest, ok := map[tensor.DType]float32{tensor.Float16: 65504, tensor.BFloat16: 0x1.fep127}[d]
	for i, bound := range []float32{-greatest, greatest} {
		if ok && e.input(1+i) == nil {
			e.setInput(1+i, e.b.Const(tensor.Scalar(bound).Cast(d)))
		}
	}
}
