package qcompile

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/decoding"
	"github.com/qcompile/qcompile/internal/evaluate"
	"github.com/qcompile/qcompile/internal/quantize"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/balance"
	"github.com/qcompile/qcompile/passes/lower"
	"github.com/qcompile/qcompile/plan"
)

// A quantizer takes a model through the stages, and holds what each returns.
type quantizer struct {
	QuantizeOptions
	hash     string
	decoder  *decoding.Ports // nil for another kind of model
	splitter *splitter       // nil unless the model is the chain of an encoder-decoder
	engine   quantize.Engine
	result   Result

	data       *quantize.Data // nil without samples, as are the judge and the references
	judge      *evaluate.Judge
	references []*evaluate.Reference
	net        *quantize.Network
	ranges     *quantize.Ranges
	profile    *quantize.Profile
}

func newQuantizer(
	ctx context.Context, model *models.Model, samples calib.Samples, o QuantizeOptions,
) (*quantizer, error) {
	decoder := decoderPorts(model)
	o, err := o.forWaveform(model).withDefaults(decoder)
	if err != nil {
		return nil, err
	}
	q := &quantizer{QuantizeOptions: o, hash: model.Hash(), result: Result{Model: new(*model), Table: o.Table}}
	q.decoder = decoder
	err = q.check(model.Graph, samples)
	if err == nil && samples != nil {
		q.data, err = q.count(ctx, model, samples)
	}
	if err != nil {
		return nil, err
	}
	if decoder != nil && q.data != nil {
		q.data.FitTo(decoding.IDs, fittedTokens)
	}
	q.result.Model.Graph = nil // from here on, nothing of ours keeps alive the weights that passes replace
	g, err := o.canonicalizeForFile(ctx, model.Graph)
	if err != nil {
		return nil, err
	}
	if err := quantize.CheckSource(g, *o.Target); err != nil {
		return nil, err
	}
	q.net = quantize.Survey(g, *o.Target)
	q.ranges, q.profile = quantize.NewRanges(nil, o.Observer, *o.Target), new(quantize.Profile)
	q.engine = quantize.Engine{
		Lower: pipeline(o.Lower, lower.Pipeline), Env: *o.env(), Runtime: o.measuring(g), Progress: o.Progress,
	}
	if q.data != nil {
		q.engine.Padding, err = o.ignorablePadding(ctx, g)
	}
	return q, err
}

// run takes the model through the rest of the stages.
func (q *quantizer) run(ctx context.Context, model *models.Model) (err error) {
	if q.data != nil {
		err = q.collect(ctx, model)
	}
	if err == nil {
		err = q.learn(ctx)
	}
	if err == nil {
		err = q.produce(ctx)
	}
	return err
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

// count fits the samples to the model. If there is only one, whose rows are independent, each row becomes a sample.
func (q *quantizer) count(ctx context.Context, model *models.Model, samples calib.Samples) (*quantize.Data, error) {
	samples, err := fit(ctx, model, samples, q.State, q.Options)
	if err != nil {
		return nil, err
	}
	data, err := quantize.Count(ctx, samples)
	if err == nil && data.Len() == 1 && len(q.State) == 0 {
		if rows := byRow(ctx, model, samples, q.Options); rows != nil {
			return quantize.Count(ctx, rows)
		}
	}
	return data, err
}

// collect holds some samples out, and keeps what the model, as it was given, makes of those that will be checked.
func (q *quantizer) collect(ctx context.Context, model *models.Model) error {
	if q.Labels != nil {
		q.data.HoldOutHalf()
	} else {
		q.data.HoldOut()
	}
	config := evaluate.Config{Metrics: q.Metrics, State: q.State}
	if q.ZeroPadding {
		config.Padding = q.engine.Padding
	}
	judge, source, err := q.openSource(ctx, model, q.net.Graph(), config)
	if err == nil {
		q.judge = judge
		q.references, err = quantize.Collect(ctx, judge, source, q.data, q.Progress)
	}
	return err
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
	if q.data != nil && q.Table == nil && q.net.NeedsRanges() {
		q.result.Table, err = q.calibrate(ctx)
	}
	balancing := pipeline(q.Balance, q.balancing)
	if err == nil && q.result.Table != nil {
		q.net, q.ranges, err = quantize.Balance(ctx, q.net, q.result.Table, q.Observer, q.Plan, balancing, q.engine)
	}
	if err == nil && q.data != nil && len(balancing) > 0 && q.net.Uneven() {
		q.net, err = quantize.Level(ctx, q.net, q.data, q.engine)
	}
	if err == nil && q.data != nil {
		q.profile, err = quantize.Fit(ctx, q.net, q.data, q.engine)
	}
	return err
}

// balancing returns the standard pipeline for after calibration.
func (q *quantizer) balancing() passes.Pipeline {
	if q.MinSQNR < 0 && q.Labels == nil { // with no budget, nothing asks for a slower model
		return balance.Pipeline().Drop("smooth-int8")
	}
	return balance.Pipeline()
}
