package reader

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models/internal/onnxpb"
	"github.com/qcompile/qcompile/models/internal/opset"
	"github.com/qcompile/qcompile/models/internal/sequence"
)

// Unsupported maps each feature that a model uses and the reader lacks to the places that use it.
type Unsupported map[string][]string

func (u Unsupported) Error() string { return fmt.Sprint("unsupported: ", map[string][]string(u)) }

func (u Unsupported) add(feature, kind, name string) {
	u[feature] = append(u[feature], fmt.Sprintf("%s %q", kind, name))
}

// nodeBytes is about the least memory that a node takes in the IR.
const nodeBytes = 512

// A survey looks over a model before anything is built, to find all that is unsupported at once, and to refuse
// functions that would never finish inlining.
type survey struct {
	*reader
	unsupported Unsupported
	extents     map[*onnxpb.Function]*extent // nil for a function that is being surveyed
	written     float64                      // the bytes of the nodes seen, each counted once
	err         error
}

// An extent is the size of a list of nodes once its calls are inlined.
type extent struct {
	bytes float64 // which can't overflow
	depth int
}

func (e *extent) include(inner extent) {
	e.bytes, e.depth = e.bytes+inner.bytes, max(e.depth, 1+inner.depth)
}

func (r *reader) survey(m *onnxpb.Model, version int) error {
	s := survey{reader: r, unsupported: Unsupported{}, extents: map[*onnxpb.Function]*extent{}}
	whole := s.graph(m.Graph, version, 0)
	switch {
	case s.err != nil:
		return s.err
	case whole.depth > r.limits.Nesting:
		return s.tooDeep()
	case whole.bytes-s.written > float64(r.limits.FoldBytes):
		return fmt.Errorf("inlining its functions would add %.3g bytes, and %d are allowed: %w",
			whole.bytes-s.written, r.limits.FoldBytes, graph.ErrLimit)
	case len(s.unsupported) > 0:
		return s.unsupported
	}
	return nil
}

func (s *survey) tooDeep() error {
	return fmt.Errorf("graphs and function calls nest more than %d deep: %w", s.limits.Nesting, graph.ErrLimit)
}

func (s *survey) graph(g *onnxpb.Graph, version, depth int) extent {
	for _, p := range g.GetInputs() {
		s.port("input", p, depth > 0)
	}
	for _, p := range g.GetOutputs() {
		s.port("output", p, depth > 0)
	}
	for _, t := range g.GetInitializers() {
		s.dtype(int64(t.GetDtype()), "initializer", t.GetName())
	}
	for _, t := range g.GetSparseInitializers() {
		s.unsupported.add("sparse tensors", "initializer", t.GetValues().GetName())
	}
	return s.nodes(g.GetNodes(), version, depth)
}

// port looks at an input or an output. Only those of nested graphs may be sequences and optionals.
func (s *survey) port(kind string, p *onnxpb.Port, nested bool) {
	t := p.Type
	if nested {
		t, _ = unwrap(t)
	}
	if t != nil && (t.Sequence != nil || t.Map != nil || t.Optional != nil || t.SparseTensor != nil) {
		s.unsupported.add("values that are not dense tensors", kind, p.GetName())
	}
	s.dtype(int64(t.GetTensor().GetDtype()), kind, p.GetName())
}

func (s *survey) dtype(code int64, kind, name string) {
	if _, err := dtypeOf(code); err != nil && code != 0 {
		s.unsupported.add("element type "+dtypeName(code), kind, name)
	}
}

func (s *survey) nodes(nodes []*onnxpb.Node, version, depth int) (e extent) {
	if depth > s.limits.Nesting {
		s.err = cmp.Or(s.err, s.tooDeep())
		return e
	}
	for _, n := range nodes {
		if len(s.functions) > 0 {
			size := float64(nodeBytes + proto.Size(n))
			e.bytes, s.written = e.bytes+size, s.written+size
		}
		if f := s.function(n); f != nil {
			e.include(s.call(f, version, depth+1))
		} else {
			s.operator(n, version)
		}
		for _, a := range n.Attributes {
			s.attribute(n, a)
			if a.GetKind() == onnxpb.Attribute_GRAPH {
				e.include(s.graph(a.Graph, version, depth+1))
			}
		}
	}
	return e
}

