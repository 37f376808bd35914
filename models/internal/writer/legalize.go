package writer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models/internal/onnxpb"
	"github.com/qcompile/qcompile/models/internal/opset"
)

// maxRounds bounds how deeply expansions may build on one another.
const maxRounds = 16

// legalize replaces the nodes that the opset has no operator or no form for.
func legalize(g *graph.Graph, version int) error {
	for round := 0; ; round++ {
		g.Prune()
		changed := false
		for n := range g.Walk() {
			results, err := simplify(n, version)
			if err == nil && results != nil && round == maxRounds {
				err = errors.New("its expansion never ends")
			}
			if err == nil && results != nil {
				changed, err = true, replace(n, results)
			}
			if err != nil {
				return cantWrite(n, version, err)
			}
		}
		if !changed {
			return nil
		}
	}
}

func cantWrite(n *graph.Node, version int, cause error) error {
	return &graph.NodeError{Node: n, Err: fmt.Errorf("can't be written at opset %d: %w", version, cause)}
}

// simplify builds n's outputs from nodes that are a step nearer to the opset, or returns nil if n can stay.
func simplify(n *graph.Node, version int) ([]*graph.Value, error) {
	op := n.Op()
	switch domain, _ := onnxpb.SplitOperator(op.Name); {
	case slices.Contains(asFunctions, op.Name):
		return nil, nil
	case domain == "" && !opset.Lacks(n, version):
		return opset.Rewrite(n, version)
	case domain != "" && domain != onnxpb.OwnDomain && op.Expand == nil:
		return nil, nil
	}
	return expand(n)
}

func expand(n *graph.Node) (results []*graph.Value, err error) {
	if since := n.Op().Since; n.Op().Expand == nil && since > 0 {
		return nil, &opset.TooOldError{Feature: "the operator", Since: since}
	}
	if n.Op().Expand == nil {
		return nil, errors.New("that opset lacks the operator, and it has no expansion")
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its expansion failed: %v", cause)
		}
	}()
	b := graph.Before(n)
	results, err = n.Op().Expand(b, n)
	if err == nil && len(results) == 0 {
		err = errors.New("its expansion has no outputs")
	}
	return results, errors.Join(err, b.Err())
}

// replace puts results in the place of n's outputs, under their names.
func replace(n *graph.Node, results []*graph.Value) error {
	for i, v := range n.Outputs() {
		if len(v.Uses()) == 0 {
			continue
		}
		if i >= len(results) || results[i] == nil {
			return fmt.Errorf("its expansion lacks output %d", i)
		}
		if results[i].Name() == "" && results[i].Producer() != nil {
			results[i].SetName(v.Name())
		}
		v.ReplaceWith(results[i])
	}
	n.Remove()
	return nil
}
