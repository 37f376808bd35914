// Package models reads and writes ONNX models.
//
// Reading gives a graph in which every standard operator has the newest opset's meaning, functions are inlined and
// weights are constants. Writing gives a standard file at any opset from 13 on.
package models

import (
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"slices"
	"sync"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models/internal/onnxpb"
)

// A Model is a graph, and what a file says about it. Only Graph is required.
//
// To write a changed graph with a model's metadata, copy the Model and set Graph in the copy.
type Model struct {
	Graph *graph.Graph
	// Opset is the version of the standard operators in the source file, or 0.
	Opset int

	Name            string // of the graph
	Doc             string
	GraphDoc        string
	Producer        string
	ProducerVersion string
	Domain          string
	Version         int64
	Metadata        map[string]string // ONNX's metadata_props

	source source
}

// A source is what a model remembers of the files that it was read from.
type source struct {
	outline *onnxpb.Model // the imports, inputs and outputs
	paths   []string
	folder  string
	files   []fs.FileInfo
	hash    func() string
}

// Files returns the path that m was read from, and then those of its external data. It is empty if m came from no file.
func (m *Model) Files() []string { return slices.Clone(m.source.paths) }

// Hash returns the SHA-256, in hexadecimal, of the file that m was read from followed by its external tensors. It
// returns "" if m was not read. Changes to m don't affect it.
//
// The first call computes it from memory. Until then, m keeps all the source's tensors alive.
func (m *Model) Hash() string {
	if m.source.hash == nil {
		return ""
	}
	return m.source.hash()
}

func lazyHash(pieces [][]byte) func() string {
	return sync.OnceValue(func() string {
		h := sha256.New()
		for _, p := range pieces {
			h.Write(p)
		}
		return hex.EncodeToString(h.Sum(nil))
	})
}
