package writer

import (
	"strconv"

	"github.com/qcompile/qcompile/internal/files"
	"github.com/qcompile/qcompile/models/internal/onnxpb"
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
	for _, t := range m.Graph.Initializers {
		if len(t.Raw) < minExternal {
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
