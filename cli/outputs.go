package cli

import (
	"context"
	"slices"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/internal/files"
	"github.com/qcompile/qcompile/models"
)

// claimOutputs checks all that quantize will write. data may be nil.
func (q *quantizeCommand) claimOutputs(ctx context.Context, model *models.Model, data *calib.Dataset) error {
	inputs := append(q.inputs(model, data), q.table, q.plan, q.labels)
	if err := claim(ctx, inputs, q.output, q.savePlan, q.report); err != nil {
		return err
	}
	if !q.writing.ExternalData {
		return nil
	}
	_, err := files.WeightsFolders(q.output)
	return err
}

// write writes all the outputs, or none, and returns the paths of the model and its weights.
func (q *quantizeCommand) write(
	ctx context.Context, source string, data *calib.Dataset, r *qcompile.Result,
) ([]string, error) {
	var beside files.Set
	defer beside.Discard()
	if q.savePlan != "" {
		if err := beside.Add(ctx, q.savePlan, r.Plan.Write); err != nil {
			return nil, err
		}
	}
	if q.report != "" {
		page, err := q.explain(ctx, source, data, r)
		if err == nil {
			err = beside.Add(ctx, q.report, page)
		}
		if err != nil {
			return nil, err
		}
	}
	written, err := r.Model.WriteFiles(ctx, q.output, q.writing)
	if err != nil {
		return nil, err
	}
	return written, beside.Commit(context.WithoutCancel(ctx))
}

// A quantizeOutputs is a summary, and the files that go with its model.
type quantizeOutputs struct {
	*quantizeResult
	Weights        []string `json:"weights,omitempty"`
	Plan           string   `json:"plan,omitempty"`
	EarlierWeights []string `json:"earlier_weights,omitempty"`
}

func (q *quantizeCommand) nameFiles(summary *quantizeResult, weights []string) *quantizeOutputs {
	earlier := slices.DeleteFunc(files.WeightsBeside(q.output), func(path string) bool {
		return slices.Contains(weights, path)
	})
	return &quantizeOutputs{quantizeResult: summary, Weights: weights, Plan: q.savePlan, EarlierWeights: earlier}
}

func (r *quantizeOutputs) print(p *page) {
	for _, path := range r.EarlierWeights {
		p.line("Kept\t%s: earlier weights, which you can delete if no other model needs them", path)
	}
	for _, path := range r.Weights {
		p.line("Weights\t%s", path)
	}
	if r.Plan != "" {
		p.line("Plan\t%s", r.Plan)
	}
	r.quantizeResult.print(p)
}
