// Package evaluate compares a model's outputs with those of its source. The quantizer's search, Compare and the report
// all get their figures here.
//
// A [Judge] runs the source model, and so makes a [Reference] of each sample. From a few of those it derives the
// [Term] values that are held to the budget. A [Tally] then adds up the terms for another model, which replays the
// source's discrete decisions, and a [Description] states what that model gives when it takes its own.
package evaluate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/tokens"
	"github.com/qcompile/qcompile/metric"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/canonical"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

// Tensors are the inputs or the outputs of one run, by name.
type Tensors = map[string]*tensor.Tensor

// A Config is the user's say in how outputs are judged.
type Config struct {
	// Metrics takes the place of the default for the outputs that it names.
	Metrics map[string]metric.Metric
	// State maps each output that is fed back to its input.
	State map[string]string
	// Padding, if not nil, finds the padded rows of outputs, which the user has said don't matter.
	Padding *tokens.Finder
}

// A Judge knows what to compare in the outputs of one source model. Its models run one at a time.
type Judge struct {
	Config
	outputs   []output
	decisions []decision
	terms     []Term
	tape      tape
}

// A Reference is a sample, and what the source model makes of it.
type Reference struct {
	calib.Sample
	// Index is the sample's place among all of them. It seeds the model's random draws.
	Index int
	// HeldOut says that nothing was fitted to the sample.
	HeldOut bool
	mask    *tokens.Mask
	results Tensors   // the outputs, and what each decision reads and gives
	script  recording // what the nested decisions gave
}

// Follows reports whether r is the next frame of the stream that before, which may be nil, is in.
func (r *Reference) Follows(before *Reference) bool {
	return before != nil && r.Index == before.Index+1 && !r.Start
}

// Bytes returns the memory that r holds.
func (r *Reference) Bytes() (total int) {
	for _, tensors := range []Tensors{r.Inputs, r.results} {
		for _, t := range tensors {
			total += len(t.Bytes())
		}
	}
	return total
}

// Source returns a copy of g with no rewrites but those without which it could not run. A model that already rounds its
// activations has no one exact result, so it gets the pipeline by which it would be compiled.
func Source(ctx context.Context, g *graph.Graph, compile passes.Pipeline, limits graph.Limits) (*graph.Graph, error) {
	g, env := g.Clone(), &passes.Env{Limits: limits}
	necessary := slices.DeleteFunc(canonical.Pipeline(), func(p passes.Pass) bool {
		return p.Name != "widen-float16" && p.Name != "expand"
	})
	if err := necessary.Run(ctx, g, env); err != nil {
		return nil, err
	}
	for n := range g.Walk() {
		if quant.Quantizes(n) || n.Is("DynamicQuantizeLinear") {
			return g, compile.Run(ctx, g, env)
		}
	}
	return g, nil
}

// NewJudge returns the judge of graphs like other, which is canonical. It gives source, a result of [Source], the
// further outputs that [Judge.Reference] needs.
func NewJudge(source, other *graph.Graph, c Config) (*Judge, error) {
	j := &Judge{Config: c}
	for _, o := range source.Outputs() {
		j.outputs = append(j.outputs, describe(o))
	}
	if len(j.outputs) == 0 {
		return nil, errors.New("the model has no outputs")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Metrics)) {
		if !slices.Contains(j.Outputs(), name) {
			return nil, fmt.Errorf("a metric is given for %q, and the model's outputs are %q", name, j.Outputs())
		}
	}
	if !slices.ContainsFunc(j.Outputs(), j.matters) {
		return nil, errors.New("every output has the metric none, which leaves nothing to judge")
	}
	j.tape.rewind(nil)
	return j, j.exposeDecisions(source, other)
}

// Outputs returns the names of the source's own outputs.
func (j *Judge) Outputs() (names []string) {
	for _, o := range j.outputs {
		names = append(names, o.name)
	}
	return names
}

func (j *Judge) matters(output string) bool {
	m, given := j.Metrics[output]
	return !given || m.New != nil
}

// Reference copies a sample, and the results that the source graph has just given for it.
func (j *Judge) Reference(ctx context.Context, sample calib.Sample, index int, results Tensors) (*Reference, error) {
	mask, err := j.Padding.Find(ctx, sample.Inputs)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", sample.Name, err)
	}
	for _, o := range j.outputs {
		if m, t := j.Metrics[o.name], results[o.name]; !m.Suits(t) {
			const format = "the metric %s needs at least %d numbers along the last axis, and output %q has the shape %v"
			return nil, fmt.Errorf(format, m.Name, m.MinWidth, o.name, t.Shape())
		}
	}
	sample.Inputs = clone(sample.Inputs)
	r := &Reference{Sample: sample, Index: index, mask: mask, results: clone(results), script: j.tape.rewind(nil)}
	j.moveReads(r.script, r.results)
	return r, nil
}

func clone(tensors Tensors) Tensors {
	copies := make(Tensors, len(tensors))
	for name, t := range tensors {
		copies[name] = t.Clone()
	}
	return copies
}

// Seeded returns the context for a run on the sample with that index. All forms of a model draw the same noise in it.
func Seeded(ctx context.Context, index int) context.Context {
	return runtime.WithSeed(ctx, uint64(index))
}

// A Runner runs a model on references in turn. It replays the decisions that its graph was cut at, and feeds the model
// its own state for as long as the frames are consecutive.
type Runner struct {
	judge   *Judge
	session *runtime.Session
	last    *Reference
	results Tensors
}

// NewRunner returns a runner of a session.
func (j *Judge) NewRunner(session *runtime.Session) *Runner {
	return &Runner{judge: j, session: session, results: Tensors{}}
}

// Run returns the model's results for r. They are valid until the next call.
func (run *Runner) Run(ctx context.Context, r *Reference) (Tensors, error) {
	inputs := maps.Clone(r.Inputs)
	for _, v := range run.session.Inputs() {
		if strings.HasPrefix(v.Name(), decidedPrefix) {
			inputs[v.Name()] = r.results[v.Name()]
		}
	}
	for output, input := range run.judge.State {
		if r.Follows(run.last) {
			inputs[input] = run.results[output]
		}
	}
	run.last = r
	run.judge.tape.rewind(r.script)
	err := run.session.RunInto(Seeded(ctx, r.Index), inputs, run.results)
	run.judge.moveReads(run.judge.tape.rewind(nil), run.results)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.Name, err)
	}
	for _, o := range run.judge.outputs {
		if run.results[o.name] == nil {
			return nil, fmt.Errorf("it has no output %q", o.name)
		}
	}
	return run.results, nil
}
