package quantize

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/evaluate"
	"github.com/qcompile/qcompile/internal/layer"
)

// A Verdict is what the finished model gives.
type Verdict struct {
	// Check covers all the references.
	Check
	// Description covers the held-out ones, if there are any and they are no stream.
	Description *evaluate.Description
	// Times has that of one run of the float model, and of the quantized one. It is nil if they were not timed.
	Times []time.Duration
}

// Verify takes over the canonical graph of the finished file, and measures it.
func (t Trials) Verify(ctx context.Context, g *graph.Graph, labelled bool) (v Verdict, err error) {
	t.thorough = true
	t.Engine.Progress.report("checking the file", 0, 0)
	if v.Check, err = t.CheckGraph(ctx, g.Clone()); err != nil {
		return v, err
	}
	session, err := t.Open(ctx, g, nil)
	if err != nil {
		return v, err
	}
	described := slices.DeleteFunc(slices.Clone(t.References), func(r *evaluate.Reference) bool { return !r.HeldOut })
	if len(described) == 0 || len(t.State) > 0 {
		described = t.References
	}
	v.Description = t.NewDescription(labelled)
	runner := t.NewRunner(session)
	for _, r := range described {
		results, err := runner.Run(ctx, r)
		if err != nil {
			return v, fmt.Errorf("the quantized model: %w", err)
		}
		v.Description.Add(r, results)
	}
	if t.Untimed || layer.Large(t.graph) {
		return v, nil
	}
	float, err := t.session(ctx, t.Float())
	if err == nil {
		v.Times, err = evaluate.Time(ctx, t.References[0].Inputs, float, session)
	}
	return v, err
}
