package cli

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/internal/files"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/plan"
)

// claimOutputs checks all that quantize will write. data may be nil.
func (q *quantizeCommand) claimOutputs(
	ctx context.Context, source string, model *models.Model, data *calib.Dataset,
) error {
	inputs := append(q.inputs(model, data), q.table, q.plan, q.labels)
	if q.writesFolder(source) {
		return q.claimFolder(ctx, model.CheckFolder, inputs)
	}
	if err := claim(ctx, inputs, q.output, q.savePlan, q.report); err != nil {
		return err
	}
	if !q.writing.ExternalData {
		return nil
	}
	_, err := files.WeightsFolders(q.output)
	return err
}

// writesFolder reports whether the output is a folder: its name ends with a slash, or the source is one and the output
// is not named as an ONNX file.
func (q *quantizeCommand) writesFolder(source string) bool {
	if os.IsPathSeparator(q.output[len(q.output)-1]) {
		return true
	}
	info, err := os.Stat(source)
	return err == nil && info.IsDir() && !strings.EqualFold(filepath.Ext(q.output), ".onnx")
}

func (q *quantizeCommand) claimFolder(
	ctx context.Context, check func(context.Context, string) ([]string, error), inputs []string,
) error {
	paths, err := check(ctx, q.output)
	if err != nil {
		return err
	}
	if err := protect(inputs, paths...); err != nil {
		return err
	}
	if err := claim(ctx, inputs, q.savePlan, q.report); err != nil {
		return err
	}
	for _, path := range append(paths, filepath.Clean(q.output)) {
		if samePlace(path, q.savePlan) || samePlace(path, q.report) {
			return usagef("%s is given for two outputs", path)
		}
	}
	return nil
}

func samePlace(a, b string) bool {
	first, err := files.Resolve(a)
	second, _ := files.Resolve(b)
	return b != "" && err == nil && first == second
}

// write writes all the outputs, or none, and returns the paths of the model and its weights.
func (q *quantizeCommand) write(
	ctx context.Context, source string, data *calib.Dataset, r *qcompile.Result,
) ([]string, error) {
	var report func(io.Writer) error
	if q.report != "" {
		var err error
		if report, err = q.explain(ctx, source, data, r); err != nil {
			return nil, err
		}
	}
	if q.writesFolder(source) {
		return q.writeWith(ctx, r.Model.WriteFolder, r.Plan, report)
	}
	return q.writeWith(ctx, r.Model.WriteFiles, r.Plan, report)
}

// A modelWriter writes a model to a path, and returns the paths of its files.
type modelWriter func(ctx context.Context, path string, o models.WriteOptions) ([]string, error)

// writeWith writes a model together with the plan and the report, if they were asked for.
func (q *quantizeCommand) writeWith(
	ctx context.Context, model modelWriter, p *plan.Plan, report func(io.Writer) error,
) ([]string, error) {
	var beside files.Set
	defer beside.Discard()
	if q.savePlan != "" {
		if err := beside.Add(ctx, q.savePlan, p.Write); err != nil {
			return nil, err
		}
	}
	if report != nil {
		if err := beside.Add(ctx, q.report, report); err != nil {
			return nil, err
		}
	}
	written, err := model(ctx, q.output, q.writing)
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

func (q *quantizeCommand) nameFiles(summary *quantizeResult, model string, weights []string) *quantizeOutputs {
	earlier := slices.DeleteFunc(files.WeightsBeside(model), func(path string) bool {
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
