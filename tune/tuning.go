// Package tune times the ways in which a model's integer layers can run on this CPU, and keeps the fastest.
//
// All the ways are exact, so tuning never changes a result. A choice that doesn't apply, because the model, the CPU or
// the release is another, is passed over.
package tune

import (
	"io"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/files"
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
)

// A Tuning has the layers for which another way beat the default.
type Tuning struct {
	// Tier is the family of kernels that was timed. Under another, the tuning does nothing.
	Tier string `json:"tier"`
	// Layers has a choice by the name of a node.
	Layers map[string]Choice `json:"layers"`
}

// A Choice is a way to run a layer. An empty field means the default.
type Choice struct {
	// Algorithm is how a convolution becomes products.
	Algorithm string `json:"algorithm,omitempty"`
	// Loop is the inner loop of those products.
	Loop string `json:"loop,omitempty"`
	// Tile is the most output channels that the loop keeps in registers.
	Tile int `json:"tile,omitempty"`
}

var header = files.Header{Format: "qcompile tuning", Version: 1}

type file struct {
	files.Header
	Tuning
}

// Write writes t as JSON.
func (t *Tuning) Write(w io.Writer) error { return files.WriteJSON(w, file{header, *t}) }

// Read reads what [Tuning.Write] wrote.
func Read(r io.Reader) (*Tuning, error) {
	var f file
	if err := files.ReadJSON(r, header, &f); err != nil {
		return nil, err
	}
	return &f.Tuning, nil
}

// Pass returns the pass that gives the layers of a lowered graph their choices.
func (t *Tuning) Pass() passes.Pass {
	if t.Tier != gemm.Best().Tier().String() {
		t = &Tuning{}
	}
	return choose(func(n *graph.Node) Choice { return t.Layers[n.Name()] })
}

func tunable(n *graph.Node) bool { return n.Is(dialect.IntConv, dialect.IntLinear) }

func choose(choice func(*graph.Node) Choice) passes.Pass {
	return passes.Rewrite("apply-tuning", "Give integer layers their algorithms, loops and tiles.", passes.Rule{
		Name:  "tuned",
		Match: dialect.IntConv + "|" + dialect.IntLinear + "(...)",
		Rewrite: func(m *passes.Match) (*graph.Value, error) {
			n, c := m.Root, choice(m.Root)
			if c == (Choice{n.Text("algorithm"), n.Text("loop"), n.Int("tile")}) {
				return nil, nil
			}
			attrs := n.Attrs()
			attrs["algorithm"], attrs["loop"], attrs["tile"] = c.Algorithm, c.Loop, c.Tile
			return m.With(attrs).Op(n.Op().Name, n.Inputs()...), nil
		},
	})
}
