package control

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

// A Loop's inputs are a trip count, a condition and the carried values. Its body takes the iteration's number, the
// condition and the carried values, and returns the condition, the carried values and the items of scan outputs.
var loopOp = &graph.Op{
	Name:     "Loop",
	Inputs:   rule.Between(0, graph.Many),
	Outputs:  rule.Between(1, graph.Many),
	Attrs:    graph.Attrs{"body": (*graph.Graph)(nil)},
	Required: []string{"body"},
	Enter:    enterLoop,
	Infer:    inferLoop,
	Prepare: func(n *graph.Node) (graph.Kernel, error) {
		return func(c *graph.Call) (graph.Step, error) { return newLoop(n.Body("body"), c).run, nil }, nil
	},
}

func loopOperands(in []graph.Operand) (trips, condition graph.Operand, carried []graph.Operand) {
	in = slices.Concat(in, make([]graph.Operand, max(0, 2-len(in))))
	return in[0], in[1], in[2:]
}

// enterLoop trusts the ranks that the body declares but not its sizes, which exporters take from the first iteration.
func enterLoop(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	_, _, carried := loopOperands(in)
	types, inputs := make([]graph.Type, 2+len(carried)), n.Body("body").Inputs()
	for i := range min(len(types), len(inputs)) {
		switch declared := inputs[i].Type(); {
		case i < 2:
			dims := slices.Repeat(graph.Dims(1), len(declared.Dims))
			types[i] = graph.Type{DType: []tensor.DType{tensor.Int64, tensor.Bool}[i], Dims: dims}
		case !carried[i-2].Present():
			return nil, fmt.Errorf("input %d is required", i)
		case declared.Unranked || !carried[i-2].Unranked && carried[i-2].Rank() != declared.Rank():
			types[i] = graph.Type{DType: carried[i-2].DType, Unranked: true}
		default:
			types[i] = graph.Type{DType: carried[i-2].DType, Dims: make([]graph.Dim, declared.Rank())}
		}
	}
	return types, nil
}

func inferLoop(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	trips, condition, carried := loopOperands(in)
	results := resultTypes(n.Body("body"))
	if len(results) < 1+len(carried) {
		return nil, fmt.Errorf("its body has %d outputs, want at least %d", len(results), 1+len(carried))
	}
	err := errors.Join(
		single("the trip count", trips.Type, tensor.Int64),
		single("the condition", condition.Type, tensor.Bool),
		single("the body's condition", results[0], tensor.Bool),
	)
	types := results[1:]
	for i, t := range types {
		var mismatch error
		if i < len(carried) {
			types[i], mismatch = either(carried[i].Type, t)
		} else {
			types[i], mismatch = stacked(t, 0, graph.Dim{})
		}
		err = errors.Join(err, mismatch)
	}
	return types, err
}

type loop struct {
	*graph.Call
	body             *graph.Graph
	trips, condition *tensor.Tensor
	initial          []*tensor.Tensor
	arguments        carry
	stacks           []stack
}

func newLoop(body *graph.Graph, c *graph.Call) *loop {
	in := slices.Concat(c.In, make([]*tensor.Tensor, max(0, 2-len(c.In))))
	l := &loop{Call: c, body: body, trips: in[0], condition: in[1], initial: in[2:], arguments: make(carry, len(in))}
	for i, v := range body.Inputs()[:2] {
		shape, _ := v.Type().Shape()
		l.arguments[i] = tensor.New(v.Type().DType, shape...)
	}
	for _, t := range resultTypes(body)[1+len(l.initial):] {
		l.stacks = append(l.stacks, stack{item: t, slot: len(l.stacks)})
	}
	return l
}

func (l *loop) run() error {
	trips, carried := int64(math.MaxInt64), l.arguments[2:]
	if l.trips != nil {
		trips = tensor.Data[int64](l.trips)[0]
	}
	iteration, going := &tensor.Data[int64](l.arguments[0])[0], &tensor.Data[bool](l.arguments[1])[0]
	*going = l.condition == nil || l.condition.Bytes()[0] != 0
	carried.set(l.initial)
	for i := range l.stacks {
		l.stacks[i].reset()
	}
	// With a trip count and no condition, this is a for loop, and what the body says of the condition is ignored.
	for *iteration = 0; *iteration < trips && (*going || l.condition == nil && l.trips != nil); *iteration++ {
		if most := l.Limits().LoopTrips; *iteration >= most {
			return fmt.Errorf("the loop is %w of %d iterations", graph.ErrLimit, most)
		}
		var err error
		if *going, err = l.iterate(); err != nil {
			return err
		}
	}
	err := emit(l.Call, carried)
	for i := 0; i < len(l.stacks) && err == nil; i++ {
		err = l.stacks[i].emit(l.Call, len(carried)+i)
	}
	return err
}

func (l *loop) iterate() (going bool, err error) {
	if err := l.arguments.admit(l.body.Inputs()); err != nil {
		return false, err
	}
	results, err := l.Run(l.body, l.arguments)
	if err != nil {
		return false, err
	}
	if results[0].Len() != 1 {
		return false, fmt.Errorf("the body's condition is %v, want one bool", results[0])
	}
	items := results[1+len(l.initial):]
	l.arguments[2:].set(results[1 : 1+len(l.initial)])
	for i := 0; i < len(items) && err == nil; i++ {
		err = l.stacks[i].push(l.Host, items[i])
	}
	return results[0].Bytes()[0] != 0, err
}