func (s *survey) call(f *onnxpb.Function, version, depth int) extent {
	e, seen := s.extents[f]
	switch {
	case !seen:
		s.extents[f] = nil
		e = new(s.nodes(f.Nodes, cmp.Or(onnxpb.Version(f.Imports, ""), version), depth))
		e.bytes += float64(proto.Size(f)) // its inputs, outputs and defaults are bound at each call
		s.written += float64(proto.Size(f))
		s.extents[f] = e
	case e == nil:
		s.err = cmp.Or(s.err, fmt.Errorf("function %q calls itself", f.GetName()))
		return extent{}
	}
	return *e
}

func (s *survey) operator(n *onnxpb.Node, version int) {
	if onnxpb.IsStandard(n.GetDomain()) && (version < opset.OldestRead || version > opset.NewestRead) {
		s.err = cmp.Or(s.err, badVersion(version))
	}
	if operator(n) == "Constant" {
		return
	}
	name, retired := opset.Successor(operator(n), version)
	declared, known := s.attributesOf(name)
	if !known {
		s.unsupported.add(fmt.Sprintf("operator %q", operator(n)), "node", label(n))
		return
	}
	for _, a := range n.Attributes {
		if _, ok := declared[a.GetName()]; !ok && !slices.Contains(retired, a.GetName()) && !private(a) {
			s.unsupported.add(fmt.Sprintf("attribute %q of %s", a.GetName(), operator(n)), "node", label(n))
		}
	}
}

// attributesOf returns those that the named operator takes, if it can be read.
func (r *reader) attributesOf(name string) (graph.Attrs, bool) {
	if op := r.ops.Lookup(name); op != nil {
		return op.Attrs, true
	}
	if name == sequenceMap {
		return graph.Attrs{"body": nil}, true
	}
	op, known := sequence.Lookup(name)
	return op.Attrs, known
}

func badVersion(version int) error {
	if version == 0 {
		return errors.New("it imports no ONNX opset, so it may be cut short")
	}
	return foreignOpset(version)
}

// A foreignOpset is the error for an opset that can't be read.
type foreignOpset int

func (v foreignOpset) Error() string {
	return fmt.Sprintf("it uses opset %d, want %d to %d: convert it with onnx.version_converter",
		int(v), opset.OldestRead, opset.NewestRead)
}

func (foreignOpset) Unwrap() error { return errors.ErrUnsupported }

// private reports whether a is a tool's note to itself, which ONNX lets any node carry.
func private(a *onnxpb.Attribute) bool { return strings.HasPrefix(a.GetName(), "__") }

func (s *survey) attribute(n *onnxpb.Node, a *onnxpb.Attribute) {
	kind, name := a.GetKind(), a.GetName()
	switch {
	case private(a):
	case kind == onnxpb.Attribute_SPARSE_TENSOR:
		s.unsupported.add("sparse tensors", "node", label(n))
	case kind > onnxpb.Attribute_STRINGS && kind != onnxpb.Attribute_TYPE:
		s.unsupported.add("attributes of type "+kind.String(), "node", label(n))
	case kind == onnxpb.Attribute_GRAPH && a.GetReference() != "":
		s.unsupported.add("graphs passed to functions", "node", label(n))
	case kind == onnxpb.Attribute_TENSOR:
		s.dtype(int64(a.GetTensor().GetDtype()), "node", label(n))
	case !onnxpb.IsStandard(n.GetDomain()):
	case name == "to" || name == "output_dtype":
		s.dtype(a.GetInt(), "node", label(n))
	case name == "value_string" || name == "value_strings":
		s.unsupported.add("element type string", "node", label(n))
	case name == "training_mode" && a.GetInt() != 0:
		s.unsupported.add("training mode", "node", label(n))
	}
}
