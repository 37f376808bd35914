package window_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/window"
	"github.com/qcompile/qcompile/tensor"
)

func TestDims(t *testing.T) {
	op := &graph.Op{
		Name: "Slide", Inputs: graph.Arity{Min: 1, Max: 1}, Outputs: graph.Arity{Min: 1, Max: 1},
		Attrs: window.Attrs(graph.Attrs{"ceil_mode": 0}),
		Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
			w, err := window.Of(n, []int{3, 3})
			if err != nil {
				return nil, err
			}
			dims, err := w.Dims(in[0].Dims)
			return []graph.Type{{DType: in[0].DType, Dims: dims}}, err
		},
	}
	for _, c := range []struct {
		attrs graph.Attrs
		want  string
	}{
		{nil, "[6,?]"},
		{graph.Attrs{"pads": []int{0, 1, 1, 1}}, "[7,w]"},
		{graph.Attrs{"strides": []int{2, 2}}, "[3,?]"},
		{graph.Attrs{"strides": []int{2, 2}, "ceil_mode": 1}, "[4,?]"},
		{graph.Attrs{"strides": []int{4, 1}, "ceil_mode": 1}, "[2,?]"},
		{graph.Attrs{"strides": []int{3, 1}, "auto_pad": "SAME_LOWER"}, "[3,w]"},
		{graph.Attrs{"dilations": []int{4, 1}}, "does not fit"},
		{graph.Attrs{"strides": []int{0, 1}}, "strides is [0 1]"},
		{graph.Attrs{"kernel_shape": []int{2, 2}}, "but the weights have"},
		{graph.Attrs{"auto_pad": "ODD"}, "not supported"},
	} {
		g := graph.New(new(graph.OpSet).With(op))
		x := g.AddInput("x", graph.Type{DType: tensor.Float32, Dims: []graph.Dim{graph.Fixed(8), graph.Symbol("w")}})
		b := g.Append()
		if got := fmt.Sprint(b.With(c.attrs).Op("Slide", x).Type(), b.Err()); !strings.Contains(got, c.want) {
			t.Errorf("%v: got %s, want %s", c.attrs, got, c.want)
		}
	}
}
