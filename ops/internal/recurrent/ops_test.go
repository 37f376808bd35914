package recurrent_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/recurrent"
	"github.com/qcompile/qcompile/ops/opstest"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

var (
	cells     = []string{"RNN", "GRU", "LSTM", dialect.LSTMP}
	tolerance = opstest.Tolerance{Rel: 1e-4, Abs: 1e-5}
)

// randomLayer draws a layer's sizes, and each of its options with even odds or less.
func randomLayer(r *rand.Rand, op string) layer {
	l := layer{op: op, steps: 1 + r.IntN(6), batch: 1 + r.IntN(5), input: 1 + r.IntN(20), cell: 1 + r.IntN(20)}
	l.attrs = graph.Attrs{"direction": []string{"forward", "reverse", "bidirectional"}[r.IntN(3)], "layout": r.IntN(2)}
	optional := []int{recurrent.B, recurrent.Lengths, recurrent.InitialH}
	if l.gates() == 4 {
		optional = append(optional, recurrent.InitialC, recurrent.Peepholes)
	}
	l.given = slices.DeleteFunc(optional, func(int) bool { return r.IntN(2) == 0 })
	if r.IntN(4) == 0 {
		l.attrs["clip"] = float32(0.6)
	}
	if op == "GRU" {
		l.attrs["linear_before_reset"] = r.IntN(2)
	}
	if op == "LSTM" && r.IntN(4) == 0 {
		l.attrs["input_forget"] = 1
	}
	return l
}

// draw returns inputs with time first. Weights are multiples of a power of two, so int8 holds them exactly.
func (l layer) draw(r *rand.Rand) []*tensor.Tensor {
	d, columns := l.directions(), l.gates()*l.cell
	shapes := [][]int{
		{l.steps, l.batch, l.input}, {d, columns, l.input}, {d, columns, l.state()}, {d, 2 * columns}, {l.batch},
		{d, l.batch, l.state()}, {d, l.batch, l.cell}, {d, 3 * l.cell}, {d, l.state(), l.cell},
	}
	in := make([]*tensor.Tensor, len(shapes))
	for slot, shape := range shapes {
		matrix := slot == recurrent.W || slot == recurrent.R || slot == recurrent.Projection && l.op == dialect.LSTMP
		if slot != recurrent.X && !matrix && !slices.Contains(l.given, slot) {
			continue
		}
		in[slot] = tensor.New(tensor.Float32, shape...)
		for i, values := 0, tensor.Data[float32](in[slot]); i < len(values); i++ {
			switch values[i] = float32(r.IntN(255) - 127); {
			case matrix:
				values[i] *= rowScale(i / shape[2])
			case slot == recurrent.Lengths:
				values[i] = float32(r.IntN(l.steps + 1))
			default:
				values[i] /= 128
			}
		}
	}
	if lengths := in[recurrent.Lengths]; lengths != nil {
		in[recurrent.Lengths] = lengths.Cast(tensor.Int32)
	}
	return in
}

func rowScale(row int) float32 { return 1 / float32(int(512)<<(row%3)) }

// laidOut returns inputs or outputs that have time first in the layer's layout.
func (l layer) laidOut(tensors []*tensor.Tensor, which ...int) []*tensor.Tensor {
	tensors = slices.Clone(tensors)
	for i, t := range tensors {
		if t != nil && l.attrs["layout"] == 1 && (which == nil || slices.Contains(which, i)) {
			tensors[i] = t.Transpose(map[int][]int{3: {1, 0, 2}, 4: {2, 0, 1, 3}}[t.Rank()]...)
		}
	}
	return tensors
}

// build returns the layer's graph, in which the given inputs are fed and the others constant, and what to feed.
func (l layer) build(t testing.TB, in []*tensor.Tensor, fed ...int) (*graph.Graph, []*tensor.Tensor) {
	t.Helper()
	g, values := graph.New(ops.Standard()), make([]*graph.Value, len(in))
	var feed []*tensor.Tensor
	for i, x := range l.laidOut(in, recurrent.X, recurrent.InitialH, recurrent.InitialC, recurrent.RowScale) {
		if x != nil && slices.Contains(fed, i) {
			values[i], feed = g.AddInput(fmt.Sprint("x", i), graph.TypeOf(x)), append(feed, x)
		} else if x != nil {
			values[i] = graph.Constant("", x)
		}
	}
	b, op := g.Append(), l.op
	if in[recurrent.X].DType() == tensor.Uint8 {
		op = "qcompile.Int" + strings.TrimPrefix(op, "qcompile.")
	}
	for i, v := range b.With(l.attrs).Node(op, l.outputs(), values...).Outputs() {
		g.AddOutput(graph.Output{Name: fmt.Sprint("y", i), Value: v})
	}
	if err := b.Err(); err != nil {
		t.Fatalf("%+v: %v", l, err)
	}
	return g, feed
}

