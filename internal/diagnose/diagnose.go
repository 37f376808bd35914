// Package diagnose finds where a quantized model loses accuracy and spends time, layer by layer.
//
// It needs only the two graphs, so it serves files from other tools too. Layers are matched by their names and those
// of their results. Each sample then takes about four runs, however many layers there are: the float graph, each
// quantized layer cut out and fed from that run, the quantized graph node by node, and the lowered graph for its times.
package diagnose

import (
	"context"
	"slices"
	"time"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/internal/tokens"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/export"
	"github.com/qcompile/qcompile/passes/lower"
	"github.com/qcompile/qcompile/plan"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

// A Config says how graphs are rewritten and run.
type Config struct {
	Lower   passes.Pipeline
	Runtime runtime.Options
	Padding *tokens.Finder // of the positions to leave out; may be nil
}

// Inputs are those of one run.
type Inputs = map[string]*tensor.Tensor

// A Layer is a node of the float graph that has weights, and what became of it.
type Layer struct {
	Node *graph.Node
	// Matched says that the quantized graph has the layer. If not, nothing below is set.
	Matched   bool
	Precision plan.Precision
	// Input is the key of the layer's input in a calibration table, and Range what a static layer's codes span.
	Input string
	Range *calib.Range
	// Balanced, if the layer's channels were rescaled, has the statistics of its input as it now is.
	Balanced *calib.Stats

	// Accumulated and Alone are errors of the layer's result: in the quantized graph, and with the float graph's input.
	Accumulated, Alone measure.Error
	// Elements counts those that were rounded to Range, and Clipped those among them that lay outside it.
	Elements, Clipped int
	// Time is for one run. It is 0 if lowering merged the layer into another.
	Time   time.Duration
	Kernel string
}

// Layers compares two canonical graphs, which it takes over. It also returns the time of all the steps in one run.
func Layers(
	ctx context.Context, float, quantized *graph.Graph, samples []Inputs, c Config,
) ([]Layer, time.Duration, error) {
	// A file spells ranges by row as plain arithmetic, which would hide where a layer begins.
	if err := (passes.Pipeline{lower.RecognizeRows, export.RestoreLayers}).Run(ctx, quantized, c.env()); err != nil {
		return nil, 0, err
	}
	d := &diagnosis{Config: c, float: float, quantized: quantized, samples: samples}
	layers := d.match()
	for _, p := range d.pairs {
		p.gains = findGains(p)
		if p.gains != nil {
			p.Balanced = &calib.Stats{}
		}
	}
	if len(samples) == 0 {
		return layers, 0, nil
	}
	total, err := d.time(ctx)
	if err == nil {
		err = d.measure(ctx)
	}
	return layers, total, err
}

type diagnosis struct {
	Config
	float, quantized *graph.Graph
	samples          []Inputs
	pairs            []*pair
}

func (c Config) env() *passes.Env { return &passes.Env{Limits: c.Runtime.Limits} }

// open returns a session of g as it stands.
func (c Config) open(ctx context.Context, g *graph.Graph, trace func(runtime.Event)) (*runtime.Session, error) {
	c.Runtime.Trace = trace
	return runtime.NewSession(ctx, g, c.Runtime)
}

// lower is like open for the lowered form of g, which it changes.
func (c Config) lower(ctx context.Context, g *graph.Graph, trace func(runtime.Event)) (*runtime.Session, error) {
	if err := c.Lower.Run(ctx, g, c.env()); err != nil {
		return nil, err
	}
	return c.open(ctx, g, trace)
}

// minTimed is the fewest runs that a time is the median of.
const minTimed = 5

// time profiles the lowered graph, in which a product keeps its name whatever is folded into it.
func (d *diagnosis) time(ctx context.Context) (total time.Duration, err error) {
	var run int
	runs, times := max(minTimed, len(d.samples)), map[*graph.Node][]time.Duration{}
	named := map[string]*pair{}
	for _, p := range d.pairs {
		named[p.counterpart.Name()] = p
	}
	session, err := d.lower(ctx, d.quantized.Clone(), func(e runtime.Event) {
		if len(e.Node.Bodies()) > 0 { // their steps are counted
			return
		}
		if times[e.Node] == nil {
			times[e.Node] = make([]time.Duration, runs)
		}
		times[e.Node][run] += e.Elapsed
		if p := named[e.Node.Name()]; p != nil && e.Work.Kernel != "" {
			p.Kernel = e.Work.Kernel
		}
	})
	for ; run < runs && err == nil; run++ {
		_, err = session.Run(ctx, d.samples[run%len(d.samples)])
	}
	for n, each := range times {
		slices.Sort(each)
		total += each[runs/2]
		if named[n.Name()] != nil {
			named[n.Name()].Time += each[runs/2]
		}
	}
	return total, err
}
