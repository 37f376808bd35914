package layout

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/x448/float16"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/ops/internal/strided"
	"github.com/qcompile/qcompile/tensor"
)

var scatterElementsOp = &graph.Op{
	Name: "ScatterElements", Inputs: rule.Exactly(3), Outputs: one, Attrs: graph.Attrs{"axis": 0, "reduction": "none"},
	Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		return []graph.Type{in[0].Type}, cmp.Or(checkElements(n, in[0], in[1]), checkUpdates(n, in, in[1].Type))
	},
	Prepare: perShape(func(n *graph.Node, c *graph.Call) (graph.Step, error) {
		return scatter(n, c, byElements(n, c.In[0].Shape(), c.In[1].Shape()))
	}),
}

var scatterNDOp = &graph.Op{
	Name: "ScatterND", Inputs: rule.Exactly(3), Outputs: one, Attrs: graph.Attrs{"reduction": "none"},
	Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		selected, err := tupleSelection(n, in[0], in[1])
		return []graph.Type{in[0].Type}, cmp.Or(err, checkUpdates(n, in, selected))
	},
	Prepare: perShape(func(n *graph.Node, c *graph.Call) (graph.Step, error) {
		return scatter(n, c, byTuples(n, c.In[0].Shape(), c.In[1].Shape()))
	}),
}

func checkUpdates(n *graph.Node, in []graph.Operand, selected graph.Type) error {
	if name := n.Text("reduction"); name != "none" && reduction[int8](name) == nil {
		return fmt.Errorf("reduction %q is not supported", name)
	}
	updates := in[2]
	if !updates.Unranked && !selected.Unranked && !slices.EqualFunc(updates.Dims, selected.Dims, mayEqual) {
		return fmt.Errorf("the updates are %v, want the shape %v", updates.Type, selected.Dims)
	}
	return rule.SameDType(in[0], updates)
}

func mayEqual(a, b graph.Dim) bool {
	_, ok := graph.Unify(a, b)
	return ok
}

func scatter(n *graph.Node, c *graph.Call, a addressing) (graph.Step, error) {
	table, locate, err := a.table(n, c)
	if err != nil {
		return nil, err
	}
	y := c.Out[0]
	var update graph.Step
	if name := n.Text("reduction"); name == "none" {
		update = table.Scatter(c, y.Bytes(), c.In[2].Bytes())
	} else {
		update = reducers[y.DType()](name, y, c.In[2], table.Positions)
	}
	return split.Sequence(locate, strided.Copy(c, strided.Of(y), strided.Of(c.In[0])), update), nil
}

var reducers = map[tensor.DType]func(name string, dst, updates *tensor.Tensor, positions []int64) graph.Step{
	tensor.Int8: reducer(reduction[int8]), tensor.Uint8: reducer(reduction[uint8]),
	tensor.Int16: reducer(reduction[int16]), tensor.Uint16: reducer(reduction[uint16]),
	tensor.Int32: reducer(reduction[int32]), tensor.Uint32: reducer(reduction[uint32]),
	tensor.Int64: reducer(reduction[int64]), tensor.Uint64: reducer(reduction[uint64]),
	tensor.Float32: reducer(reduction[float32]), tensor.Float64: reducer(reduction[float64]),
	tensor.Float16: reducer(halfReduction), tensor.Bool: reducer(boolReduction),
}

func reducer[T tensor.Element](
	lookup func(name string) func(a, b T) T,
) func(string, *tensor.Tensor, *tensor.Tensor, []int64) graph.Step {
	return func(name string, dst, updates *tensor.Tensor, positions []int64) graph.Step {
		combine, to, from := lookup(name), tensor.Data[T](dst), tensor.Data[T](updates)
		run := len(from) / max(len(positions), 1)
		return func() error {
			for i, p := range positions {
				target := to[int(p)*run:][:run]
				for j, v := range from[i*run:][:run] {
					target[j] = combine(target[j], v)
				}
			}
			return nil
		}
	}
}

func reduction[T tensor.Number](name string) func(a, b T) T {
	return map[string]func(a, b T) T{
		"add": func(a, b T) T { return a + b },
		"mul": func(a, b T) T { return a * b },
		"max": func(a, b T) T { return max(a, b) },
		"min": func(a, b T) T { return min(a, b) },
	}[name]
}

func halfReduction(name string) func(a, b float16.Float16) float16.Float16 {
	combine := reduction[float32](name)
	return func(a, b float16.Float16) float16.Float16 {
		return float16.Fromfloat32(combine(a.Float32(), b.Float32()))
	}
}

func boolReduction(name string) func(a, b bool) bool {
	if name == "add" || name == "max" {
		return func(a, b bool) bool { return a || b }
	}
	return func(a, b bool) bool { return a && b }
}
