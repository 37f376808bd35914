package graph

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/qcompile/qcompile/tensor"
)

// A Builder adds nodes at one place in a graph, checking each and inferring its types.
//
// The first failure is kept for [Builder.Err], and later calls return placeholders, so a chain of calls needs one
// check at its end. Builders that derive from one another share that error.
type Builder struct {
	before *Node
	name   string
	attrs  Attrs
	nested bool
	err    *error
}

// Append returns a builder that adds nodes at the end of g.
func (g *Graph) Append() Builder { return Before(&g.ring) }

// Before returns a builder that adds nodes just before n, and gives them n's name.
func Before(n *Node) Builder {
	return Builder{before: n, name: n.name, nested: n.graph.owner != nil, err: new(error)}
}

// After returns a builder that adds nodes just after v is defined, and gives them the name of v's producer. v must
// not be a constant.
func After(v *Value) Builder {
	if v.producer == nil {
		return Before(v.graph.ring.next).Named("")
	}
	return Before(v.producer.next).Named(v.producer.name)
}

// Nest returns a builder at the end of a new graph, which is to be a body of a node that b builds.
func (b Builder) Nest() Builder {
	return Builder{before: &New(b.Graph().ops).ring, name: b.name, nested: true, err: b.err}
}

// Graph returns the graph that b adds to.
func (b Builder) Graph() *Graph { return b.before.graph }

// Err returns the first failure.
func (b Builder) Err() error { return *b.err }

// Named returns a builder that gives its nodes a name.
func (b Builder) Named(name string) Builder {
	b.name = name
	return b
}

// With returns a builder that gives its nodes attributes.
func (b Builder) With(attrs Attrs) Builder {
	b.attrs = attrs
	return b
}

// Const returns an unnamed constant.
func (b Builder) Const(t *tensor.Tensor) *Value { return Constant("", t) }

// Float returns a constant float32 scalar.
func (b Builder) Float(v float32) *Value { return b.Const(tensor.Scalar(v)) }

// Ints returns a constant int64 vector.
func (b Builder) Ints(ints ...int) *Value {
	data := make([]int64, len(ints))
	for i, v := range ints {
		data[i] = int64(v)
	}
	return b.Const(tensor.Of(data))
}

// Op adds a node with one output, and returns that.
func (b Builder) Op(op string, inputs ...*Value) *Value { return b.Node(op, 1, inputs...).outputs[0] }

// Node adds a node with the given number of outputs. A nil input is an omitted one.
func (b Builder) Node(op string, outputs int, inputs ...*Value) *Node {
	for len(inputs) > 0 && inputs[len(inputs)-1] == nil {
		inputs = inputs[:len(inputs)-1]
	}
	known := b.Graph().ops.Lookup(op)
	if known == nil {
		known = &Op{Name: op}
	}
	n := b.place(known, b.attrs, outputs, inputs)
	if *b.err == nil {
		*b.err = n.check()
	}
	if *b.err == nil {
		*b.err = n.retype(b.nested)
	}
	if *b.err != nil {
		n.Remove()
	}
	return n
}

// Like adds a node that has n's name, operator, attributes and number of outputs, and the given inputs.
func (b Builder) Like(n *Node, inputs ...*Value) *Node {
	return b.Named(n.name).With(n.attrs).Node(n.op.Name, len(n.outputs), inputs...)
}

// Transpose returns x with its axes in the given order: x itself, if that is the order that they have.
func (b Builder) Transpose(x *Value, perm ...int) *Value {
	if len(perm) == 0 || perm[0] == 0 && slices.IsSorted(perm) {
		return x
	}
	return b.With(Attrs{"perm": perm}).Op("Transpose", x)
}

// place links a node in, unchecked.
func (b Builder) place(op *Op, attrs Attrs, outputs int, inputs []*Value) *Node {
	n := &Node{name: b.name, op: op, attrs: maps.Clone(attrs), graph: b.Graph(), inputs: make([]edge, len(inputs))}
	for i, v := range inputs {
		n.SetInput(i, v)
	}
	for range outputs {
		n.outputs = append(n.outputs, &Value{graph: n.graph, producer: n})
	}
	for _, name := range slices.Sorted(maps.Keys(attrs)) {
		if body, ok := attrs[name].(*Graph); ok && body != nil {
			if body.owner != nil { // taken from another node, which may yet be removed
				body = copier{}.graph(body)
			}
			body.owner, n.attrs[name] = n, body
			n.bodies = append(n.bodies, body)
		}
	}
	n.linkBefore(b.before)
	return n
}

// check holds n to its operator's schema.
func (n *Node) check() error {
	if n.op.Infer == nil && n.graph.ops.Lookup(n.op.Name) == nil {
		return &NodeError{n, errors.New("unknown operator")}
	}
	for _, err := range []error{
		n.op.check(), n.op.Inputs.check("inputs", len(n.inputs)), n.op.Outputs.check("outputs", len(n.outputs)),
		n.op.checkAttrs(n.attrs),
	} {
		if err != nil {
			return &NodeError{n, err}
		}
	}
	for i := range n.op.Inputs.Min {
		if n.inputs[i].value == nil {
			return &NodeError{n, fmt.Errorf("input %d is required", i)}
		}
	}
	return nil
}
