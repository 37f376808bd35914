package qcompile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/quantize"
	"github.com/qcompile/qcompile/internal/tokens"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/balance"
	"github.com/qcompile/qcompile/passes/lower"
	"github.com/qcompile/qcompile/plan"
)

// Values for [QuantizeOptions.MinSQNR].
const (
	DefaultMinSQNR = 20 // the default accuracy budget, in dB
	NoSearch       = -1 // the result is measured, but no layer is stepped down for it
)

// QuantizeOptions configures [Quantize] and [Calibrate]. The zero value is the default.
type QuantizeOptions struct {
	Options

	// MinSQNR is the accuracy budget: the least signal-to-noise ratio, in dB, of the worst output. If it is 0, it is
	// [DefaultMinSQNR], unless Labels is set. See also [NoSearch].
	MinSQNR float64
	// Labels, if not nil, has the true class of each row of the first output, over all samples in order. The result may
	// then lose at most MaxDrop points of accuracy on the half of the samples that is held out.
	Labels  []int
	MaxDrop float64

	// Target is the runtime that the file is for. If it is nil, it is [plan.CPU].
	Target *plan.Target
	// Observer chooses ranges. The default is [calib.Auto].
	Observer calib.Observer
	// Table, if not nil, gives the ranges. Samples then serve only to fit the weights and to check the result.
	Table *calib.Table
	// Plan, if not nil, has decisions that are kept as they are.
	Plan *plan.Plan
	// KeepFloat, if not nil, matches the names of nodes that stay in float, whatever Plan says.
	KeepFloat *regexp.Regexp
	// State, if not empty, makes the samples consecutive frames of a stream.
	State State

	// Balance, if not nil, takes the place of the standard pipeline that runs after calibration.
	Balance passes.Pipeline
	// Progress, if set, is told how far each stage is.
	Progress func(stage string, done, total int)
}

// A Result is a quantized model, and how it came to be.
type Result struct {
	Model *models.Model
	// Plan has the decision for each node. It can be edited and given to another call.
	Plan *plan.Plan
	// Table has the statistics that the ranges came from. It is nil if there were neither samples nor a table.
	Table   *calib.Table
	Summary Summary
}

// ErrBudget is wrapped by the error for a budget that is missed with no node left to step down, as when a given plan
// holds a sensitive layer in 8 bits.
var ErrBudget = errors.New("the accuracy budget is out of reach")

// ErrOtherModel is wrapped by the error for a table or a plan that was made for another model.
var ErrOtherModel = errors.New("made for another model")

// Calibrate runs the model on all the samples, and returns a table for [QuantizeOptions.Table]. Tables from shards of a
// data set merge into the table of the whole.
func Calibrate(
	ctx context.Context, model *models.Model, samples calib.Samples, o QuantizeOptions,
) (*calib.Table, error) {
	if samples == nil {
		return nil, errNoSamples
	}
	q, err := newQuantizer(ctx, model, samples, o)
	if err != nil {
		return nil, err
	}
	return q.calibrate(ctx)
}

// Quantize returns an INT8 form of the model, which it does not change. The result is within budget, or else the error
// wraps [ErrBudget].
//
// It goes through the samples a few times, and they must be the same each time. A quarter of them are held out, to
// check the result. With nil samples and no table, ranges are found at run time, and accuracy is not checked.
func Quantize(ctx context.Context, model *models.Model, samples calib.Samples, o QuantizeOptions) (*Result, error) {
	q, err := newQuantizer(ctx, model, samples, o)
	if err != nil {
		return nil, err
	}
	if err := q.learn(ctx); err != nil {
		return nil, err
	}
	choice, err := q.choose(ctx)
	if err != nil {
		return nil, err
	}
	q.result.Plan = &plan.Plan{Model: q.hash, Nodes: q.net.Plan(choice, q.profile)}
	q.summarize(choice)
	if q.result.Model.Graph, err = q.builder.Build(ctx, choice, q.engine.Env); err != nil {
		return nil, err
	}
	if p := q.result.Summary.Preprocessing; p != nil {
		err = p.Record(q.result.Model)
	}
	return &q.result, err
}

// A quantizer takes a model through the stages, and holds what each returns.
type quantizer struct {
	QuantizeOptions
	hash   string
	engine quantize.Engine
	data   *quantize.Data // nil without samples
	result Result

	net        *quantize.Network
	ranges     *quantize.Ranges
	profile    *quantize.Profile
	references quantize.References
	builder    *quantize.Builder
}

