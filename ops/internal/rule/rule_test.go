package rule

import (
	"slices"
	"testing"

	"github.com/qcompile/qcompile/graph"
)

var n, m, open, one, three = graph.Symbol("n"), graph.Symbol("m"), graph.Dim{}, graph.Fixed(1), graph.Fixed(3)

func TestPairsOfDims(t *testing.T) {
	for _, c := range []struct{ a, b, broadcast, product graph.Dim }{
		{n, n, n, open}, {n, m, open, open}, {n, one, n, n}, {n, three, three, open}, {n, open, open, open},
		{open, one, open, open}, {three, three, three, graph.Fixed(9)},
		{one, graph.Fixed(0), graph.Fixed(0), graph.Fixed(0)},
	} {
		for _, pair := range [][]graph.Dim{{c.a, c.b}, {c.b, c.a}} {
			got, err := Broadcast(graph.Type{Dims: pair[:1]}, graph.Type{Dims: []graph.Dim{m, pair[1]}})
			if err != nil || !slices.Equal(got.Dims, []graph.Dim{m, c.broadcast}) || graph.Product(pair...) != c.product {
				t.Errorf("%v broadcast to %v and multiply to %v: %v", pair, got.Dims, graph.Product(pair...), err)
			}
		}
	}
	if _, err := Broadcast(graph.Type{Dims: graph.Dims(2)}, graph.Type{Dims: graph.Dims(3)}); err == nil {
		t.Error("2 and 3 broadcast")
	}
}

func TestUnify(t *testing.T) {
	for _, c := range [][3]graph.Dim{{open, n, n}, {n, open, n}, {n, three, three}, {three, n, three}} {
		if got, ok := graph.Unify(c[0], c[1]); !ok || got != c[2] {
			t.Errorf("%v unify to %v", c[:2], got)
		}
	}
	if _, ok := graph.Unify(one, three); ok {
		t.Error("1 and 3 unify")
	}
}

func TestAxes(t *testing.T) {
	if got, err := graph.Axes([]int{-1, 0}, 3); err != nil || !slices.Equal(got, []int{2, 0}) {
		t.Errorf("got %v, %v", got, err)
	}
	for rank, axes := range [][]int{{0}, {-2}, {1, -1}} {
		if _, err := graph.Axes(axes, rank); err == nil {
			t.Errorf("%v is accepted at rank %d", axes, rank)
		}
	}
}
