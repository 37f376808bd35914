package opstest

import (
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// A Workload is one node, written as in a [Case], that is run with its operands fed.
type Workload struct{ Name, Node string }

func (w Workload) build(t testing.TB) (*graph.Graph, []*tensor.Tensor) {
	t.Helper()
	g, err := oneNode(w.Node, 1)
	if err != nil {
		t.Fatal(err)
	}
	return g, feed(g.Outputs()[0].Value.Producer())
}

// BenchAll runs [Bench] on each workload. The times include copying the input and the result.
func BenchAll(b *testing.B, workloads []Workload) {
	for _, w := range workloads {
		b.Run(w.Name, func(b *testing.B) {
			g, inputs := w.build(b)
			Bench(b, g, inputs...)
		})
	}
}

// CheckAllocations checks that runs after the first allocate nothing.
func CheckAllocations(t *testing.T, workloads []Workload) {
	t.Helper()
	for _, w := range workloads {
		g, inputs := w.build(t)
		call, _, err := open(g, inputs, 1)
		allocations := testing.AllocsPerRun(10, func() {
			if err == nil {
				err = call()
			}
		})
		if err != nil || allocations > 0 {
			t.Errorf("%s: %v allocations, error %v", w.Name, allocations, err)
		}
	}
}
