// Package quantize turns a canonical float graph into one with quantize and dequantize nodes. Each stage takes values
// from those before it, and returns one:
//
//	Survey      graph                    the Network: the nodes that could be quantized, and their candidates
//	Collect     source model, Data       the References that choices are checked on
//	Calibrate   Network, Data            a table with the statistics of their inputs
//	Balance     Network, table           a Network that is easier to quantize, and its Ranges
//	Level       Network, Data            the same for layers in blocks whose rows differ in loudness
//	Fit         Network, Data            a Profile: each layer's work, and what rounding needs to know of its inputs
//	Start       Network, Ranges          the cheapest Choice of a candidate for each node
//	Search      Choice, Evaluator        a Choice that is within the accuracy budget
//	Build       Choice, Profile          the quantized graph
//	Verify      file, References         the Verdict on the file, as it is read back
package quantize

import (
	"context"
	"maps"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/tokens"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/plan"
	"github.com/qcompile/qcompile/runtime"
)

// An Engine is how the stages rewrite and run graphs.
type Engine struct {
	Lower    passes.Pipeline // makes a quantized graph ready to run
	Env      passes.Env      // for balancing and the final build; trial graphs are rewritten unwatched
	Runtime  runtime.Options
	Padding  *tokens.Finder // finds the positions to leave out of statistics; may be nil
	Progress Progress
}

// Progress is told how far a stage is. It may be nil.
type Progress func(stage string, done, total int)

func (p Progress) report(stage string, done, total int) {
	if p != nil {
		p(stage, done, total)
	}
}

// Balance rewrites a network's graph by its table, and returns the new network and its ranges. The old network must not
// be used again. The table stays as it is. given has the user's decisions, and may be nil.
func Balance(
	ctx context.Context, net *Network, table *calib.Table, observer calib.Observer, given *plan.Plan,
	balancing passes.Pipeline, e Engine,
) (*Network, *Ranges, error) {
	own := &calib.Table{Samples: table.Samples, Values: maps.Clone(table.Values), Overrides: map[string]calib.Range{}}
	maps.Copy(own.Overrides, table.Overrides)
	net.distrustIdleChannels(own)
	env := e.Env
	env.Table, env.Observer, env.ByRow = own, observer, net.rowWise(given)
	env.Watch.Allow = net.sparing(env.Watch.Allow)
	if err := balancing.Run(ctx, net.graph, &env); err != nil {
		return nil, nil, err
	}
	return Survey(net.graph, net.target), NewRanges(own, observer, net.target), nil
}

// sparing returns a [passes.Watch.Allow] that refuses what allow does, all rewrites in a chain's decoder, and those of
// the layers that are left to [Level].
func (net *Network) sparing(allow func(string, *graph.Node) bool) func(string, *graph.Node) bool {
	return func(rule string, n *graph.Node) bool {
		if i, ok := net.index[n]; ok && (net.sites[i].stage.InDecoder() || net.sites[i].uneven) {
			return false
		}
		return allow == nil || allow(rule, n)
	}
}
