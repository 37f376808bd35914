package reader

import (
	"errors"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models/internal/onnxpb"
	"github.com/qcompile/qcompile/models/internal/sequence"
)

const (
	// maxDetours bounds a chain of nodes that each read a later one, since following it takes stack.
	maxDetours = 100_000
	// maxPath bounds the prefix that nesting adds to a name.
	maxPath = 256
)

// A scope binds the names of one graph, or of one call of a function.
type scope struct {
	*reader
	outer   *scope // nil for the top graph and for a call
	b       graph.Builder
	version int
	path    string                       // goes before a name that is taken
	inlined bool                         // names always get the path, as every call has the same ones
	args    map[string]*onnxpb.Attribute // the attributes of the enclosing call

	bindings map[string]*binding
}

// A binding is what a name stands for.
type binding struct {
	name     string // in the IR
	value    sequence.Value
	producer *step // until the value is built
}

// A step is a node of the file, waiting to be built.
type step struct {
	*onnxpb.Node
	name    string // in the IR
	started bool
}

// within returns the path of a scope that belongs to a node of s.
func within(name string) string { return name[max(0, len(name)-maxPath):] + "/" }

func (s *scope) claim(taken names, name string) string {
	if s.inlined && name != "" {
		return taken.claim("", s.path+name)
	}
	return taken.claim(s.path, name)
}

// bind declares a name. The caller gives it a value or a producer.
func (s *scope) bind(name string) (*binding, error) {
	if s.bindings == nil {
		s.bindings = map[string]*binding{}
	}
	if name == "" {
		return nil, errors.New("an input or initializer has no name")
	}
	if s.bindings[name] != nil {
		return nil, fmt.Errorf("%q is defined twice", name)
	}
	s.bindings[name] = &binding{name: s.claim(s.valueNames, name)}
	return s.bindings[name], nil
}

// lookup returns the value of a name. Failing one that is built already, it builds the node that defines the name, so
// nodes may come in any order.
func (s *scope) lookup(name string) (sequence.Value, error) {
	var later *binding
	var owner *scope
	for at := s; at != nil; at = at.outer {
		switch b := at.bindings[name]; {
		case b == nil:
		case b.producer == nil:
			return b.value, nil
		case later == nil:
			later, owner = b, at
		}
	}
	switch {
	case later == nil:
		return sequence.Value{}, fmt.Errorf("%q is not defined", name)
	case later.producer.started:
		return sequence.Value{}, fmt.Errorf("%q depends on itself", name)
	case s.detours == maxDetours:
		return sequence.Value{}, fmt.Errorf("more than %d nodes in a chain are out of order: %w",
			maxDetours, graph.ErrLimit)
	}
	s.detours++
	err := owner.build(later.producer)
	s.detours--
	return later.value, err
}

// An inputFunc returns the value of a graph's input i, given its declared type.
type inputFunc func(i int, declared sequence.Type) (sequence.Value, error)

var errNoElementType = errors.New("it has no element type")

// addInput is the [inputFunc] of the top graph.
func (s *scope) addInput(_ int, declared sequence.Type) (sequence.Value, error) {
	if declared.Item.DType == 0 {
		return sequence.Value{}, errNoElementType
	}
	return sequence.Of(s.b.Graph().AddInput("", declared.Item)), nil
}

// graph builds g's nodes, and returns the values of its outputs.
func (s *scope) graph(g *onnxpb.Graph, input inputFunc) ([]sequence.Value, error) {
	if err := s.bindInputs(g, input); err != nil {
		return nil, err
	}
	if err := s.nodes(g.GetNodes()); err != nil {
		return nil, err
	}
	var results []sequence.Value
	for _, p := range g.GetOutputs() {
		v, err := s.lookup(p.GetName())
		if err == nil && v.Omitted() {
			err = errors.New("it is an input that the call omits")
		}
		if err != nil {
			return nil, fmt.Errorf("output %q: %w", p.GetName(), err)
		}
		results = append(results, v)
	}
	return results, nil
}

// bindInputs binds the names of g's initializers and inputs.
func (s *scope) bindInputs(g *onnxpb.Graph, input inputFunc) error {
	for _, t := range g.GetInitializers() {
		b, err := s.bind(t.GetName())
		if err != nil {
			return err
		}
		data, err := s.tensor(t)
		if err != nil {
			return fmt.Errorf("initializer %q: %w", t.GetName(), err)
		}
		b.value = sequence.Of(graph.Constant(b.name, data))
	}
	for i, p := range fedInputs(g) {
		t, err := typeOf(p.GetType())
		if err != nil {
			return fmt.Errorf("input %q: %w", p.GetName(), err)
		}
		v, err := input(i, t)
		if err != nil {
			return fmt.Errorf("input %q: %w", p.GetName(), err)
		}
		b, err := s.bind(p.GetName())
		if err != nil {
			return err
		}
		b.value = v
		if t, _ := v.Tensor(); t != nil && t.Name() == "" {
			t.SetName(b.name)
		}
	}
	return nil
}

// fedInputs returns g's inputs without those that name an initializer, which are constants.
func fedInputs(g *onnxpb.Graph) []*onnxpb.Port {
	constant := map[string]bool{}
	for _, t := range g.GetInitializers() {
		constant[t.GetName()] = true
	}
	return slices.DeleteFunc(slices.Clone(g.GetInputs()), func(p *onnxpb.Port) bool { return constant[p.GetName()] })
}

// output makes a tensor an output of the graph that s builds.
func (s *scope) output(p *onnxpb.Port, v sequence.Value) error {
	declared, badType := typeOf(p.GetType())
	t, notTensor := v.Tensor()
	if err := errors.Join(badType, notTensor); err != nil {
		return fmt.Errorf("output %q: %w", p.GetName(), err)
	}
	s.b.Graph().AddOutput(graph.Output{Name: p.GetName(), Value: t, Type: declared.Item})
	return nil
}

// nodes builds a list of nodes. All their names are claimed first, so that a nested graph never takes one.
func (s *scope) nodes(nodes []*onnxpb.Node) error {
	steps := make([]step, len(nodes))
	for i, n := range nodes {
		steps[i] = step{Node: n, name: s.claim(s.nodeNames, n.GetName())}
		for _, name := range n.Outputs {
			if name == "" {
				continue
			}
			b, err := s.bind(name)
			if err != nil {
				return blame(&steps[i], err)
			}
			b.producer = &steps[i]
		}
	}
	for i := range steps {
		if !steps[i].started {
			if err := s.build(&steps[i]); err != nil {
				return err
			}
		}
	}
	return nil
}
