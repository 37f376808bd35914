package graph

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/qcompile/qcompile/tensor"
)

// An Op defines an operator. Unless it is Random, its outputs depend on inputs and attributes alone.
//
// Name, Inputs, Outputs and Infer are required, and one of Prepare, View and Expand. The other fields are promises that
// let passes do more with the operator; leaving one out is always safe, but for Random.
type Op struct {
	// Name is the ONNX operator type, after its domain and a dot if it has one: "Conv", "com.microsoft.QGemm".
	Name string
	// Since is the first ONNX opset that has an operator of this name. A file at an older opset gets its expansion.
	Since int
	// WrittenAs lists the standard operators that stand for this one in a file, if it is not standard itself.
	WrittenAs []string

	Inputs, Outputs Arity
	// Attrs declares each attribute by its default, which also gives its type. A node with any other is refused.
	Attrs Attrs
	// Required lists the attributes that have no default.
	Required []string
	// Static lists the inputs whose elements, not only their shapes, Infer and the [Kernel] need: a shape, axes, a
	// count. During a run both get them. It costs nothing if they follow from constants and input shapes.
	Static []int

	// Commutative says that the two inputs can be swapped.
	Commutative bool
	// Pointwise says that each output element depends only on the same position of the inputs, after broadcasting.
	Pointwise bool
	// View says that the one output is input 0's storage under the inferred shape, so there is nothing to evaluate.
	View bool
	// Packed says that inputs and outputs may have 4-bit elements. Otherwise only an operator that touches no
	// elements, such as a view, may have them.
	Packed bool
	// ShapeOnly says that the output depends on the shape of the one input, and on none of its elements.
	ShapeOnly bool
	// Gate says that every output element is between 0 and 1.
	Gate bool
	// Random says that two nodes with the same inputs may differ, so they are neither merged nor folded.
	Random bool
	// Moves is set if the outputs are copies of input elements. Fill, if not 0, is the input that holds the value of
	// the elements that are no copies; without that input they are zero.
	Moves Motion
	Fill  int

	// Axes, if set, returns the axes that n works along, if they are known. The rank of input 0 is.
	Axes func(n *Node) (AxisUse, bool)
	// Scaling, if set, says how factors on n's inputs pass through it.
	Scaling func(n *Node) Scaling
	// Filter is set for a convolution or a dense layer, and says where the channels are in n's weights.
	Filter func(n *Node) Filter
	// NoOp, if set, reports whether n is known to return input 0 as its one output.
	NoOp func(n *Node) bool

	// Infer is the shape rule. It checks the operands and attributes, and returns at least one type for each output.
	// It is called as a graph is built and rewritten, with whatever is known then, and again for each new set of input
	// shapes, with everything fixed; so a kernel sees only what it has accepted. in is padded to Inputs.Max, if that
	// is not [Many].
	Infer func(n *Node, in []Operand) ([]Type, error)
	// Track, if set, follows shape arithmetic: it returns what is known of the elements of output 0, or nil. It is
	// called after Infer, and only if that output is a short vector or a scalar of integers or booleans.
	Track func(n *Node, in []Operand) []Dim
	// Enter, if set, returns the types of the inputs of the node's bodies. They are inferred before Infer is called.
	Enter func(n *Node, in []Operand) ([]Type, error)

	// Prepare is the evaluation. It is called once for each node in a session, and is the place to pack constants.
	Prepare func(n *Node) (Kernel, error)
	// PrepareShared, if set, is what a session calls in place of Prepare, with a cache that all its nodes share.
	PrepareShared func(n *Node, cache *Cache) (Kernel, error)
	// Packs, if set, returns the constant inputs of n whose elements only Prepare reads. The shape rule and the kernel
	// may then find nothing but their types and shapes.
	Packs func(n *Node) []int
	// Expand, if set, builds n's outputs from simpler operators, and returns them. It stands in for Prepare if that is
	// nil, and lets an operator be written to a file that lacks it.
	Expand func(b Builder, n *Node) ([]*Value, error)
	// Quantize, if set, says how n runs in 8 bits, or why it can't.
	Quantize func(n *Node) (Quantization, error)
}

// check finds the faults in op's definition that would otherwise show as something else.
func (op *Op) check() error {
	if op.Infer == nil {
		return errors.New("its operator has no shape rule")
	}
	for name, value := range op.Attrs {
		switch value.(type) {
		case int, float32, string, []int, []float32, []string, *tensor.Tensor, *Graph:
		default:
			return fmt.Errorf("its operator declares attribute %q as %T, which no attribute can be", name, value)
		}
	}
	return nil
}

// An Arity bounds a number of inputs or outputs. The first Min inputs can't be omitted.
type Arity struct{ Min, Max int }

// Many is the Max of an [Arity] that has no bound.
const Many = math.MaxInt

func (a Arity) check(what string, count int) error {
	if count < a.Min {
		return fmt.Errorf("has %d %s, want at least %d", count, what, a.Min)
	}
	if count > a.Max {
		return fmt.Errorf("has %d %s, want at most %d", count, what, a.Max)
	}
	return nil
}

// Slots returns the length to which a list of count inputs or outputs is padded for an operator's functions.
func (a Arity) Slots(count int) int {
	if a.Max == Many {
		return count
	}
	return a.Max
}

// An OpSet is an immutable set of operators.
type OpSet struct{ byName map[string]*Op }

// With returns a set that has the operators of s, which may be nil, and ops. Those replace any of the same name.
func (s *OpSet) With(ops ...*Op) *OpSet {
	byName := map[string]*Op{}
	if s != nil {
		maps.Copy(byName, s.byName)
	}
	for _, op := range ops {
		byName[op.Name] = op
	}
	return &OpSet{byName}
}

// Lookup returns the named operator, or nil.
func (s *OpSet) Lookup(name string) *Op { return s.byName[name] }

// All returns the operators in order of name.
func (s *OpSet) All() []*Op {
	return slices.SortedFunc(maps.Values(s.byName), func(a, b *Op) int { return strings.Compare(a.Name, b.Name) })
}
