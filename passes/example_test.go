package passes_test

import (
	"context"
	"fmt"
	"log"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/passes"
)

func ExampleRewrite() {
	subtract := passes.Rewrite("subtract", "Subtract in place of adding a negation.", passes.Rule{
		Name:  "add-neg",
		Match: "Add(a, Neg(b))",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			return m.Op("Sub", m.Value("a"), m.Value("b")), nil
		},
	})
	g, err := graph.Parse(ops.Standard(), `graph(u: float32[2], v: float32[2]) {
		minus = Neg(u)
		y = Add(minus, v)
		return y
	}`)
	if err == nil {
		err = passes.Pipeline{subtract}.Run(context.Background(), g, nil)
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(g)
	// Output:
	// graph(u: float32[2], v: float32[2]) {
	//   y = Sub(v, u) : float32[2]
	//   return y
	// }
}
