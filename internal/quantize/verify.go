package quantize

import (
	"context"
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
	t.Engine.Progress.report("checking the file", 0, 0)
	described := slices.DeleteFunc(slices.Clone(t.References), func(r *evaluate.Reference) bool { return !r.HeldOut })
	if len(described) == 0 || len(t.State) > 0 {
		described = t.References
	}
	v.Description = t.NewDescription(labelled)
	replays, timed := t.Decisions() > 0, !t.Untimed && !layer.Large(t.graph)
	v.Check, err = t.replay(ctx, g.Clone(), t.References, func(r *evaluate.Reference, results evaluate.Tensors) {
		if !replays && slices.Contains(described, r) {
			v.Description.Add(r, results)
		}
	})
	if err != nil {
		return v, err
	}
	v.conclude(t.Samples, t.witnesses())
	if !replays && !timed {
		return v, nil
	}
	session, err := t.Open(ctx, g, nil)
	if err == nil && replays { // the description is of runs that take their own decisions
		err = t.runEach(ctx, session, described, v.Description.Add)
	}
	if err != nil || !timed {
		return v, err
	}
	float, err := t.session(ctx, t.Float())
	if err == nil {
		v.Times, err = evaluate.Time(ctx, t.References[0].Inputs, float, session)
	}
	return v, err
}
