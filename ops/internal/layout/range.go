package layout

import (
	"cmp"
	"fmt"
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

var rangeOp = &graph.Op{
	Name: "Range", Inputs: rule.Exactly(3), Outputs: one, Static: []int{0, 1, 2}, Infer: inferRange,
	Attrs: graph.Attrs{"stash_type": 1}, // 16-bit floats are always counted in float32
	Prepare: perShape(func(_ *graph.Node, c *graph.Call) (graph.Step, error) {
		return counters[c.In[0].DType()](c), nil
	}),
}

var counters = map[tensor.DType]func(*graph.Call) graph.Step{
	tensor.Int16: countUp[int16], tensor.Int32: countUp[int32], tensor.Int64: countUp[int64],
	tensor.Float32: countUp[float32], tensor.Float64: countUp[float64],
}

func countUp[T tensor.Number](c *graph.Call) graph.Step {
	dst, start, delta := tensor.Data[T](c.Out[0]), tensor.Data[T](c.In[0])[0], tensor.Data[T](c.In[2])[0]
	return func() error {
		for i := range dst {
			dst[i] = start + T(T(i)*delta)
		}
		return nil
	}
}

func inferRange(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	d := in[0].DType
	if counters[d] == nil && !d.IsHalf() {
		return nil, fmt.Errorf("%v is not supported", d)
	}
	if err := cmp.Or(rule.SameDType(in...), single("a bound", in...)); err != nil {
		return nil, err
	}
	start, limit, delta := in[0].Known(), in[1].Known(), in[2].Known()
	if start == nil || delta == nil {
		return ofRank(d, 1)
	}
	if limit == nil {
		if elems, ok := in[1].Elems(); ok && number(start) == 0 && number(delta) == 1 {
			return rule.One(d, elems)
		}
		return ofRank(d, 1)
	}
	span := number(limit) - number(start)
	if !d.IsFloat() && math.Abs(span) < 1<<62 {
		span = float64(limit.Ints()[0] - start.Ints()[0]) // exact, even between large bounds
	}
	count := math.Ceil(span / number(delta))
	if number(delta) == 0 || !(count < math.MaxInt) {
		return nil, fmt.Errorf("can't count from %v to %v by %v", number(start), number(limit), number(delta))
	}
	return rule.One(d, graph.Dims(int(max(count, 0))))
}

// number returns a tensor's first element.
func number(t *tensor.Tensor) float64 { return tensor.Data[float64](t.Cast(tensor.Float64))[0] }
