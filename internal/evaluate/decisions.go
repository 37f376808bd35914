package evaluate

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/quant"
)

// A decision is a node whose result jumps when its input moves a little, such as an ArgMax. One near tie that falls the
// other way changes all that follows, shapes included, and says little of the error that caused it. So the other model
// is given the source's result, and is judged by what it would have decided on.
type decision struct {
	name     string // of its first result, by which it is found in other graphs
	op, node string
	operands []operand
	nested   bool     // in the body of an If or a Loop: see [tape]
	outputs  []string // that depend on it
}

// An operand is a float value that a decision reads, and that quantization can change.
type operand struct {
	output       // its name is one that begins with readPrefix
	index    int // among the node's inputs; or -1 if its bodies read the value, which then has the name captured
	captured string
}

// The names of the inputs and outputs that are added to graphs begin with these.
const (
	decidedPrefix = "qcompile.decided/"
	readPrefix    = "qcompile.read/"
)

func (d decision) result(i int) string { return fmt.Sprintf("%s%s/%d", decidedPrefix, d.name, i) }

// Decisions returns the number of nodes whose results are replayed.
func (j *Judge) Decisions() int { return len(j.decisions) }

// exposeDecisions finds the decisions that source and other share, and has source show what each reads and gives. Those
// before an output that has the user's own metric are left out, since that metric is for the real result.
func (j *Judge) exposeDecisions(source, other *graph.Graph) error {
	inexact, nodes, counterparts := inexactValues(source), producers(source), producers(other)
	ownMetric := func(output string) bool { return j.Metrics[output].New != nil }
	needed, free := ancestors(source, j.matters), ancestors(source, ownMetric)
	for _, outer := range slices.Collect(source.Nodes()) {
		if !needed[outer] || free[outer] {
			continue
		}
		for _, n := range decidersIn(outer) {
			name := n.Output(0).Name()
			if nodes[name] != n || !alike(n, counterparts[name]) {
				continue
			}
			d := newDecision(n, inexact)
			if len(d.operands) == 0 {
				continue
			}
			d.outputs = j.outputsAfter(outer)
			if err := j.expose(d, n); err != nil {
				return err
			}
			j.decisions = append(j.decisions, d)
		}
	}
	return nil
}

// outputsAfter returns the source's own outputs that depend on one of its nodes.
func (j *Judge) outputsAfter(n *graph.Node) (names []string) {
	after := descendants(n.Graph(), n.Outputs())
	after[n] = true
	for _, o := range n.Graph().Outputs()[:len(j.outputs)] {
		if after[o.Value.Producer()] {
			names = append(names, o.Name)
		}
	}
	return names
}

// afterDecision reports whether an output depends on a decision that is replayed.
func (j *Judge) afterDecision(output string) bool {
	return slices.ContainsFunc(j.decisions, func(d decision) bool { return slices.Contains(d.outputs, output) })
}

// decidersIn returns n if it is a decision, and otherwise the nodes of its bodies that are.
func decidersIn(n *graph.Node) (found []*graph.Node) {
	if decides(n) {
		return []*graph.Node{n}
	}
	for _, body := range n.Bodies() {
		for inner := range body.Walk() {
			if len(inner.Bodies()) == 0 && decides(inner) {
				found = append(found, inner)
			}
		}
	}
	return found
}

func newDecision(n *graph.Node, inexact map[*graph.Value]bool) decision {
	name := n.Output(0).Name()
	d := decision{name: name, op: n.Op().Name, node: cmp.Or(n.Name(), name), nested: n.Graph().Owner() != nil}
	for i, v := range slices.Concat(n.Inputs(), n.Captures()) {
		if !inexact[v] || !v.Type().DType.IsFloat() {
			continue
		}
		o := operand{output: output{name: fmt.Sprintf("%s%s/%d", readPrefix, name, i)}, index: i}
		if !d.nested {
			o.output = describe(graph.Output{Name: o.name, Value: v})
		}
		if i >= len(n.Inputs()) {
			o.index, o.captured = -1, v.Name()
		}
		d.operands = append(d.operands, o)
	}
	return d
}

