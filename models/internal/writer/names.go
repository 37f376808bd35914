package writer

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// ownOutputs gives each output of g a value of the same name, since a file knows an output only by that. Each output
// of a nested graph gets a value that the graph computes for it alone, as other runtimes require.
func ownOutputs(g *graph.Graph) error {
	named := map[string]*graph.Value{}
	for _, v := range g.Inputs() {
		if v.Name() != "" && named[v.Name()] != nil {
			return fmt.Errorf("two inputs are named %q", v.Name())
		}
		named[v.Name()] = v
	}
	b, owned := g.Append(), map[*graph.Value]bool{}
	final := map[string]*graph.Value{}
	for i, o := range g.Outputs() {
		switch earlier := named[o.Name]; {
		case o.Name == "" || earlier == nil:
			named[o.Name], final[o.Name] = o.Value, own(b, i, o.Value, owned)
			final[o.Name].SetName(o.Name)
		case earlier != o.Value:
			return fmt.Errorf("output %q has the name of another value among the inputs and outputs", o.Name)
		case final[o.Name] != nil:
			graph.Use{Graph: g, Index: i}.Set(final[o.Name])
		}
	}
	for n := range g.Walk() {
		for _, body := range n.Bodies() {
			inner := body.Append()
			for i, o := range body.Outputs() {
				own(inner, i, o.Value, owned)
			}
			if err := inner.Err(); err != nil {
				return err
			}
		}
	}
	return b.Err()
}

// own makes v, or else a copy of it, a value that b's graph computes for one output alone, and returns that.
func own(b graph.Builder, output int, v *graph.Value, owned map[*graph.Value]bool) *graph.Value {
	if v.Producer() == nil || v.Graph() != b.Graph() || owned[v] {
		v = b.Op("Identity", v)
		graph.Use{Graph: b.Graph(), Index: output}.Set(v)
	}
	owned[v] = true
	return v
}

// maxCompared is the size up to which constants are compared by their elements: enough for a wide layer's zero points.
const maxCompared = 16 << 10

// shareConstants leaves one of each set of equal constants, apart from those that [ownZeroPoints] keeps.
func shareConstants(g *graph.Graph) {
	type identity struct {
		storage        *byte
		kind, elements string
	}
	first := map[identity]*graph.Value{}
	for _, v := range g.Constants() {
		if n := v.Consumer(); n != nil && zeroPointOfWeights(n) == v {
			continue
		}
		id := identity{kind: v.Const().String()}
		if data := v.Const().Bytes(); len(data) > maxCompared {
			id.storage = &data[0]
		} else {
			id.elements = string(data)
		}
		if first[id] == nil {
			first[id] = v
		} else {
			v.ReplaceWith(first[id])
		}
	}
}

// ownZeroPoints gives each set of int8 weights a zero point that no other reads. ONNX Runtime's option
// session.x64quantprecision converts both to uint8, and fails to load a file in which it meets one constant twice.
func ownZeroPoints(g *graph.Graph) {
	for n := range g.Walk() {
		if zero := zeroPointOfWeights(n); zero != nil && len(zero.Uses()) > 1 {
			n.SetInput(zeroPointInput, graph.Constant(n.Input(0).Name()+"_zero_point", zero.Const()))
		}
	}
}

const zeroPointInput = 2

// zeroPointOfWeights returns the constant zero point by which n dequantizes int8 weights, or nil.
func zeroPointOfWeights(n *graph.Node) *graph.Value {
	zero := n.Input(zeroPointInput)
	if !n.Is(quant.DequantizeOp) || n.Input(0).Const() == nil || zero.Const() == nil || zero.Type().DType != tensor.Int8 {
		return nil
	}
	return zero
}

// name makes the names in g unique, keeping those that are given and inventing short ones for values. It returns the
// names of the nodes, leaving out those that have none of their own.
func name(g *graph.Graph) map[*graph.Node]string {
	values, holders := slices.Concat(g.Inputs(), g.Constants()), map[string]*graph.Node{}
	for n := range g.Walk() {
		values = append(values, n.Outputs()...)
		for _, body := range n.Bodies() {
			values = append(values, body.Inputs()...)
		}
		// A rewrite gives one name to all the nodes that it makes. It belongs to the layer, not to a conversion.
		if holder := holders[n.Name()]; holder == nil || converts(holder) && !converts(n) {
			holders[n.Name()] = n
		}
	}
	nameValues(values)
	g.UniqueNames()
	names := make(map[*graph.Node]string, len(holders))
	for name, n := range holders {
		names[n] = name
	}
	return names
}

func converts(n *graph.Node) bool {
	return n.Is("QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear", "Cast")
}

func nameValues(values []*graph.Value) {
	taken := map[string]bool{"": true}
	for _, v := range values {
		taken[v.Name()] = true
	}
	count := 0
	for _, v := range values {
		if v.Name() != "" {
			continue
		}
		for taken[v.Name()] {
			v.SetName("t" + strconv.Itoa(count))
			count++
		}
	}
}
