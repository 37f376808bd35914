package reader

import (
	"slices"

	"github.com/qcompile/qcompile/models/internal/onnxpb"
)

// dropZipMaps turns each ZipMap that gives an output of g into an Identity. A ZipMap only pairs each column of a
// classifier's scores with its label, so the output becomes the matrix of scores.
func dropZipMaps(g *onnxpb.Graph) {
	for _, n := range g.GetNodes() {
		if operator(n) != "ai.onnx.ml.ZipMap" {
			continue
		}
		for _, p := range g.Outputs {
			if slices.Contains(n.Outputs, p.GetName()) {
				n.Domain, n.OpType, n.Attributes, p.Type = nil, new("Identity"), nil, nil
			}
		}
	}
}
