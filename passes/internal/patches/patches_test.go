package patches_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/opstest"
	"github.com/qcompile/qcompile/passes/internal/patches"
	"github.com/qcompile/qcompile/tensor"
)

// randomConv returns a graph of one convolution, with one to three spatial axes.
func randomConv(t *testing.T, r *rand.Rand) *graph.Graph {
	axes := 1 + r.IntN(3)
	draw := func(count, least, choices int) string {
		var numbers []string
		for range count {
			numbers = append(numbers, fmt.Sprint(least+r.IntN(choices)))
		}
		return strings.Join(numbers, ",")
	}
	padding := []string{
		"pads: [" + draw(2*axes, 0, 2) + "]", `auto_pad: "VALID"`, `auto_pad: "SAME_UPPER"`, `auto_pad: "SAME_LOWER"`,
	}[max(0, r.IntN(6)-2)]
	return opstest.Parse(t, fmt.Sprintf(`graph(x: float32[2,3,%s]) {
		y = Conv(x, float32[4,3,%s] {...}) {strides: [%s], dilations: [%s], %s}
		return y }`, draw(axes, 5, 4), draw(axes, 1, 3), draw(axes, 1, 3), draw(axes, 1, 2), padding))
}

func TestPatchesGiveTheConvolutionAndAreReadBack(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 400 {
		g := randomConv(t, r)
		conv := g.Outputs()[0].Value.Producer()
		filter := conv.Input(1).Const()
		window, ok := patches.Of(conv, filter.Shape())
		if !ok {
			if !strings.HasPrefix(conv.Text("auto_pad"), "SAME") || slices.Max(conv.Ints("strides")) == 1 {
				t.Fatalf("found no window in\n%v", g)
			}
			continue
		}
		toLast, toFirst := dialect.ChannelMoves(filter.Rank())
		b := g.Append()
		image := b.Transpose(conv.Input(0), toLast...)
		rows := window.Take(b, image, tensor.Scalar[float32](0))
		product := b.Op("MatMul", rows, b.Const(patches.Matrix(filter)))
		g.AddOutput(graph.Output{Name: "z", Value: b.Transpose(product, toFirst...)})

		results, err := opstest.Run(g, measure.Noise(g.Inputs(), 1, 1)["x"])
		if err != nil {
			t.Fatal(err)
		}
		var e measure.Error
		if err := e.Add(results[0], results[1]); err != nil || e.SQNR() < 100 {
			t.Fatalf("%.0f dB, %v, in\n%v", e.SQNR(), err, g)
		}
		// A dilation along an axis of one tap has no effect, and leaves no trace.
		for axis, size := range window.Kernel {
			if size == 1 {
				window.Dilations[axis] = 1
			}
		}
		read := patches.Read(rows)
		if read.Image != image || !reflect.DeepEqual(read.Window, window) || !read.Filter(patches.Matrix(filter)).Equal(filter) {
			t.Fatalf("read %+v from\n%v", read, g)
		}
	}
}

func TestOtherSlicesAreNoPatches(t *testing.T) {
	const first, second = "Slice(x, [0], [-1], [1], [1])", "Slice(x, [1], [2147483647], [1], [1])"
	read := func(a, b string, axis int) int {
		g := opstest.Parse(t, fmt.Sprintf(`graph(x: float32[1,3,3], z: float32[1,3,3]) {
			a = %s
			b = %s
			y = Concat(a, b) {axis: %d}
			return y }`, a, b, axis))
		return patches.Read(g.Outputs()[0].Value).Taps()
	}
	if taps := read(first, second, 2); taps != 2 {
		t.Errorf("read %d taps, want 2", taps)
	}
	for name, taps := range map[string]int{
		"in reverse":             read(second, first, 2),
		"one twice":              read(first, first, 2),
		"joined along positions": read(first, second, 1),
		"of two images":          read(first, strings.Replace(second, "x", "z", 1), 2),
		"of channels":            read("Slice(x, [0], [-1], [2], [1])", "Slice(x, [1], [2147483647], [2], [1])", 2),
	} {
		if taps != 1 {
			t.Errorf("%s: read %d taps", name, taps)
		}
	}
}