func run(t *testing.T, g *graph.Graph, feed []*tensor.Tensor) []*tensor.Tensor {
	t.Helper()
	got, err := opstest.Run(g, feed...)
	if err != nil {
		t.Fatalf("%v, in\n%v", err, g)
	}
	return got
}

func (l layer) check(t *testing.T, in []*tensor.Tensor, g *graph.Graph, feed []*tensor.Tensor) {
	t.Helper()
	if err := opstest.Compare(run(t, g, feed), l.laidOut(l.evaluate(in)), tolerance); err != nil {
		t.Errorf("%+v: %v", l, err)
	}
}

func TestEveryModeMatchesTheDefinition(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for i := range 240 {
		l := randomLayer(r, cells[i%len(cells)])
		in := l.draw(r)
		fed := slices.DeleteFunc(r.Perm(len(in)), func(int) bool { return r.IntN(3) > 0 })
		g, feed := l.build(t, in, fed...)
		l.check(t, in, g, feed)
	}
}

func TestTheExpansionOfLSTMPMatchesTheDefinition(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 40 {
		l := randomLayer(r, dialect.LSTMP)
		in := l.draw(r)
		g, feed := l.build(t, in, recurrent.X, recurrent.Lengths)
		if err := opstest.Expand(g, func(op *graph.Op) bool { return op.Name == l.op }); err != nil {
			t.Fatal(err)
		}
		l.check(t, in, g, feed)
	}
}

func TestActivations(t *testing.T) {
	type functions = [][3]func(float64) float64
	relu := func(x float64) float64 { return max(x, 0) }
	hard := func(x float64) float64 { return max(0, min(1, 0.2*x+0.5)) }
	for _, l := range []layer{
		{op: "RNN", attrs: graph.Attrs{"activations": []string{"Relu", "Tanh"}}, functions: functions{{1: relu}}},
		{
			op: "GRU", attrs: graph.Attrs{"activations": []string{"HardSigmoid", "Softsign"}},
			functions: functions{{hard, func(x float64) float64 { return x / (1 + math.Abs(x)) }}},
		},
		{
			op: "LSTM",
			attrs: graph.Attrs{
				"direction":        "bidirectional",
				"activations":      []string{"Softplus", "LeakyRelu", "ScaledTanh", "Affine", "Elu", "ThresholdedRelu"},
				"activation_alpha": []float32{0.25, 2, 0.125, 0.5, -0.5}, "activation_beta": []float32{0.5, 0.75},
			},
			functions: functions{{
				func(x float64) float64 { return math.Log(1 + math.Exp(x)) },
				func(x float64) float64 { return max(x, x/4) },
				func(x float64) float64 { return 2 * math.Tanh(x/2) },
			}, {
				func(x float64) float64 { return x/8 + 0.75 },
				func(x float64) float64 { return relu(x) + (math.Exp(-relu(-x))-1)/2 },
				func(x float64) float64 { return map[bool]float64{true: x}[x > -0.5] },
			}},
		},
	} {
		l.steps, l.batch, l.input, l.cell, l.given = 4, 2, 5, 9, []int{recurrent.B, recurrent.InitialH}
		in := l.draw(rand.New(rand.NewPCG(3, 3)))
		g, feed := l.build(t, in, recurrent.X)
		l.check(t, in, g, feed)
	}
}

// integer returns the layer and its inputs in 8 bits. With byRow, the input has a scale for each row, and the states
// find their own.
func (l layer) integer(in []*tensor.Tensor, byRow bool) (layer, []*tensor.Tensor) {
	l.attrs, in = maps.Clone(l.attrs), slices.Concat(in, make([]*tensor.Tensor, recurrent.RowScale+1-len(in)))
	x, scales := in[recurrent.X].Clone(), tensor.New(tensor.Float32, l.steps, l.batch, 1)
	for i, v := range tensor.Data[float32](x) {
		tensor.Data[float32](x)[i], tensor.Data[float32](scales)[i/l.input] = v*128+128, 1.0/128
	}
	in[recurrent.X] = x.Cast(tensor.Uint8)
	if byRow {
		in[recurrent.RowScale] = scales
		dialect.XParams.Set(l.attrs, quant.Params{Scale: 1, ZeroPoint: 128})
	} else {
		dialect.XParams.Set(l.attrs, quant.Params{Scale: 1.0 / 128, ZeroPoint: 128})
		dialect.HiddenParams.Set(l.attrs, quant.Params{Scale: 1.0 / 110, ZeroPoint: 120})
		dialect.UnprojectedParams.Set(l.attrs, quant.Params{Scale: 1.0 / 120, ZeroPoint: 133})
	}
	for i, matrix := range []int{recurrent.W, recurrent.R, recurrent.Projection} {
		if in[matrix] == nil {
			continue
		}
		w := in[matrix].Clone()
		scales, depth := tensor.New(tensor.Float32, w.Shape()[:2]...), w.Shape()[2]
		for j := range w.Len() {
			tensor.Data[float32](w)[j] /= rowScale(j / depth)
			tensor.Data[float32](scales)[j/depth] = rowScale(j / depth)
		}
		in[matrix], in[recurrent.WScale+i] = w.Cast(tensor.Int8), scales
	}
	return l, in
}

