// Package quantize turns a canonical float graph into one with quantize and dequantize nodes.
//
// A [Job] goes through these stages, of which all but the last only gather data:
//
//	Calibrate   the range of each value that might be quantized
//	Balance     rewrites that keep the float result and ease quantization
//	Fit         what rounding needs to know of each layer's inputs, and the reference outputs
//	Plan        a precision for each node, stepped down until the measured error is within budget
//	Build       the graph that the plan describes
package quantize

import (
	"context"
	"maps"
	"regexp"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/parallel"
	"github.com/qcompile/qcompile/internal/tokens"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/plan"
	"github.com/qcompile/qcompile/runtime"
)

// A Config is the choices of a job's user.
type Config struct {
	Target    plan.Target
	Observer  calib.Observer
	KeepFloat *regexp.Regexp // matches the names of nodes; may be nil
	Given     *plan.Plan     // decisions that the search must keep; may be nil

	Balance passes.Pipeline // rewrites the float graph once it is calibrated
	Lower   passes.Pipeline // makes a quantized graph ready to run
	Env     passes.Env      // for Balance and the final insertion; trial graphs are rewritten unwatched

	Runtime  runtime.Options
	Progress func(stage string, done, total int) // may be nil
}

// A Job is the quantization of one graph.
type Job struct {
	Config
	graph *graph.Graph
	sites []*site
	index map[*graph.Node]int // of each site
	pool  *parallel.Pool

	table  *calib.Table // nil without calibration
	ranges map[string]calib.Range
	finder *tokens.Finder
	fitted int     // the samples that weights were fitted to
	work   float64 // done on those
	// heldOut are samples that nothing was fitted to, and seen are some of the others.
	heldOut, seen []*reference
}

// NewJob takes over the canonical graph g.
func NewJob(ctx context.Context, g *graph.Graph, config Config) (*Job, error) {
	j := &Job{Config: config, graph: g, pool: parallel.New(config.Runtime.Threads), ranges: map[string]calib.Range{}}
	j.survey()
	var err error
	j.finder, err = tokens.NewFinder(ctx, g, config.Runtime)
	return j, err
}

func (j *Job) progress(stage string, done, total int) {
	if j.Progress != nil {
		j.Progress(stage, done, total)
	}
}

// UseTable gives the job its ranges, and balances the graph by them. It does not change the table.
func (j *Job) UseTable(ctx context.Context, table *calib.Table) error {
	j.table = &calib.Table{Samples: table.Samples, Values: maps.Clone(table.Values)}
	j.table.Overrides = map[string]calib.Range{}
	maps.Copy(j.table.Overrides, table.Overrides)
	env := j.Env
	env.Table, env.Observer = j.table, j.Observer
	if err := j.Balance.Run(ctx, j.graph, &env); err != nil {
		return err
	}
	j.survey()
	return nil
}
