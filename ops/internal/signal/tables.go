package signal

import (
	"cmp"
	"fmt"
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

// table completes op as an operator whose inputs are all static, and whose output, of the type that output_datatype
// names, is computed in float64. fill gets zeros.
func table(
	op graph.Op, dims func(in []graph.Operand) ([]graph.Dim, error),
	fill func(n *graph.Node, in []*tensor.Tensor) (func(dst []float64), error),
) *graph.Op {
	op.Since, op.Outputs = 17, rule.Exactly(1)
	op.Attrs["output_datatype"] = int(tensor.Float32)
	for i := range op.Inputs.Max {
		op.Static = append(op.Static, i)
	}
	op.Infer = func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		d, badType := rule.NamedDType(n, "output_datatype", tensor.Float32)
		shape, err := dims(in)
		return []graph.Type{{DType: d, Dims: shape}}, cmp.Or(badType, err)
	}
	op.Prepare = split.Binder(func(n *graph.Node, c *graph.Call) (graph.Step, error) {
		compute, err := fill(n, c.In)
		wide := split.Tensor(c, tensor.Float64, c.Out[0].Len())
		return func() error {
			clear(wide.Bytes())
			compute(tensor.Data[float64](wide))
			tensor.Convert(c.Out[0], wide)
			return nil
		}, err
	}).Prepare
	return &op
}

// cosineWindow defines the window a0 - a1 cos(x) + a2 cos(2x), over one period of x.
func cosineWindow(name string, a0, a1, a2 float64) *graph.Op {
	dims := func(in []graph.Operand) ([]graph.Dim, error) {
		size, err := rule.Count("the size", in[0], 0)
		return []graph.Dim{size}, err
	}
	fill := func(n *graph.Node, in []*tensor.Tensor) (func([]float64), error) {
		period := in[0].Ints()[0]
		if n.Int("periodic") == 0 {
			period--
		}
		return func(dst []float64) {
			for i := range dst {
				x := 2 * math.Pi * float64(i) / float64(period)
				dst[i] = a0 - a1*math.Cos(x) + a2*math.Cos(2*x)
			}
		}, nil
	}
	return table(graph.Op{Name: name, Inputs: rule.Exactly(1), Attrs: graph.Attrs{"periodic": 1}}, dims, fill)
}

// hammingOp is a Hann window on a pedestal. So any coefficients can be written at opsets that fix them.
var hammingOp = rule.Composite(
	graph.Op{
		Name: "HammingWindow", Since: 17, Inputs: rule.Exactly(1), Static: []int{0},
		Attrs: graph.Attrs{
			"alpha": float32(0.54), "beta": float32(0.46), "periodic": 1, "output_datatype": int(tensor.Float32),
		},
	},
	func(b graph.Builder, n *graph.Node, in []*graph.Value) (*graph.Value, error) {
		alpha, beta := n.Float("alpha"), n.Float("beta")
		hann := b.With(graph.Attrs{"periodic": n.Int("periodic")}).Op("HannWindow", in[0])
		window := b.Op("Add", b.Op("Mul", hann, b.Float(2*beta)), b.Float(alpha-beta))
		return b.With(graph.Attrs{"to": n.Int("output_datatype")}).Op("Cast", window), nil
	})

var melOp = table(graph.Op{Name: "MelWeightMatrix", Inputs: rule.Exactly(5), Attrs: graph.Attrs{}}, melDims, melFilters)

func melDims(in []graph.Operand) ([]graph.Dim, error) {
	bands, badBands := rule.Count("num_mel_bins", in[0], 0)
	length, badLength := rule.Count("dft_length", in[1], 1)
	_, badRate := rule.Count("sample_rate", in[2], 1)
	for _, edge := range in[3:] {
		if shape, ok := edge.Shape(); !edge.DType.IsFloat() || ok && shape.Len() != 1 {
			return nil, fmt.Errorf("an edge is %v, want one float", edge.Type)
		}
	}
	return []graph.Dim{oneSide(length), bands}, cmp.Or(badBands, badLength, badRate)
}

// melFilters gives each band a triangle whose corners are whole bins, evenly spaced on the mel scale. As the standard
// has it, the last corner is one space short of the upper edge.
func melFilters(_ *graph.Node, in []*tensor.Tensor) (func([]float64), error) {
	number := func(i int) float64 { return tensor.Data[float64](in[i].Cast(tensor.Float64))[0] }
	bands, length, rate, lower, upper := in[0].Ints()[0], number(1), number(2), number(3), number(4)
	low, high := math.Log1p(lower/700), math.Log1p(upper/700) // in proportion to mels
	corner := func(i int) float64 {
		hertz := 700 * math.Expm1(low+(high-low)*float64(i)/float64(bands+2))
		return math.Floor((length + 1) * hertz / rate)
	}
	if fits := 0 <= lower && lower <= upper && corner(bands+1) <= length/2; !fits {
		return nil, fmt.Errorf("the edges are %v and %v Hz, want them in order from 0 to %v", lower, upper, rate/2)
	}
	return func(dst []float64) {
		for band := range bands {
			left, peak, right := corner(band), corner(band+1), corner(band+2)
			for bin := left + 1; bin < peak; bin++ {
				dst[int(bin)*bands+band] = (bin - left) / (peak - left)
			}
			dst[int(peak)*bands+band] = 1
			for bin := peak + 1; bin < right; bin++ {
				dst[int(bin)*bands+band] = (right - bin) / (right - peak)
			}
		}
	}, nil
}