// The input and the weights are exact, so the only error is that of rounding the states.
func TestIntegerLayersFollowTheDefinition(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	for i := range 160 {
		l := randomLayer(r, cells[i%len(cells)])
		in := l.draw(r)
		integer, codes := l.integer(in, r.IntN(2) == 0)
		g, feed := integer.build(t, codes, recurrent.X, recurrent.InitialH, recurrent.RowScale)
		got := run(t, g, feed)
		if err := opstest.Compare(got, l.laidOut(l.evaluate(in)), opstest.Tolerance{Abs: 0.008}); err != nil {
			t.Errorf("%+v: %v", integer, err)
		}

		grid := []quant.Params{{Scale: 1.0 / 110, ZeroPoint: 120}, {Scale: 0.002, ZeroPoint: 7}}[r.IntN(2)]
		dialect.YParams.Set(integer.attrs, grid)
		scale, zero := tensor.Scalar(grid.Scale), tensor.Scalar(grid.ZeroPoint)
		want, err := opstest.Op("QuantizeLinear", nil, 1, got[0], scale, zero)
		g, feed = integer.build(t, codes, recurrent.X)
		if err != nil || !run(t, g, feed)[0].Equal(want[0]) {
			t.Errorf("%+v: Y in 8 bits is not Y quantized (error %v)", integer, err)
		}
	}
}

// A runner runs a graph into the same outputs each time, and returns the first.
type runner = func(context.Context) (*tensor.Tensor, error)

func open(t *testing.T, g *graph.Graph, feed []*tensor.Tensor, threads int) runner {
	t.Helper()
	session, err := runtime.NewSession(t.Context(), g, runtime.Options{Threads: threads})
	if err != nil {
		t.Fatal(err)
	}
	in, out := map[string]*tensor.Tensor{}, map[string]*tensor.Tensor{}
	for i, v := range g.Inputs() {
		in[v.Name()] = feed[i]
	}
	return func(ctx context.Context) (*tensor.Tensor, error) {
		err := session.RunInto(ctx, in, out)
		return out["y0"], err
	}
}

// These are large enough for several spans and strips, and for each way of using threads.
func TestLargeLayersOnAnyNumberOfThreads(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	for _, l := range []layer{
		{op: "LSTM", steps: 3, batch: 1, input: 9, cell: 270},
		{op: "GRU", steps: 2, batch: 8, input: 9, cell: 330},
		{op: dialect.LSTMP, steps: 3, batch: 2, input: 9, cell: 370},
		{op: "GRU", steps: 50, batch: 9, input: 20, cell: 20, attrs: graph.Attrs{"direction": "reverse", "layout": 1}},
		{op: "LSTM", steps: 210, batch: 1, input: 20, cell: 17, attrs: graph.Attrs{"direction": "bidirectional"}},
	} {
		l.given = []int{recurrent.B, recurrent.InitialH}
		if l.attrs == nil {
			l.attrs = graph.Attrs{}
		}
		in := l.draw(r)
		want := l.laidOut(l.evaluate(in))[0]
		integer, codes := l.integer(in, l.batch > 1)
		for i, form := range []layer{l, integer} {
			g, feed := form.build(t, [][]*tensor.Tensor{in, codes}[i], recurrent.X)
			serial := open(t, g, feed, 1)
			one, errOne := serial(t.Context())
			many, errMany := open(t, g, feed, 0)(t.Context())
			var e measure.Error
			if err := errors.Join(errOne, errMany); err != nil || e.Add(want, one) != nil {
				t.Fatalf("%+v: error %v", form, err)
			}
			if e.SQNR() < []float64{100, 33}[i] || !one.Equal(many) {
				t.Errorf("%+v: %.1f dB; the same on all threads: %v", form, e.SQNR(), one.Equal(many))
			}
			if n := testing.AllocsPerRun(2, func() { _, _ = serial(context.Background()) }); n > 0 {
				t.Errorf("%+v: a run makes %v allocations", form, n)
			}
		}
	}
}

