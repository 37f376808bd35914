package transposes

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/passes"
)

// Propagate moves transposes through the operators that can work in another order of axes, pools included, to where
// they cancel or cost least. For each region and permutation the best placement is a minimum cut, so it never adds to
// the bytes that are transposed. Sizes that are not fixed are guessed. It expects [Merge] to have run.
var Propagate = passes.Pass{
	Name: propagateName,
	Doc:  "Run operators on transposed tensors wherever that leaves fewer bytes to transpose.",
	Run:  propagate,
}

const propagateName = "propagate-transposes"

// maxRounds bounds the sweeps over a graph. A further one gains only where regions of different permutations meet.
const maxRounds = 4

func propagate(ctx context.Context, g *graph.Graph, env *passes.Env) error {
	for n := range g.Nodes() {
		for _, body := range n.Bodies() {
			if err := propagate(ctx, body, env); err != nil {
				return err
			}
		}
	}
	for range maxRounds {
		g.Prune()
		if changed, err := sweep(g, env); !changed || err != nil || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
	}
	return nil
}

// sweep improves the regions after and before each transpose, and reports whether any changed.
func sweep(g *graph.Graph, env *passes.Env) (changed bool, err error) {
	type visit struct {
		value *graph.Value
		perm  string
	}
	visited := map[visit]bool{}
	improve := func(n *graph.Node, seed *graph.Value, p permutation) error {
		key := fmt.Sprint(p)
		if visited[visit{seed, key}] {
			return nil
		}
		r := explore(g, seed, p)
		for _, v := range r.values {
			visited[visit{v, key}] = true
		}
		chosen := r.choose()
		if len(chosen) == 0 || !env.Allow(propagateName, n) {
			return nil
		}
		changed = true
		return r.turn(chosen)
	}
	for _, n := range slices.Collect(g.Nodes()) {
		if n.Graph() == nil || permutationOf(n) == nil {
			continue
		}
		p := permutationOf(n)
		err = improve(n, n.Output(0), p)
		if err == nil && n.Graph() != nil {
			err = improve(n, n.Input(0), p.inverse())
		}
		if err != nil {
			return false, err
		}
	}
	return changed, nil
}
