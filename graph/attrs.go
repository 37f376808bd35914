package graph

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/qcompile/qcompile/tensor"
)

// Attrs holds attributes by name. Each is an int, a float32, a string, a slice of one of those, a *tensor.Tensor or
// a *Graph.
type Attrs map[string]any

// Attrs returns a copy of the attributes that n was given, without defaults.
func (n *Node) Attrs() Attrs {
	attrs := make(Attrs, len(n.attrs))
	maps.Copy(attrs, n.attrs)
	return attrs
}

// Has reports whether n was given the attribute.
func (n *Node) Has(name string) bool {
	_, ok := n.attrs[name]
	return ok
}

// Declares reports whether op's schema has the attribute.
func (op *Op) Declares(name string) bool {
	_, ok := op.Attrs[name]
	return ok
}

// attr returns an attribute or its default. To ask for one that the schema lacks, or as another type, is a mistake in
// the caller that no value could stand for, so it panics.
func attr[T any](n *Node, name string) T {
	if given, ok := n.attrs[name].(T); ok {
		return given
	}
	byDefault, ok := n.op.Attrs[name].(T)
	if !ok {
		panic(fmt.Sprintf("%s declares no attribute %q of type %T", n.op.Name, name, byDefault))
	}
	return byDefault
}

// Int returns an attribute, or its default. Like the methods for other types, it panics unless n's operator declares
// the attribute with that type: see [Op.Declares].
func (n *Node) Int(name string) int { return attr[int](n, name) }

// Ints returns an attribute, or its default.
func (n *Node) Ints(name string) []int { return attr[[]int](n, name) }

// Float returns an attribute, or its default.
func (n *Node) Float(name string) float32 { return attr[float32](n, name) }

// Floats returns an attribute, or its default.
func (n *Node) Floats(name string) []float32 { return attr[[]float32](n, name) }

// Text returns an attribute, or its default.
func (n *Node) Text(name string) string { return attr[string](n, name) }

// Texts returns an attribute, or its default.
func (n *Node) Texts(name string) []string { return attr[[]string](n, name) }

// Tensor returns an attribute, or its default.
func (n *Node) Tensor(name string) *tensor.Tensor { return attr[*tensor.Tensor](n, name) }

// Body returns a graph attribute.
func (n *Node) Body(name string) *Graph { return attr[*Graph](n, name) }

// checkAttrs holds attrs to op's declaration.
func (op *Op) checkAttrs(attrs Attrs) error {
	for _, name := range slices.Sorted(maps.Keys(attrs)) {
		declared, ok := op.Attrs[name]
		if !ok {
			return fmt.Errorf("attribute %q is not supported", name)
		}
		if reflect.TypeOf(declared) != reflect.TypeOf(attrs[name]) {
			return fmt.Errorf("attribute %q is %T, want %T", name, attrs[name], declared)
		}
		if attrs[name] == (*Graph)(nil) {
			return fmt.Errorf("attribute %q is a nil graph", name)
		}
	}
	for _, name := range op.Required {
		if _, ok := attrs[name]; !ok {
			return fmt.Errorf("attribute %q is required", name)
		}
	}
	return nil
}