func newQuantizer(
	ctx context.Context, model *models.Model, samples calib.Samples, o QuantizeOptions,
) (*quantizer, error) {
	if o.Labels == nil {
		o.MinSQNR = cmp.Or(o.MinSQNR, DefaultMinSQNR)
	}
	o.Target = cmp.Or(o.Target, new(plan.CPU()))
	q := &quantizer{QuantizeOptions: o, hash: model.Hash(), result: Result{Model: new(*model), Table: o.Table}}
	err := q.check(model.Graph, samples)
	if err != nil {
		return nil, err
	}
	if samples != nil {
		if samples, err = fit(ctx, model, samples, o.State, o.Options); err == nil {
			q.data, err = quantize.Count(ctx, samples)
		}
		if err == nil && q.data.Len() == 1 && len(o.State) == 0 {
			if rows := byRow(ctx, model, samples, o.Options); rows != nil {
				q.data, err = quantize.Count(ctx, rows)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	q.result.Model.Graph = nil // from here on, nothing of ours keeps alive the weights that passes replace
	g, err := o.canonicalizeForFile(ctx, model.Graph)
	if err != nil {
		return nil, err
	}
	if err := quantize.CheckSource(g, *o.Target); err != nil {
		return nil, err
	}
	q.net, q.ranges, q.profile = quantize.Survey(g, *o.Target), quantize.NewRanges(nil, o.Observer, *o.Target), new(quantize.Profile)
	q.engine = quantize.Engine{
		Lower: pipeline(o.Lower, lower.Pipeline), Env: *o.env(), Runtime: o.runtime(), Progress: o.Progress,
	}
	q.engine.Padding, err = tokens.NewFinder(ctx, g, o.runtime())
	return q, err
}

// check refuses options that don't suit the model, or each other.
func (q *quantizer) check(g *graph.Graph, samples calib.Samples) error {
	switch {
	case q.Table != nil && q.Table.Model != q.hash:
		return fmt.Errorf("the table was %w: its hash is %.12s, not %.12s", ErrOtherModel, q.Table.Model, q.hash)
	case q.Plan != nil && q.Plan.Model != q.hash:
		return fmt.Errorf("the plan was %w: its hash is %.12s, not %.12s", ErrOtherModel, q.Plan.Model, q.hash)
	case q.Labels != nil && samples == nil:
		return errors.New("there are labels but no samples")
	case math.IsNaN(q.MinSQNR) || !(q.MaxDrop >= 0):
		return fmt.Errorf("the budget of %g dB and %g points makes no sense", q.MinSQNR, q.MaxDrop)
	case len(g.Outputs()) == 0:
		return errors.New("the model has no outputs")
	}
	return checkTarget(q.Target, g.Ops())
}

func checkTarget(t *plan.Target, set *graph.OpSet) error {
	groups := []int{2, 4, 8}
	valid := slices.Contains(groups, t.MinGroup) && slices.Contains(groups, t.MaxGroup) && t.MinGroup <= t.MaxGroup
	if !valid && (t.MinGroup != 0 || t.MaxGroup != 0) {
		return fmt.Errorf("target %q has groups from %d to %d, want two of %v in order, or both 0",
			t.Name, t.MinGroup, t.MaxGroup, groups)
	}
	for _, name := range t.Layers {
		if set.Lookup(name) == nil {
			return fmt.Errorf("target %q has the layer %q, which is no operator", t.Name, name)
		}
	}
	return nil
}

func (q *quantizer) calibrate(ctx context.Context) (*calib.Table, error) {
	table, err := quantize.Calibrate(ctx, q.net, q.data, q.engine)
	if err != nil {
		return nil, err
	}
	table.Model = q.hash
	return table, nil
}

// learn gathers all that the table and the samples can tell.
func (q *quantizer) learn(ctx context.Context) (err error) {
	switch {
	case q.Labels != nil:
		q.data.HoldOutHalf()
	case q.data != nil:
		q.data.HoldOut()
	}
	if q.data != nil && q.Table == nil {
		q.result.Table, err = q.calibrate(ctx)
	}
	if err == nil && q.result.Table != nil {
		balancing := pipeline(q.Balance, q.balancing)
		q.net, q.ranges, err = quantize.Balance(ctx, q.net, q.result.Table, q.Observer, balancing, q.engine)
	}
	if err == nil && q.data != nil {
		q.profile, q.references, err = quantize.Fit(ctx, q.net, q.data, q.engine)
	}
	return err
}

// choose returns the fastest choice that is within budget, and notes in the summary what it reached.
func (q *quantizer) choose(ctx context.Context) (quantize.Choice, error) {
	q.builder = quantize.NewBuilder(quantize.Planner{Network: q.net, Ranges: q.ranges}, q.profile, q.Threads)
	choice, err := q.builder.Start(q.Plan, q.KeepFloat)
	if err != nil || q.data == nil {
		return choice, err
	}
	var check quantize.Check
	trials := quantize.Trials{Builder: q.builder, References: q.references, Engine: q.engine}
	search, summary := quantize.NewSearch(q.builder, trials, q.Progress), &q.result.Summary
	if q.MinSQNR > 0 {
		summary.MinSQNR = q.MinSQNR
		choice, check, err = search.Meet(ctx, choice, q.MinSQNR)
	} else {
		check, err = trials.Check(ctx, choice)
	}
	switch {
	case err != nil:
	case q.Labels != nil:
		var scorer *quantize.LabelScorer
		if scorer, err = quantize.NewLabelScorer(ctx, trials, q.data, q.Labels); err == nil {
			summary.Accuracy = &Accuracy{Predictions: scorer.Rows(), MaxDrop: q.MaxDrop}
			choice, check, summary.Accuracy.Drop, err = search.MeetLabels(ctx, scorer, choice, check, q.MaxDrop)
		}
	case q.MinSQNR > 0:
		choice, check, err = search.Widen(ctx, choice, check, q.MinSQNR)
	}
	if err != nil {
		return nil, err
	}
	db, output := check.SQNR()
	summary.SQNR, summary.WorstOutput, summary.Int8MACPercent = &db, q.net.Outputs()[output].Name, &check.MACPercent
	return choice, summary.verdict()
}

// balancing returns the standard pipeline for after calibration.
func (q *quantizer) balancing() passes.Pipeline {
	if q.MinSQNR < 0 && q.Labels == nil { // with no budget, nothing asks for a slower model
		return balance.Pipeline().Drop("smooth-int8")
	}
	return balance.Pipeline()
}
