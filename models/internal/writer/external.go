package writer

import (
	"slices"
	"strconv"

	"github.com/qcompile/qcompile/internal/files"
	"github.com/qcompile/qcompile/models/internal/onnxpb"
	"github.com/qcompile/qcompile/tensor"
)

const (
	// minExternal keeps small tensors in the model, where shape inference in other tools can see them.
	minExternal = 1024
	// Tensors start on a cache line, and large ones on a page, so that other runtimes can map them.
	lineBytes, pageBytes, minPaged = 64, 4096, 1 << 20
)

// MoveOut points m's large initializers to a file beside path, and returns that file's name and its contents in pieces.
func MoveOut(m *onnxpb.Model, path string) (name string, pieces [][]byte) {
	location := new(string)
	offset, padding := 0, make([]byte, pageBytes)
	for _, t := range initializers(m.Graph) {
		if len(t.Raw) < minExternal || mayBeSizes(t) {
			continue
		}
		alignment := lineBytes
		if len(t.Raw) >= minPaged {
			alignment = pageBytes
		}
		gap := -offset & (alignment - 1)
		t.External = []*onnxpb.Entry{
			{Key: new("location"), Value: location},
			{Key: new("offset"), Value: new(strconv.Itoa(offset + gap))},
			{Key: new("length"), Value: new(strconv.Itoa(len(t.Raw)))},
		}
		pieces, offset = append(pieces, padding[:gap], t.Raw), offset+gap+len(t.Raw)
		t.Raw, t.Location = nil, new(onnxpb.Tensor_EXTERNAL)
	}
	*location = files.WeightsName(path, pieces)
	return *location, pieces
}

// initializers returns those of g, and then those of the graphs nested in it.
func initializers(g *onnxpb.Graph) []*onnxpb.Tensor {
	all := slices.Clone(g.GetInitializers())
	for _, n := range g.GetNodes() {
		for _, a := range n.Attributes {
			all = append(all, initializers(a.Graph)...)
		}
	}
	return all
}

// mayBeSizes reports whether t is a vector of integers, which shape inference may need however long it is.
func mayBeSizes(t *onnxpb.Tensor) bool {
	d := tensor.DType(t.GetDtype())
	return len(t.Dims) == 1 && (d == tensor.Int64 || d == tensor.Int32)
}
