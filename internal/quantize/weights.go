package quantize

import (
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/layer"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// group returns the size of m's safe groups: the widest that any of its integer users wants.
func (in *inserter) group(m *matrix) int {
	group, known := in.groups[m]
	if known { // a matrix may have thousands of users, and each asks
		return group
	}
	group = in.target.MinGroup
	for _, u := range m.users {
		if d := in.choice[in.index[u.site.node]]; d.Integer() {
			group = max(group, d.group)
		}
	}
	in.groups[m] = group
	return group
}

// weights returns the float value of a rounded matrix. Scales can vary along one axis only, so a matrix whose rows
// span several is stored with those merged.
func (in *inserter) weights(b graph.Builder, m *matrix, r *rounded) *graph.Value {
	name, shape, lead := m.source.Name(), r.weights.Shape(), m.layout.Lead
	stored, ok := in.stored[r]
	if !ok {
		codes := r.weights
		if lead > 1 {
			codes = codes.Reshape(append([]int{m.rows}, shape[lead:]...)...)
		}
		stored = byChannel(name, codes, r.scales, m.layout.Order[0])
		stored.ZeroPoint = graph.Constant(name+"_zero_point", tensor.New(codes.DType(), m.rows))
		in.stored[r] = stored
	}
	w := named(name+"_dq", stored.Real(b))
	if lead > 1 {
		return named(name, b.Op("Reshape", w, b.Ints(shape...)))
	}
	return w
}

// byChannel returns constant codes that have a scale for each index of an axis.
func byChannel(name string, codes, scales *tensor.Tensor, axis int) quant.Tensor {
	scheme := quant.Scheme{Type: codes.DType(), Granularity: quant.PerChannel, Axis: axis}
	scheme.Scale = graph.Constant(name+"_scale", scales)
	return quant.Tensor{Codes: graph.Constant(name+"_q", codes), Scheme: scheme}
}

// lookUp rewrites a node that selects rows of a table, so that only those rows are dequantized:
//
//	Node(table, i)  to  Cast(Node(int8 table, i)) * Node(scales, i)
func (in *inserter) lookUp(b graph.Builder, n *graph.Node, m *matrix, r *rounded) {
	s, ok := in.stored[r]
	if !ok {
		s = byChannel(m.source.Name(), r.weights, r.scales.Reshape(m.rows, 1), 0)
		in.stored[r] = s
	}
	from := func(table *graph.Value) *graph.Value {
		inputs := n.Inputs()
		inputs[m.layout.Input] = table
		return b.With(n.Attrs()).Op(n.Op().Name, inputs...)
	}
	rows := b.Op("Mul", b.With(graph.Attrs{"to": int(tensor.Float32)}).Op("Cast", from(s.Codes)), from(s.Scale))
	rows.SetName(n.Output(0).Name())
	n.Output(0).ReplaceWith(rows)
}

// bias gives a static layer a bias of its own, corrected for rounding. It is int32 if the rule allows that and it fits
// beside any sum of products. Other layers keep theirs: they stepped down because their inputs vary in size, and a
// correction that suits the large ones would swamp the small.
func (in *inserter) bias(b graph.Builder, n *graph.Node, w graph.Weight, r *rounded, operandScale float32) {
	if operandScale == 0 {
		return
	}
	correct(n, r.shift)
	v := biasOf(n, w)
	if v == nil || in.target.FloatBias {
		return
	}
	bias, rowScales := tensor.Data[float32](v.Const()), tensor.Data[float32](r.scales)
	q, scales := make([]int32, len(bias)), make([]float32, len(bias))
	for i := range bias {
		scales[i] = operandScale * rowScales[i%len(rowScales)]
		rounded := math.RoundToEven(float64(bias[i]) / float64(scales[i]))
		if math.Abs(rounded) >= 1<<30 {
			return
		}
		q[i] = int32(rounded)
	}
	name := n.Name() + "_bias"
	stored := named(name+"_dq", byChannel(name, tensor.Of(q), tensor.Of(scales), 0).Real(b))
	if shape := v.Const().Shape(); len(shape) > 1 {
		stored = named(name, b.Op("Reshape", stored, b.Ints(shape...)))
	}
	n.SetInput(w.Bias, stored)
}

// correct adds shift to the bias of a convolution or a Linear node.
func correct(n *graph.Node, shift []float32) {
	if n.Op().Filter == nil || n.Input(2) != nil && n.Input(2).Const() == nil {
		return
	}
	if channels, _, _ := layer.Outputs(n); channels != len(shift) {
		return
	}
	bias := slices.Clone(shift)
	if old := n.Input(2).Const(); old != nil {
		for i, v := range tensor.Data[float32](old) {
			bias[i] += v
		}
	}
	n.SetInput(2, graph.Constant(n.Name()+"_bias", tensor.Of(bias)))
}
