package qcompile

import (
	"context"
	"errors"
	"regexp"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/internal/quantize"
	"github.com/qcompile/qcompile/metric"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/plan"
)

// Values for [QuantizeOptions.MinSQNR].
const (
	DefaultMinSQNR = 20 // the default accuracy budget, in dB
	NoSearch       = -1 // the result is measured, but no layer is stepped down for it
)

// The default budgets for 4-bit weights, which give a single layer little more than 20 dB.
const (
	DefaultMinSQNR4Bits        = 12
	DefaultMinSQNR4BitsDecoder = 10 // a KL divergence of 0.2 nats
)

// SearchStage is the first stage after the fastest plan has been checked.
const SearchStage = quantize.RankingStage

// QuantizeOptions configures [Quantize] and [Calibrate]. The zero value is the default.
type QuantizeOptions struct {
	Options

	// MinSQNR is the accuracy budget: the least signal-to-noise ratio, in dB, of the worst output. If it is 0, it is
	// the default for WeightBits, unless Labels is set. See also [NoSearch].
	MinSQNR float64
	// Metrics says how the outputs that it names are judged, in place of the default. MinSQNR bounds their noise.
	Metrics map[string]metric.Metric
	// Labels, if not nil, has the true class of each row of the first output, over all samples in order. The result may
	// then lose at most MaxDrop points of accuracy on the half of the samples that is held out.
	Labels  []int
	MaxDrop float64

	// WeightBits is 8, which is the default, or 4. At 4, dense layers get int4 weights with a scale for each block of
	// 32 inputs, and go back to 8 bits where the budget needs that.
	WeightBits int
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
	// Opset is the one that the result will be written at, if not the default, so that that very file is checked.
	Opset int
	// Hurry, if set, is asked between the steps of the search, whose start Progress hears of as [SearchStage]. Once it
	// returns true, the search settles for a plan that is within budget but may be slower.
	Hurry func() bool
	// Progress, if set, is told how far each stage is. The total is 0 if it is not known.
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

// Quantize returns an INT8 form of the model, which it does not change. Its file, read back, is within budget against
// the model as it was given, or else the error wraps [ErrBudget].
//
// It goes through the samples a few times, and they must be the same each time. A quarter of them are held out, to
// check the result. With nil samples and no table, ranges are found at run time, and accuracy is not checked.
func Quantize(ctx context.Context, model *models.Model, samples calib.Samples, o QuantizeOptions) (*Result, error) {
	q, err := newQuantizer(ctx, model, samples, o)
	if err == nil {
		err = q.run(ctx, model)
	}
	if err != nil {
		return nil, err
	}
	if p := q.result.Summary.Preprocessing; p != nil {
		err = p.Record(q.result.Model)
	}
	return &q.result, err
}
