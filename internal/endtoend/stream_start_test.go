package endtoend

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

func TestStreamFindsTheSizesOfItsInitialState(t *testing.T) {
	for name, c := range map[string]struct {
		state, nodes string
		want         []float32 // the state after two frames, or nil for a refusal
	}{
		"a cache":                  {"[2,past]", "next = Concat(state, x) {axis: 1}", []float32{1, 1, 2, 2}},
		"a cache of unknown batch": {"[?,?]", "next = Concat(state, x) {axis: 1}", nil},
		"a batch":                  {"[?,1]", "next = Add(state, x)", []float32{2, 4}},
		"a cache that needs a row": {
			"[2,past]", "last = Gather(state, [-1]) {axis: 1}  sum = Add(last, x)  next = Concat(state, sum) {axis: 1}", nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, err := graph.Parse(ops.Standard(), "graph(x: float32[n,1], state: float32"+c.state+") {"+c.nodes+" return next }")
			if err != nil {
				t.Fatal(err)
			}
			session, err := runtime.NewSession(t.Context(), g, runtime.Options{})
			if err != nil {
				t.Fatal(err)
			}
			stream, _ := qcompile.NewStream(session, qcompile.State{"next": "state"})
			var outputs map[string]*tensor.Tensor
			for i := 0; i < 2 && err == nil; i++ {
				outputs, err = stream.Run(t.Context(), map[string]*tensor.Tensor{"x": tensor.Of([]float32{1, 2}, 2, 1)})
			}
			switch {
			case c.want == nil && !strings.Contains(fmt.Sprint(err), "first frame"):
				t.Errorf("got %v, want a request for the state", err)
			case c.want != nil && (err != nil || !slices.Equal(tensor.Data[float32](outputs["next"]), c.want)):
				t.Errorf("got %v and %v, want %v", outputs["next"], err, c.want)
			}
		})
	}
}
