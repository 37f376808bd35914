package qcompile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/internal/evaluate"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/internal/tokens"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/tensor"
)

// CompareOptions configures [Compare]. The zero value is the default.
type CompareOptions struct {
	Options
	// Labels, if not nil, has the true class of each row of the first output, over all samples in order.
	Labels []int
	// State, if not empty, makes the samples consecutive frames. Each model is fed its own state.
	State State
	// Layers asks for the view by layer too. It takes about four more runs on each of at most 16 of the samples.
	Layers bool
	// Progress, if set, is told how many samples are done.
	Progress func(done int)
}

// A Comparison is how closely one model follows another. Padded positions of per-token outputs are left out.
type Comparison struct {
	Samples int `json:"samples"`
	// Preprocessing is how the samples were made from images, or nil.
	Preprocessing *calib.Preprocessing `json:"preprocessing,omitempty"`
	// SQNR is that of the worst output, in dB. It is 300 for an exact match.
	SQNR    float64       `json:"sqnr_db"`
	Outputs []OutputError `json:"outputs"`
	// Agreement is the percentage of the first output's rows in which both models put the same class first.
	Agreement float64 `json:"top1_agreement_percent"`
	// Top1 is the percentage of labels that each model gets right, the reference first. It is nil without labels.
	Top1 []float64 `json:"top1_percent,omitempty"`

	// Layers has the reference's layers in order, if they were asked for. They were measured on LayerSamples samples,
	// on which all the steps of a run of the other model took MS milliseconds.
	Layers       []Layer `json:"layers,omitempty"`
	LayerSamples int     `json:"layer_samples,omitempty"`
	MS           float64 `json:"ms,omitempty"`
}

// An OutputError is the difference in one output.
type OutputError struct {
	Name string `json:"name"`
	// SQNR is the variance of the reference over the mean squared error, in dB.
	SQNR float64 `json:"sqnr_db"`
	// MaxError is the greatest absolute difference.
	MaxError float64 `json:"max_error"`
	// Drift is the SQNR of consecutive, equal parts of a stream. It is nil without state.
	Drift []float64 `json:"drift_db,omitempty"`
}

// Compare runs both models on the samples, and measures the second against the first.
//
// With [CompareOptions.Layers], samples may be nil. Nothing is run then, and the result only describes the layers.
func Compare(
	ctx context.Context, reference, other *models.Model, samples calib.Samples, o CompareOptions,
) (result *Comparison, err error) {
	var some selection
	switch {
	case samples != nil:
		result, some, err = compareOutputs(ctx, reference, other, samples, o)
	case o.Layers:
		result = &Comparison{}
	default:
		err = errNoSamples
	}
	if err == nil && o.Layers {
		err = result.addLayers(ctx, reference, other, some, o.Options)
	}
	if err != nil {
		return nil, err
	}
	return result, nil
}

var errNoSamples = errors.New("there are no samples")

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
		if err != nil {
			return nil, some, err
		}
		inputs, err := c.streams[0].record(ctx, sample)
		if err != nil {
			return nil, some, err
		}
		if err := c.add(ctx, sample, inputs); err != nil {
			return nil, some, fmt.Errorf("%s: %w", sample.Name, err)
		}
		if o.Layers {
			some.add(inputs)
		}
		if o.Progress != nil {
			o.Progress(c.samples)
		}
	}
	result, err := c.finish()
	return result, some, err
}

// A comparer accumulates a comparison. Its pairs have the reference first.
type comparer struct {
	CompareOptions
	streams [2]*Stream
	finder  *tokens.Finder
	names   []string
	tally   *evaluate.Tally

	samples            int
	predictions        [2][]int // of each row of the first output, padding included; only if there are labels
	preprocessing      *calib.Preprocessing
	realRows, agreeing int
}

func newComparer(ctx context.Context, reference, other *models.Model, o CompareOptions) (*comparer, error) {
	c := &comparer{CompareOptions: o}
	for i, model := range []*models.Model{reference, other} {
		session, err := Compile(ctx, model, o.Options)
		if err == nil {
			c.streams[i], err = NewStream(session, o.State)
		}
		if err != nil {
			return nil, fmt.Errorf("the %s model: %w", [...]string{"first", "second"}[i], err)
		}
	}
	for _, output := range reference.Graph.Outputs() {
		c.names = append(c.names, output.Name)
	}
	c.tally = evaluate.NewTally(reference.Graph.Outputs())
	if len(c.names) == 0 {
		return nil, errors.New("the reference model has no outputs")
	}
	o.Watch = passes.Watch{}
	g, err := o.canonicalize(ctx, reference.Graph)
	if err == nil {
		c.finder, err = tokens.NewFinder(ctx, g, o.runtime())
	}
	return c, err
}

// add runs the other model on a sample, which the reference has just run with the given inputs.
func (c *comparer) add(ctx context.Context, sample calib.Sample, inputs map[string]*tensor.Tensor) (err error) {
	results := [2]map[string]*tensor.Tensor{c.streams[0].outputs}
	if sample.Start {
		c.streams[1].Reset()
	}
	if results[1], err = c.streams[1].Run(ctx, sample.Inputs); err != nil {
		return fmt.Errorf("the second model: %w", err)
	}
	mask, err := c.finder.Find(ctx, inputs)
	if err != nil {
		return err
	}
	if _, err := c.tally.Add(&evaluate.Reference{Mask: mask, Outputs: results[0]}, results[1]); err != nil {
		return err
	}
	var real [2][]int
	for i, outputs := range results {
		real[i] = measure.Classes(mask.Real(outputs[c.names[0]]))
		if c.Labels != nil {
			c.predictions[i] = append(c.predictions[i], measure.Classes(outputs[c.names[0]])...)
		}
	}
	c.samples, c.preprocessing = c.samples+1, sample.Preprocessing
	c.realRows, c.agreeing = c.realRows+len(real[0]), c.agreeing+measure.Agreeing(real[0], real[1])
	return nil
}

func (c *comparer) finish() (*Comparison, error) {
	if c.samples == 0 {
		return nil, errNoSamples
	}
	percent := func(some, all int) float64 { return 100 * float64(some) / float64(max(1, all)) }
	result := &Comparison{Samples: c.samples, SQNR: measure.Ceiling, Agreement: percent(c.agreeing, c.realRows)}
	result.Preprocessing = c.preprocessing
	for i, name := range c.names {
		e := &c.tally.Errors[i]
		output := OutputError{Name: name, SQNR: e.Total.SQNR(), MaxError: e.Total.Worst()}
		if len(c.State) > 0 {
			output.Drift = e.Parts()
		}
		result.Outputs, result.SQNR = append(result.Outputs, output), min(result.SQNR, output.SQNR)
	}
	if c.Labels != nil {
		if err := measure.CheckLabels(c.names[0], c.predictions[0], c.Labels); err != nil {
			return nil, err
		}
		for _, classes := range c.predictions {
			result.Top1 = append(result.Top1, percent(measure.Agreeing(classes, c.Labels), len(c.Labels)))
		}
	}
	return result, nil
}
