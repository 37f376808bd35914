package runtime

import (
	"cmp"
	"context"
	"errors"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/parallel"
)

// A preparer makes the kernels of one session.
type preparer struct {
	pool     *parallel.Pool
	weights  Weights
	cache    *graph.Cache
	releaser *releaser
	repacker *repacker
}

func newPreparer(pool *parallel.Pool, weights Weights) preparer {
	return preparer{pool, weights, new(graph.Cache), &releaser{uses: map[*graph.Value]int{}}, new(repacker)}
}

// prepare makes the kernels of a program, and of those nested in it.
func (p preparer) prepare(ctx context.Context, code []*instruction) error {
	errs := make([]error, len(code))
	p.pool.For(ctx, len(code), func(i, _ int) {
		code[i].kernel, errs[i] = p.kernel(code[i].node)
		for _, b := range code[i].bodies {
			errs[i] = cmp.Or(errs[i], p.prepare(ctx, b.program.code))
		}
	})
	return cmp.Or(append(errs, ctx.Err())...)
}

// kernel returns nil for a view.
func (p preparer) kernel(n *graph.Node) (kernel graph.Kernel, err error) {
	defer func() { err = blame(n, err, recover()) }()
	switch op, mismatch := n.Op(), n.CheckOperands(); {
	case op.View:
	case mismatch != nil:
		return func(*graph.Call) (graph.Step, error) { return nil, mismatch }, nil
	case op.Prepare == nil:
		err = errors.New("has no evaluation of its own: canonicalize the graph first")
	case p.weights == KeepSource && len(packed(n)) > 0:
		kernel = p.repacker.kernel(n)
	case op.PrepareShared != nil:
		kernel, err = op.PrepareShared(n, p.cache)
	default:
		kernel, err = op.Prepare(n)
	}
	if err == nil && p.weights == KeepPacked {
		p.releaser.release(n)
	}
	return kernel, err
}
