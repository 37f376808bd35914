package qcompile

import (
	"context"

	"github.com/qcompile/qcompile/internal/quantize"
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/export"
	"github.com/qcompile/qcompile/plan"
)

// produce completes the result with the fastest model that is within budget.
func (q *quantizer) produce(ctx context.Context) error {
	builder := quantize.NewBuilder(quantize.Planner{Network: q.net, Ranges: q.ranges}, q.profile, q.Threads)
	choice, err := builder.Start(q.Plan, q.KeepFloat)
	if err != nil {
		return err
	}
	if q.data == nil {
		return q.build(ctx, builder, choice)
	}
	trials := &quantize.Trials{
		Builder: builder, Judge: q.judge, Engine: q.engine, References: q.references,
		Samples: q.data.Len(), HeldOut: q.data.Holding(),
		Untimed: q.decoder != nil || q.splitter != nil, // the time of a prompt says little of generation's
	}
	if done, err := q.tryFirst(ctx, trials, choice); done || err != nil {
		return err
	}
	if q.MinSQNR > 0 && q.judge.Decisions() > 0 {
		choice = trials.SpareDecisions(choice)
	}
	search := quantize.NewSearch(builder, trials, q.Progress, q.Hurry)
	for {
		if choice, err = q.choose(ctx, search, trials, choice); err != nil {
			return err
		}
		if err := q.build(ctx, builder, choice); err != nil {
			return err
		}
		check, err := q.verify(ctx, trials)
		if err != nil {
			return err
		}
		// The file is checked on more samples than the search could afford. If those tell against it, they join in.
		if s := &q.result.Summary; s.MinSQNR == 0 || *s.SQNR >= s.MinSQNR || !trials.CheckAll() {
			q.qualify(search.Hurried)
			return s.verdict(check.MeasuredSQNR())
		}
	}
}

// tryFirst completes the result with a decoder's first choice, and reports whether that is within budget. It mostly is,
// and weights in blocks have no use for spare accuracy, so a trial before the file's own check would be wasted.
func (q *quantizer) tryFirst(ctx context.Context, trials *quantize.Trials, choice quantize.Choice) (bool, error) {
	if q.decoder == nil || q.net.NeedsRanges() || q.Labels != nil || q.MinSQNR <= 0 {
		return false, nil
	}
	if err := q.build(ctx, trials.Builder, choice); err != nil {
		return false, err
	}
	check, err := q.verify(ctx, trials)
	if err != nil || !check.Reaches(q.MinSQNR) {
		return false, err
	}
	q.result.Summary.MinSQNR = q.MinSQNR
	q.qualify(false)
	return true, nil
}

// choose returns the fastest choice that is within budget, starting from the given one.
func (q *quantizer) choose(
	ctx context.Context, search *quantize.Search, trials *quantize.Trials, choice quantize.Choice,
) (_ quantize.Choice, err error) {
	var check quantize.Check
	summary := &q.result.Summary
	if q.MinSQNR > 0 {
		summary.MinSQNR = q.MinSQNR
		choice, check, err = search.Meet(ctx, choice, q.MinSQNR)
	} else if q.Labels != nil {
		check, err = trials.Check(ctx, choice)
	}
	switch {
	case err != nil:
	case q.Labels != nil:
		var scorer *quantize.LabelScorer
		if scorer, err = quantize.NewLabelScorer(ctx, *trials, q.data, q.Labels); err == nil {
			summary.Accuracy = &Accuracy{Predictions: scorer.Rows(), MaxDrop: q.MaxDrop}
			choice, _, summary.Accuracy.Drop, err = search.MeetLabels(ctx, scorer, choice, check, q.MaxDrop)
		}
	case q.MinSQNR > 0 && q.judge.Decisions() == 0: // with decisions, each spare dB keeps near ties from flipping
		choice, _, err = search.Widen(ctx, choice, check, q.MinSQNR, gemm.Best().Loops())
	}
	return choice, err
}

// build gives the result the graph, the plan and the summary of a choice.
func (q *quantizer) build(ctx context.Context, builder *quantize.Builder, choice quantize.Choice) (err error) {
	q.result.Plan = &plan.Plan{Model: q.hash, Nodes: q.net.Plan(choice, q.profile)}
	q.summarize(choice)
	q.result.Model.Graph, err = builder.Build(ctx, choice, q.engine.Env)
	if err != nil {
		return err
	}
	if q.splitter != nil {
		return q.splitter.split(ctx, builder, choice)
	}
	return export.Pipeline(*q.Target).Run(ctx, q.result.Model.Graph, &q.engine.Env)
}

// verify measures the result as a user will get it, and notes in the summary what to expect of it.
func (q *quantizer) verify(ctx context.Context, trials *quantize.Trials) (quantize.Check, error) {
	model, err := q.readBack(q.result.Model)
	if err != nil {
		return quantize.Check{}, err
	}
	o := q.Options
	o.Watch = passes.Watch{}
	g, err := o.canonicalize(ctx, model.Graph)
	if err != nil {
		return quantize.Check{}, err
	}
	v, err := trials.Verify(ctx, g, q.Labels != nil)
	if err != nil {
		return quantize.Check{}, err
	}
	findings, sqnr := newFindings(q.judge, v.Expected(), v.Tally, v.Description, v.Times)
	s := &q.result.Summary
	s.Findings, s.SQNR, s.Int8MACPercent = findings, &sqnr, &v.MACPercent
	return v.Check, nil
}

// readBack returns what a model's file reads as.
func (q *quantizer) readBack(model *models.Model) (*models.Model, error) {
	reading := models.ReadOptions{Ops: model.Graph.Ops(), Limits: q.Limits}
	return model.ReadBack(models.WriteOptions{Opset: q.Opset}, reading)
}