// expose has the source show what n, the node of d, reads and gives.
func (j *Judge) expose(d decision, n *graph.Node) error {
	if d.nested {
		return j.tape.tapDecision(d, n)
	}
	for _, o := range d.operands {
		n.Graph().AddOutput(graph.Output{Name: o.name, Value: o.of(n)})
	}
	for i, v := range n.Outputs() {
		n.Graph().AddOutput(graph.Output{Name: d.result(i), Value: v})
	}
	return nil
}

// Cut makes g, a canonical form of the model, take the result of each decision from the source's run, and show what the
// decision would have read.
func (j *Judge) Cut(g *graph.Graph) error {
	if len(j.decisions) == 0 {
		return nil
	}
	nodes := producers(g)
	for _, d := range j.decisions {
		var err error
		switch n := nodes[d.name]; {
		case !n.Is(d.op):
		case d.nested:
			err = j.tape.tapDecision(d, n)
		case n.Graph() == g:
			err = d.cut(n)
		}
		if err != nil {
			return err
		}
	}
	g.Prune()
	return g.Infer()
}

func (d decision) cut(n *graph.Node) error {
	g, b := n.Graph(), graph.Before(n)
	for _, o := range d.operands {
		if v := o.of(n); v != nil {
			g.AddOutput(graph.Output{Name: o.name, Value: v})
		}
	}
	if n.Is("TopK") {
		indices := g.AddInput(d.result(1), n.Output(1).Type())
		n.Output(0).ReplaceWith(valuesAt(b, n, indices))
		n.Output(1).ReplaceWith(indices)
		return b.Err()
	}
	for i, v := range n.Outputs() {
		v.ReplaceWith(g.AddInput(d.result(i), v.Type()))
	}
	return nil
}

// valuesAt returns the values that a TopK node gives with those indices. Only the latter are decided.
func valuesAt(b graph.Builder, topK *graph.Node, indices *graph.Value) *graph.Value {
	return b.With(graph.Attrs{"axis": topK.Int("axis")}).Op("GatherElements", topK.Input(0), indices)
}

// of returns the operand of n, or nil if n lacks it.
func (o operand) of(n *graph.Node) *graph.Value {
	if o.index >= 0 {
		return n.Input(o.index)
	}
	for _, v := range n.Captures() {
		if v.Name() == o.captured {
			return v
		}
	}
	return nil
}

// decides reports whether n's result is a step function of a float input. A node with bodies is one decision if they
// have any, and no layer.
func decides(n *graph.Node) bool {
	if len(n.Bodies()) > 0 {
		return anyInside(n, decides) && !anyInside(n, hasWeights)
	}
	isFloat := func(v *graph.Value) bool { return v != nil && v.Type().DType.IsFloat() }
	switch {
	case n.Op().ShapeOnly || quant.Quantizes(n) || !slices.ContainsFunc(n.Inputs(), isFloat) || joinsPieces(n):
		return false
	case n.Is("Round", "Floor", "Ceil", "Sign", "Hardmax", "TopK"):
		return true
	}
	return !isFloat(n.Output(0)) && !n.Is("DynamicQuantizeLinear")
}

func anyInside(n *graph.Node, found func(*graph.Node) bool) bool {
	return slices.ContainsFunc(n.Bodies(), func(body *graph.Graph) bool {
		return slices.ContainsFunc(slices.Collect(body.Walk()), found)
	})
}

// alike reports whether other, which may be nil, decides as n does. If it doesn't, a replay would hide the difference.
func alike(n, other *graph.Node) bool {
	if !other.Is(n.Op().Name) || len(n.Outputs()) != len(other.Outputs()) {
		return false
	}
	for i, v := range n.Inputs() {
		if a, b := v.Const(), other.Input(i).Const(); a != nil && b != nil && !a.Equal(b) {
			return false
		}
	}
	settings := func(n *graph.Node) graph.Attrs {
		attrs := graph.Attrs{}
		maps.Copy(attrs, n.Op().Attrs)
		maps.Copy(attrs, n.Attrs())
		return attrs
	}
	return len(n.Bodies()) > 0 || reflect.DeepEqual(settings(n), settings(other))
}