func TestWeightsThatAreInputsMayChange(t *testing.T) {
	r := rand.New(rand.NewPCG(6, 6))
	l := layer{op: "LSTM", steps: 3, batch: 2, input: 5, cell: 6, given: []int{recurrent.B, recurrent.Peepholes}}
	in := l.draw(r)
	g, feed := l.build(t, in, recurrent.R, recurrent.B, recurrent.Peepholes)
	call := open(t, g, feed, 1)
	for _, changed := range slices.Concat(feed, feed) {
		tensor.Data[float32](changed)[0] += 0.5
		got, err := call(t.Context())
		if err == nil {
			err = opstest.Compare([]*tensor.Tensor{got}, l.evaluate(in)[:1], tolerance)
		}
		if err != nil {
			t.Error(err)
		}
	}
}

func TestAnIntegerLayerGivesTheSameInPieces(t *testing.T) {
	l := layer{op: "GRU", steps: 2, batch: 1, input: 3, cell: 40, attrs: graph.Attrs{"linear_before_reset": 1}}
	l, in := l.integer(l.draw(rand.New(rand.NewPCG(9, 9))), false)
	g, _ := l.build(t, in)
	want := run(t, g, nil)[recurrent.FinalH]
	for codes := range slices.Chunk(in[recurrent.X].Bytes(), l.input) {
		in[recurrent.X] = tensor.Of(codes, 1, 1, l.input)
		g, _ = l.build(t, in)
		in[recurrent.InitialH] = run(t, g, nil)[recurrent.FinalH]
	}
	if !in[recurrent.InitialH].Equal(want) {
		t.Error("the final state differs from that of the whole sequence")
	}
}

// A fuse is a context that is done once it has been asked so many times.
type fuse struct {
	context.Context
	left int
}

func (f *fuse) Err() error {
	f.left--
	if f.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestALongSequenceCanBeCancelled(t *testing.T) {
	l := layer{op: "RNN", steps: 5000, batch: 1, input: 1, cell: 2}
	g, feed := l.build(t, l.draw(rand.New(rand.NewPCG(10, 10))), recurrent.X)
	if _, err := open(t, g, feed, 1)(&fuse{t.Context(), 20}); !errors.Is(err, context.Canceled) {
		t.Errorf("the error is %v", err)
	}
}

func TestNoStepsLeaveTheInitialState(t *testing.T) {
	l := layer{op: "GRU", batch: 2, input: 3, cell: 4, given: []int{recurrent.InitialH}}
	in := l.draw(rand.New(rand.NewPCG(7, 7)))
	g, feed := l.build(t, in, recurrent.X)
	if got := run(t, g, feed); got[0].Len() != 0 || !got[1].Equal(in[recurrent.InitialH]) {
		t.Errorf("the results are %v", got)
	}
}

func TestBadLayersAreRefused(t *testing.T) {
	const x, w, r = "float32[3,2,5] {...}, ", "float32[1,4,5] {...}, ", "float32[1,4,4] {...}"
	for node, want := range map[string]string{
		"RNN(" + x + w + r + `) {direction: "up"}`:                          `direction is "up"`,
		"RNN(" + x + w + r + `) {direction: "bidirectional"}`:               "W is float32[1,4,5], want float32[2,4,5]",
		"RNN(" + x + w + r + ") {layout: 2}":                                "layout is 2",
		"RNN(" + x + w + r + ") {clip: -1.0}":                               "clip is -1",
		"RNN(" + x + w + r + ") {hidden_size: -4}":                          "hidden size is -4",
		"RNN(" + x + w + r + `) {activations: ["Gelu"]}`:                    `activation "Gelu" is not supported`,
		"GRU(" + x + w + r + `) {activations: ["Tanh"]}`:                    "has 1 activations, want 2",
		"LSTM(" + x + w + r + ")":                                           "want float32[1,16,5]",
		"qcompile.LSTMP(" + x + w + r + ")":                                 "the projection, is required",
		"RNN(" + x + w + r + ", float32[1,4] {...})":                        "B is float32[1,4], want float32[1,8]",
		"RNN(" + x + w + r + ", _, int32[2] {1, 4})":                        "sequence_lens[1] is 4",
		"RNN(" + x + w + r + ", _, int32[2] {-1, 1})":                       "sequence_lens[0] is -1",
		"RNN(" + x + w + r + ", _, _, float32[1,3,4] {...})":                "initial_h is float32[1,3,4]",
		strings.ReplaceAll("RNN("+x+w+r+")", "float32", "float64"):          "X is float64",
		"qcompile.IntRNN(uint8[3,2,5] {...}, int8[1,4,5] {...}, " + r + ")": "x_scale is 0",
	} {
		if _, err := opstest.Node(node, 1, false, false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: the error is %v, want %q", node, err, want)
		}
	}
}
