package lengths

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/decodertest"
	"github.com/qcompile/qcompile/internal/decoding"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

const seeds = `graph(input_ids: int64[b,t], attention_mask: int64[b,l], position_ids: int64[b,t],
	"past.0": float32[b,1,p,1]) {
	ids = Shape(input_ids)
	tokens = Gather(ids, int64[] {1})
	cache = Shape("past.0")
	past = Gather(cache, int64[] {2})
	total = Add(past, tokens)
	keys = Range(int64[] {0}, total, int64[] {1})
	places = Range(past, total, int64[] {1})
	queries = Unsqueeze(places, [1])
	ahead = Sub(keys, queries)
	return logits: input_ids, "present.0": "past.0"
}`

// grow tries to add a random node on integers, as an exporter might in making a mask.
func grow(r *rand.Rand, g *graph.Graph, pool []*graph.Value) *graph.Value {
	b := g.Append()
	small := func() *graph.Value { return b.Const(tensor.Scalar(int64(r.IntN(5) - 2))) }
	pick := func() *graph.Value { return pool[r.IntN(len(pool))] }
	either := func() *graph.Value { return []*graph.Value{small(), pick(), pick()}[r.IntN(3)] }
	among := func(ops ...string) string { return ops[r.IntN(len(ops))] }
	bound := func() *graph.Value {
		return b.Op("Unsqueeze", []*graph.Value{small(), pool[0], pool[1], pool[2]}[r.IntN(4)], b.Ints(0))
	}
	axis := r.IntN(4) - 2
	var v *graph.Value
	switch r.IntN(12) {
	case 0, 1:
		v = b.Op(among("Add", "Sub", "Mul", "Max"), pick(), either())
	case 2, 3, 4:
		test := b.Op(among("Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal"), pick(), either())
		v = b.Op("Where", test, small(), small())
	case 5:
		v = b.Op(among("Unsqueeze", "ReduceSum"), pick(), b.Ints(axis))
	case 6:
		v = b.Op("Slice", pick(), bound(), bound(), b.Ints(axis), b.Ints(1+r.IntN(5)/4))
	case 7:
		v = b.Op(among("Expand", "Reshape"), pick(), b.Op("Shape", pick()))
	case 8:
		v = b.With(graph.Attrs{"axis": axis}).Op("Concat", pick(), pick())
	case 9:
		v = b.Op("CumSum", pick(), b.Const(tensor.Scalar(int64(axis))))
	case 10:
		v = b.Op("Range", b.Op("Squeeze", bound()), b.Op("Squeeze", bound()), b.Const(tensor.Scalar[int64](1)))
	default:
		v = b.Op(among("Transpose", "Flatten", "Shape"), pick())
	}
	if b.Err() != nil {
		return nil
	}
	return v
}

func (a Affine) at(past, tokens int, shape tensor.Shape, offset int) int {
	value := a.Constant + a.Past*past + a.Tokens*tokens
	for back := range min(len(shape), maxRank) {
		size := shape[len(shape)-1-back]
		value += a.Index[back] * (offset % size)
		offset /= size
	}
	return value
}

// Whatever is claimed of a random value must hold in each run that computes it.
func TestFactsHoldInEveryRun(t *testing.T) {
	r, checked := rand.New(rand.NewPCG(1, 2)), 0
	for range 1500 {
		g := decodertest.Parse(t, seeds)
		ports, err := decoding.Find(g.Inputs(), g.Outputs())
		if err != nil {
			t.Fatal(err)
		}
		named := map[string]*graph.Value{}
		for n := range g.Nodes() {
			named[n.Name()] = n.Output(0)
		}
		pool := []*graph.Value{
			named["tokens"], named["past"], named["total"], named["keys"], named["queries"], named["ahead"],
			g.Inputs()[1], g.Inputs()[2],
		}
		for range 1 + r.IntN(5) {
			if v := grow(r, g, pool); v != nil {
				pool = append(pool, v, v, v)
			}
		}
		v := pool[len(pool)-1]
		g.SetOutputs(graph.Output{Name: "v", Value: v})
		g.Prune()
		a := Analyze(t.Context(), g, ports)
		session, err := runtime.NewSession(t.Context(), g, runtime.Options{})
		if err != nil {
			t.Fatal(err)
		}
		for _, run := range [][2]int{{0, 1}, {0, 3}, {1, 1}, {4, 1}, {2, 5}} {
			past := decoding.Past{"past.0": tensor.New(tensor.Float32, 1, 1, run[0], 1)}
			outputs, err := session.Run(t.Context(), ports.Inputs(make([]int, run[1]), past))
			if err != nil {
				continue
			}
			if !a.describes(v, outputs["v"], run[0], run[1]) {
				t.Fatalf("past and tokens of %v give %v %v, but it is said to be %v %+v in\n%v",
					run, outputs["v"], outputs["v"].Ints(), a.of(v).Type, a.of(v).formula, g)
			}
			if a.of(v).formula != nil {
				checked++
			}
		}
	}
	if checked < 1500 {
		t.Errorf("only %d formulas were checked", checked)
	}
}

func (a *Analysis) describes(v *graph.Value, got *tensor.Tensor, past, tokens int) bool {
	equal := func(form Affine, n int) bool { return form.at(past, tokens, nil, 0) == n }
	if shape, known := a.Shape(v); known && !slices.EqualFunc(shape, got.Shape(), equal) {
		return false
	}
	if elems, known := a.Elems(v); known && !slices.EqualFunc(elems, got.Ints(), equal) {
		return false
	}
	f := a.of(v).formula
	if f == nil {
		return true
	}
	for offset, element := range got.Ints() {
		want := f.at(past, tokens, got.Shape(), offset)
		if f.cases != nil {
			want = f.cases.Ints()[min(max(-want, 0), 1)]
		}
		if element != want {
			return false
		}
	}
	return true
}
