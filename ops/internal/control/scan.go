package control

import (
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

// A Scan's inputs are states, then sequences. Its body takes the states and an item of each sequence, and returns the
// states and the items of scan outputs.
var scanOp = &graph.Op{
	Name:    "Scan",
	Inputs:  rule.Between(1, graph.Many),
	Outputs: rule.Between(1, graph.Many),
	Attrs: graph.Attrs{
		"body": (*graph.Graph)(nil), "num_scan_inputs": 0,
		"scan_input_axes": []int(nil), "scan_input_directions": []int(nil),
		"scan_output_axes": []int(nil), "scan_output_directions": []int(nil),
	},
	Required: []string{"body", "num_scan_inputs"},
	Enter: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		types, _, err := scanArguments(n, in)
		return types, err
	},
	Infer: inferScan,
	Prepare: func(n *graph.Node) (graph.Kernel, error) {
		return func(c *graph.Call) (graph.Step, error) { return newScan(n, c).run, nil }, nil
	},
}

// setting returns entry i of a list attribute whose entries default to 0.
func setting(n *graph.Node, name string, i int) int {
	if list := n.Ints(name); i < len(list) {
		return list[i]
	}
	return 0
}

// scanArguments returns the types of the body's inputs, and the number of iterations.
func scanArguments(n *graph.Node, in []graph.Operand) (types []graph.Type, length graph.Dim, err error) {
	states := len(in) - n.Int("num_scan_inputs")
	if states < 0 || states >= len(in) {
		return nil, length, fmt.Errorf("num_scan_inputs is %d, with %d inputs", n.Int("num_scan_inputs"), len(in))
	}
	for i, o := range in {
		if !o.Present() {
			return nil, length, fmt.Errorf("input %d is required", i)
		}
		if i >= states && !o.Unranked {
			axis, err := graph.Axis(setting(n, "scan_input_axes", i-states), o.Rank())
			if err != nil {
				return nil, length, err
			}
			var ok bool
			if length, ok = graph.Unify(length, o.Dims[axis]); !ok {
				return nil, length, fmt.Errorf("input %d is %v, whose length differs from an earlier one's", i, o.Type)
			}
			o.Dims = slices.Delete(slices.Clone(o.Dims), axis, axis+1)
		}
		types = append(types, o.Type)
	}
	return types, length, nil
}

func inferScan(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	_, length, err := scanArguments(n, in)
	if err != nil {
		return nil, err
	}
	states, types := len(in)-n.Int("num_scan_inputs"), resultTypes(n.Body("body"))
	if len(types) < states {
		return nil, fmt.Errorf("its body has %d outputs, want at least %d", len(types), states)
	}
	for i := 0; i < len(types) && err == nil; i++ {
		if i < states {
			_, err = either(in[i].Type, types[i])
			types[i] = in[i].Type
		} else {
			types[i], err = stacked(types[i], setting(n, "scan_output_axes", i-states), length)
		}
	}
	return types, err
}

type scan struct {
	*graph.Call
	body           *graph.Graph
	states, length int
	arguments      carry
	axes           []int
	reversed       []bool
	stacks         []stack
}

func newScan(n *graph.Node, c *graph.Call) *scan {
	s := &scan{Call: c, body: n.Body("body"), states: len(c.In) - n.Int("num_scan_inputs")}
	s.arguments = make(carry, s.states)
	for i, sequence := range c.In[s.states:] {
		axis, _ := graph.Axis(setting(n, "scan_input_axes", i), sequence.Rank())
		s.axes, s.length = append(s.axes, axis), sequence.Shape()[axis]
		s.reversed = append(s.reversed, setting(n, "scan_input_directions", i) != 0)
		item := slices.Delete(slices.Clone(sequence.Shape()), axis, axis+1)
		s.arguments = append(s.arguments, tensor.New(sequence.DType(), item...))
	}
	for i, t := range resultTypes(s.body)[s.states:] {
		reversed := setting(n, "scan_output_directions", i) != 0
		item := s.resolve(t)
		axis := setting(n, "scan_output_axes", i)
		s.stacks = append(s.stacks, stack{item: item, slot: i, axis: axis, reversed: reversed})
	}
	return s
}

// resolve gives t the sizes that the body's arguments give its symbols, since with no iteration nothing else will.
func (s *scan) resolve(t graph.Type) graph.Type {
	t.Dims = slices.Clone(t.Dims)
	for i, argument := range slices.Concat(s.In[:s.states], s.arguments[s.states:]) {
		for axis, d := range t.Dims {
			at := slices.Index(s.body.Inputs()[i].Type().Dims, d)
			if at >= 0 && at < argument.Rank() && d.Symbol() != "" {
				t.Dims[axis] = graph.Fixed(argument.Shape()[at])
			}
		}
	}
	return t
}

func (s *scan) run() (err error) {
	if most := s.Limits().LoopTrips; int64(s.length) > most {
		return fmt.Errorf("the scan is %w of %d iterations", graph.ErrLimit, most)
	}
	s.arguments.set(s.In[:s.states])
	for i := range s.stacks {
		s.stacks[i].reset()
	}
	for i := 0; i < s.length && err == nil; i++ {
		err = s.iterate(i)
	}
	if err == nil {
		err = emit(s.Call, s.arguments[:s.states])
	}
	for i := 0; i < len(s.stacks) && err == nil; i++ {
		err = s.stacks[i].emit(s.Call, s.states+i)
	}
	return err
}

func (s *scan) iterate(iteration int) error {
	for i, sequence := range s.In[s.states:] {
		item := s.arguments[s.states+i].Bytes()
		for run := range slice(sequence, s.axes[i], iteration, s.reversed[i]) {
			item = item[copy(item, run):]
		}
	}
	results, err := s.Run(s.body, s.arguments)
	if err != nil {
		return err
	}
	for i, t := range results[:s.states] {
		if !slices.Equal(t.Shape(), s.In[i].Shape()) {
			return fmt.Errorf("state %d changed from %v to %v", i, s.In[i], t)
		}
	}
	s.arguments.set(results[:s.states])
	for i := 0; i < len(s.stacks) && err == nil; i++ {
		err = s.stacks[i].push(s.Host, results[s.states+i])
	}
	return err
}
