// Package qcompile quantizes ONNX models to INT8, and runs them in pure Go.
//
// To serve a model, call [Open] and then Run on the session. To make one, call [Quantize], which measures its result
// against the float model and holds it to a budget. [Compare] measures any two models against each other.
//
// The package keeps no global state and prints nothing.
package qcompile

import (
	"context"
	"io/fs"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/layer"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/canonical"
	"github.com/qcompile/qcompile/passes/lower"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tune"
)

// Options configures how a model is read, rewritten and run. The zero value is the default.
//
// Tuning and Trace are for sessions, and have no effect on what [Quantize] measures or returns.
type Options struct {
	// Threads bounds the threads that one run uses. The default, and the most, is GOMAXPROCS.
	Threads int
	// Limits bounds what a model can make the program do.
	Limits graph.Limits
	// Seed chooses the numbers that a model's random operators draw: see [runtime.Options].
	Seed uint64
	// ZeroPadding has an encoder with per-token outputs skip its padded positions, and return zeros for them. Where
	// they can't reach an output, they are always skipped. To [Quantize] and [Compare] it says that those
	// rows don't matter.
	ZeroPadding bool
	// Tuning, if not nil, says how to run some layers on this CPU.
	Tuning *tune.Tuning

	// Ops takes the place of the standard operator set in [Open], [OpenFS] and [OpenBytes]. A model that is already in
	// memory keeps the set that it was read or built with.
	Ops *graph.OpSet
	// Canonical and Lower, if not nil, take the place of the standard pipelines.
	Canonical, Lower passes.Pipeline
	// Watch sees the passes at work.
	Watch passes.Watch
	// Trace, if set, sees each step of a session's runs.
	Trace func(runtime.Event)
}

func (o Options) reading() models.ReadOptions {
	return models.ReadOptions{Ops: o.Ops, Limits: o.Limits}
}

func (o Options) runtime() runtime.Options {
	return runtime.Options{Threads: o.Threads, Limits: o.Limits, Seed: o.Seed}
}

// measuring returns the options of sessions that run beside the float graph g, which stays in memory. If that is large,
// they pack a layer at a time.
func (o Options) measuring(g *graph.Graph) runtime.Options {
	options := o.runtime()
	if layer.Large(g) {
		options.Weights = runtime.KeepSource
	}
	return options
}

func (o Options) env() *passes.Env { return &passes.Env{Limits: o.Limits, Watch: o.Watch} }

// pipeline returns the user's pipeline, or else the standard one.
func pipeline(given passes.Pipeline, standard func() passes.Pipeline) passes.Pipeline {
	if given != nil {
		return given
	}
	return standard()
}

// canonicalize returns a canonical copy of g.
func (o Options) canonicalize(ctx context.Context, g *graph.Graph) (*graph.Graph, error) {
	g = g.Clone()
	return g, pipeline(o.Canonical, canonical.Pipeline).Run(ctx, g, o.env())
}

// canonicalizeForFile is like canonicalize for a graph that will be written: see [passes.Env.ForFile].
func (o Options) canonicalizeForFile(ctx context.Context, g *graph.Graph) (*graph.Graph, error) {
	g, env := g.Clone(), o.env()
	env.ForFile = true
	return g, pipeline(o.Canonical, canonical.Pipeline).Run(ctx, g, env)
}

// Open reads an ONNX file or a model's folder, float or quantized by any tool, and returns a session that runs it.
func Open(ctx context.Context, path string, o Options) (*runtime.Session, error) {
	model, err := models.Read(path, o.reading())
	if err != nil {
		return nil, err
	}
	return Compile(ctx, model, o)
}

// OpenFS is like [Open] for a file in fsys.
func OpenFS(ctx context.Context, fsys fs.FS, name string, o Options) (*runtime.Session, error) {
	model, err := models.ReadFS(fsys, name, o.reading())
	if err != nil {
		return nil, err
	}
	return Compile(ctx, model, o)
}

// OpenBytes is like [Open] for a file's contents.
func OpenBytes(ctx context.Context, data []byte, o Options) (*runtime.Session, error) {
	model, err := models.Decode(data, o.reading())
	if err != nil {
		return nil, err
	}
	return Compile(ctx, model, o)
}

// Compile is like [Open] for a model in memory, which it does not change.
func Compile(ctx context.Context, model *models.Model, o Options) (*runtime.Session, error) {
	g, err := Lower(ctx, model, o)
	if err != nil {
		return nil, err
	}
	options := o.runtime()
	options.Trace = o.Trace
	if o.Trace == nil { // a trace may read any operand
		options.Weights = runtime.KeepPacked
	}
	return runtime.NewSession(ctx, g, options)
}

// Lower returns the graph that a session of the model would run. The operators that lowering makes may change from one
// release to the next.
func Lower(ctx context.Context, model *models.Model, o Options) (*graph.Graph, error) {
	lowering := pipeline(o.Lower, lower.Pipeline)
	if o.ZeroPadding {
		lowering = lower.WithZeroPadding(lowering)
	}
	if o.Tuning != nil {
		lowering = append(slices.Clip(lowering), o.Tuning.Pass())
	}
	g, err := o.canonicalize(ctx, model.Graph)
	if err == nil {
		err = lowering.Run(ctx, g, o.env())
	}
	if err != nil {
		return nil, err
	}
	return g, nil
}
