package reader

import (
	"fmt"
	"strings"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models/internal/onnxpb"
	"github.com/qcompile/qcompile/tensor"
)

// TypeName describes any declared type, supported or not, in the notation of [graph.Type].
func TypeName(t *onnxpb.Type) string {
	switch {
	case t == nil:
		return "unknown"
	case t.Sequence != nil:
		return fmt.Sprintf("sequence(%s)", TypeName(t.Sequence.Element))
	case t.Optional != nil:
		return fmt.Sprintf("optional(%s)", TypeName(t.Optional.Element))
	case t.Map != nil:
		return "map"
	case t.SparseTensor != nil:
		return "sparse tensor"
	}
	code := int64(t.GetTensor().GetDtype())
	name := dtypeName(code)
	if d, err := dtypeOf(code); err == nil {
		name = d.String()
	}
	if t.GetTensor().GetShape() == nil {
		return name + "[*]"
	}
	var dims []string
	for _, d := range t.Tensor.Shape.Dims {
		dims = append(dims, dimOf(d).String())
	}
	return name + "[" + strings.Join(dims, ",") + "]"
}

func dimOf(d *onnxpb.Dim) graph.Dim {
	switch {
	case d.Anonymous():
		return graph.Dim{}
	case d.Size != nil:
		return graph.Fixed(int(d.GetSize()))
	}
	return graph.Symbol(d.GetSymbol())
}

// Census adds to counts the nodes of each operator in g and the graphs within it, and returns the bytes of their
// tensors. It reads no external data.
func Census(g *onnxpb.Graph, counts map[string]int) (bytes int64) {
	for _, t := range g.GetInitializers() {
		bytes += declaredBytes(t)
	}
	for _, n := range g.GetNodes() {
		if name := operator(n); name != "Constant" {
			counts[name]++
		}
		for _, a := range n.Attributes {
			bytes += declaredBytes(a.Tensor) + Census(a.Graph, counts)
		}
	}
	return bytes
}

func declaredBytes(t *onnxpb.Tensor) int64 {
	d, err := dtypeOf(int64(t.GetDtype()))
	if err != nil {
		return int64(len(t.GetRaw()))
	}
	size, _ := sizeOf(d, tensor.Shape(ints(t.Dims))) // an impossible shape counts for nothing
	return int64(size)
}
