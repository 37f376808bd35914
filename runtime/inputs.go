package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// An InputError reports a fault of the caller's: an input that is missing or unknown, that has the wrong type or shape,
// or whose size or elements a node refuses, such as a token that the vocabulary lacks.
type InputError struct {
	Name   string
	Reason string
	// Err is the [graph.NodeError] of the node that refused the input, or nil.
	Err error
}

func (e *InputError) Error() string {
	if e.Err != nil {
		return fmt.Sprintf("input %q %s: %v", e.Name, e.Reason, e.Err)
	}
	return fmt.Sprintf("input %q %s", e.Name, e.Reason)
}

// Unwrap returns Err.
func (e *InputError) Unwrap() error { return e.Err }

// A shapeError is the failure of a shape rule on the shapes of one run.
type shapeError struct{ error }

func (e shapeError) Unwrap() error { return e.error }

type tensorsByName = map[string]*tensor.Tensor

// check refuses inputs that the graph's own declarations rule out.
func (s *Session) check(inputs tensorsByName) error {
	for _, v := range s.inputs {
		switch t := inputs[v.Name()]; {
		case t == nil:
			given := slices.Sorted(maps.Keys(inputs))
			return &InputError{Name: v.Name(), Reason: fmt.Sprintf("is missing: want %v, and was given %q", v.Type(), given)}
		case !v.Type().Admits(t):
			return &InputError{Name: v.Name(), Reason: fmt.Sprintf("is %v, want %v", t, v.Type())}
		}
	}
	if len(inputs) == len(s.inputs) {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		if !slices.ContainsFunc(s.inputs, func(v *graph.Value) bool { return v.Name() == name }) {
			return &InputError{Name: name, Reason: "is not one of the model's"}
		}
	}
	return nil
}

// attribute returns the error of a run as an [InputError], if a node refused something that comes from an input.
func (s *Session) attribute(err error, inputs tensorsByName, nonFinite *graph.Value) error {
	failure, named := errors.AsType[*graph.NodeError](err)
	element, badElement := errors.AsType[*graph.ElementError](err)
	_, badShape := errors.AsType[shapeError](err)
	if !named || !badElement && !badShape || errors.Is(err, graph.ErrLimit) {
		return err
	}
	if errors.Is(err, errNaN) {
		return &InputError{nonFinite.Name(), "has a NaN or an infinity", err}
	}
	operands := failure.Node.Inputs()
	if badElement {
		operands = operands[element.Input:][:1]
	}
	suspects := s.sources(operands)
	if badShape {
		if v, reason := s.contradiction(suspects, inputs); v != nil {
			return &InputError{v.Name(), reason, err}
		}
		suspects = slices.DeleteFunc(suspects, func(v *graph.Value) bool {
			_, fixed := v.Type().Shape()
			return fixed && v.Type().DType.IsFloat() // its size is as declared, and its elements are no sizes
		})
	}
	if len(suspects) == 0 {
		return err
	}
	name := suspects[0].Name()
	return &InputError{name, fmt.Sprintf("(%v) does not suit the model", inputs[name]), err}
}

// sources returns the graph's inputs that the values are computed from, nearest first.
func (s *Session) sources(values []*graph.Value) (found []*graph.Value) {
	seen := map[*graph.Value]bool{nil: true}
	for queue := slices.Clone(values); len(queue) > 0; queue = queue[1:] {
		v := queue[0]
		if seen[v] || v.Const() != nil {
			continue
		}
		seen[v] = true
		if n := cmp.Or(v.Producer(), v.Graph().Owner()); n != nil {
			queue = slices.Concat(queue, n.Inputs(), n.Captures())
		} else {
			found = append(found, v)
		}
	}
	return found
}

// contradiction returns a suspect that gives a symbol another size than an earlier input does, and says so. Models
// often reuse a symbol for sizes that may differ, so this is no error until a node fails.
func (s *Session) contradiction(suspects []*graph.Value, inputs tensorsByName) (*graph.Value, string) {
	type claim struct {
		input string
		size  int
	}
	claims := map[string]claim{}
	for _, v := range s.inputs {
		for axis, d := range v.Type().Dims {
			size := inputs[v.Name()].Shape()[axis]
			first, claimed := claims[d.Symbol()]
			switch {
			case d.Symbol() == "":
			case !claimed:
				claims[d.Symbol()] = claim{v.Name(), size}
			case first.size != size && first.input != v.Name() && slices.Contains(suspects, v):
				return v, fmt.Sprintf("has %d for %v, but input %q has %d", size, d, first.input, first.size)
			}
		}
	}
	return nil, ""
}
