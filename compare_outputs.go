package qcompile

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/evaluate"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/metric"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/runtime"
)

// learningSamples is how many of the first samples show how the outputs are to be judged, unless they are large.
const learningSamples, learningBytes = 32, 64 << 20

// compareOutputs also returns the samples that are kept for the layers.
func compareOutputs(
	ctx context.Context, reference, other *models.Model, samples calib.Samples, o CompareOptions,
) (*Comparison, selection, error) {
	var some selection
	c, err := newComparer(ctx, reference, other, o)
	if err != nil {
		return nil, some, err
	}
	fitting := calib.Options{Optional: slices.Collect(maps.Values(o.State))}
	for sample, err := range calib.Fit(samples, reference.Graph.Inputs(), fitting) {
		if err == nil {
			sample.Inputs, err = c.source.record(evaluate.Seeded(ctx, c.samples), sample)
		}
		if err == nil {
			err = c.add(ctx, sample)
		}
		if err != nil {
			return nil, some, err
		}
		if o.Layers {
			some.add(sample.Inputs)
		}
		if o.Progress != nil {
			o.Progress(c.samples)
		}
	}
	result, err := c.finish(ctx, reference)
	return result, some, err
}

// A comparer accumulates a comparison.
type comparer struct {
	CompareOptions
	judge   *evaluate.Judge
	source  *Stream
	session *runtime.Session // of the other model
	// free runs that session. replaying runs the model with the source's decisions, and is nil if there are none.
	free, replaying *evaluate.Runner

	samples     int
	first       calib.Sample
	pending     []*evaluate.Reference // that the other model has yet to run
	tally       *evaluate.Tally       // nil until the judge has learned from the first samples
	description *evaluate.Description
	predictions [2][]int // of each row of the first output, the source's first; only if there are labels
}

func newComparer(ctx context.Context, reference, other *models.Model, o CompareOptions) (*comparer, error) {
	c := &comparer{CompareOptions: o}
	c.Watch, c.Trace = passes.Watch{}, nil // the user watches one compilation: that of the second model
	g, err := o.canonicalize(ctx, other.Graph)
	if err != nil {
		return nil, fmt.Errorf("the second model: %w", err)
	}
	if err := c.openFirst(ctx, reference, g); err != nil {
		return nil, fmt.Errorf("the first model: %w", err)
	}
	if err := c.openSecond(ctx, other, g, o.Options); err != nil {
		return nil, fmt.Errorf("the second model: %w", err)
	}
	c.description = c.judge.NewDescription(o.Labels != nil)
	return c, nil
}

// openFirst takes the canonical graph of the second model.
func (c *comparer) openFirst(ctx context.Context, model *models.Model, other *graph.Graph) error {
	config := evaluate.Config{Metrics: c.Metrics, State: c.State}
	if c.ZeroPadding {
		g, err := c.canonicalize(ctx, model.Graph)
		if err == nil {
			config.Padding, err = c.ignorablePadding(ctx, g)
		}
		if err != nil {
			return err
		}
	}
	judge, session, err := c.openSource(ctx, model, other, config)
	if err == nil {
		c.judge = judge
		c.source, err = NewStream(session, c.State)
	}
	return err
}

// openSecond takes over g, the model's canonical graph.
func (c *comparer) openSecond(ctx context.Context, model *models.Model, g *graph.Graph, watched Options) (err error) {
	compile := func(o Options) (*runtime.Session, error) {
		canonical := *model
		o.Canonical, canonical.Graph = passes.Pipeline{}, g
		return Compile(ctx, &canonical, o)
	}
	if c.session, err = compile(watched); err != nil {
		return err
	}
	if _, err := NewStream(c.session, c.State); err != nil { // it checks the names
		return err
	}
	c.free = c.judge.NewRunner(c.session)
	if c.judge.Decisions() == 0 {
		return nil
	}
	if err := c.judge.Cut(g); err != nil {
		return err
	}
	session, err := compile(c.Options)
	c.replaying = c.judge.NewRunner(session)
	return err
}

// add takes in a sample that the source has just run.
func (c *comparer) add(ctx context.Context, sample calib.Sample) error {
	r, err := c.judge.Reference(ctx, sample, c.samples, c.source.outputs)
	if err != nil {
		return err
	}
	if c.samples == 0 {
		c.first = r.Sample
	}
	if c.Labels != nil {
		c.predictions[0] = append(c.predictions[0], measure.Classes(c.source.outputs[c.judge.Outputs()[0]])...)
	}
	c.samples, c.pending = c.samples+1, append(c.pending, r)
	if c.tally == nil && c.samples < learningSamples && c.samples*r.Bytes() < learningBytes {
		return nil
	}
	return c.runPending(ctx)
}

func (c *comparer) runPending(ctx context.Context) error {
	if c.tally == nil {
		c.judge.Learn(c.pending)
		c.tally = c.judge.NewTally()
	}
	for _, r := range c.pending {
		if err := c.run(ctx, r); err != nil {
			return fmt.Errorf("the second model: %w", err)
		}
	}
	c.pending = nil
	return nil
}

func (c *comparer) run(ctx context.Context, r *evaluate.Reference) error {
	results, err := c.free.Run(ctx, r)
	if err != nil {
		return err
	}
	c.description.Add(r, results)
	if c.Labels != nil {
		c.predictions[1] = append(c.predictions[1], measure.Classes(results[c.judge.Outputs()[0]])...)
	}
	if c.replaying != nil {
		if results, err = c.replaying.Run(ctx, r); err != nil {
			return err
		}
	}
	c.tally.Add(r, results)
	return nil
}

func (c *comparer) finish(ctx context.Context, reference *models.Model) (*Comparison, error) {
	if c.samples == 0 {
		return nil, errNoSamples
	}
	if err := c.runPending(ctx); err != nil {
		return nil, err
	}
	c.source, c.replaying = nil, nil // makes room for the compiled source
	compiled, err := Compile(ctx, reference, c.Options)
	if err != nil {
		return nil, fmt.Errorf("the first model: %w", err)
	}
	times, err := evaluate.Time(ctx, c.first.Inputs, compiled, c.session)
	if err != nil {
		return nil, err
	}
	noise := make([]float64, len(c.judge.Terms()))
	for term := range noise {
		noise[term] = c.tally.Noise(term)
	}
	result := &Comparison{Samples: c.samples, Preprocessing: c.first.Preprocessing}
	result.Findings, result.SQNR = newFindings(c.judge, noise, c.tally, c.description, times)
	for i, o := range c.description.Outputs {
		if len(c.State) > 0 {
			result.Outputs[i].Drift = o.Error.Parts()
		}
	}
	for _, figure := range result.Outputs[0].Figures {
		if figure.Name == metric.Agreement().New().Figure().Name {
			result.Agreement = &figure.Value
		}
	}
	if c.Labels != nil {
		result.Top1, err = c.accuracies()
	}
	return result, err
}

// accuracies returns the percentage of the labels that each model gets right.
func (c *comparer) accuracies() (percents []float64, err error) {
	if err := measure.CheckLabels(c.judge.Outputs()[0], c.predictions[0], c.Labels); err != nil {
		return nil, err
	}
	for _, classes := range c.predictions {
		percents = append(percents, 100*float64(measure.Agreeing(classes, c.Labels))/float64(len(c.Labels)))
	}
	return percents, nil
}
