package quantize

import (
	"context"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/internal/evaluate"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/runtime"
)

// A LabelScorer scores choices on the labels of the held-out samples, by the top class of the graph's first output.
type LabelScorer struct {
	Trials
	data    *Data
	answers map[int][]int // by the index of a held-out sample
	rows    int
	right   int // the float model's score
}

// NewLabelScorer takes a label for each row of each sample's first output, in order.
func NewLabelScorer(ctx context.Context, t Trials, data *Data, labels []int) (*LabelScorer, error) {
	session, err := t.session(ctx, t.Float())
	if err != nil {
		return nil, err
	}
	e, rows := &LabelScorer{Trials: t, data: data, answers: map[int][]int{}}, 0
	var predictions []int
	err = data.each(ctx, func(i int, sample calib.Sample) error {
		classes, err := classify(ctx, session, sample, i)
		predictions = append(predictions, classes...)
		rows += len(classes)
		if rows <= len(labels) && (data.held(i) || data.holding == 0) {
			e.answers[i] = labels[rows-len(classes) : rows]
			e.rows, e.right = e.rows+len(classes), e.right+measure.Agreeing(classes, e.answers[i])
		}
		t.Engine.Progress.report("scoring", i+1, data.count)
		return err
	})
	if err == nil {
		err = measure.CheckLabels(t.Outputs()[0], predictions, labels)
	}
	return e, err
}

// session returns one of the graph that c describes, which takes its own decisions.
func (t Trials) session(ctx context.Context, c Choice) (*runtime.Session, error) {
	g, err := t.Build(ctx, c, t.trialEnv())
	if err != nil {
		return nil, err
	}
	return t.Open(ctx, g, nil)
}

func classify(ctx context.Context, session *runtime.Session, sample calib.Sample, index int) ([]int, error) {
	outputs, err := session.Run(evaluate.Seeded(ctx, index), sample.Inputs)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", sample.Name, err)
	}
	return measure.Classes(outputs[session.Outputs()[0].Name]), nil
}

// Rows returns the number of predictions that are scored.
func (e *LabelScorer) Rows() int { return e.rows }

// Drop returns the points of accuracy that c loses against the float model.
func (e *LabelScorer) Drop(ctx context.Context, c Choice) (float64, error) {
	session, err := e.session(ctx, c)
	if err != nil {
		return 0, err
	}
	right := 0
	err = e.data.each(ctx, func(i int, sample calib.Sample) error {
		if e.answers[i] == nil {
			return nil
		}
		classes, err := classify(ctx, session, sample, i)
		right += measure.Agreeing(classes, e.answers[i])
		return err
	})
	return 100 * float64(e.right-right) / float64(e.rows), err
}

// MeetLabels steps c down until it loses at most maxDrop points, and returns what it then loses. Accuracy is too coarse to
// rank steps by, so it asks for a little more SQNR each time.
func (s *Search) MeetLabels(
	ctx context.Context, e *LabelScorer, c Choice, check Check, maxDrop float64,
) (Choice, Check, float64, error) {
	const stride = 2 // dB
	for {
		drop, err := e.Drop(ctx, c)
		if err != nil || drop <= maxDrop {
			return c, check, drop, err
		}
		reached := measure.Decibels(slices.Max(check.bound))
		lower, result, err := s.Meet(ctx, c, reached+stride)
		if err != nil || slices.Equal(lower, c) {
			return c, check, drop, err
		}
		c, check = lower, result
	}
}
