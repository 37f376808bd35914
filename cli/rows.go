package cli

import (
	"context"
	"maps"
	"slices"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/tensor"
)

// openRows opens samples for a command that needs many. If they are all stacked in one, along a dynamic first axis,
// each row becomes a sample. That axis could also be time, which only running the model can tell.
func (a *app) openRows(ctx context.Context, d dataFlags, model *models.Model) (*calib.Dataset, error) {
	whole, err := d.open(model)
	if d.options.BatchSize > 0 || len(d.state) > 0 || err == nil && whole.Len() > 1 {
		return whole, err
	}
	split := func(rows int) *calib.Dataset { // also where the whole is too large for one sample
		d.options.BatchSize = rows
		data, _ := d.open(model)
		return data
	}
	rows, pairs := split(1), split(2)
	if rows != nil && pairs != nil && rows.Len() > pairs.Len() && a.independent(ctx, model, rows, pairs) {
		return rows, nil
	}
	return whole, err
}

// independent reports whether the first two rows give the same results apart as they do together.
func (a *app) independent(ctx context.Context, model *models.Model, rows, pairs *calib.Dataset) bool {
	options := a.options(ctx)
	options.Watch = passes.Watch{} // this is not the compilation that the user asked to see
	session, err := qcompile.Compile(ctx, model, options)
	if err != nil {
		return false
	}
	defer func() { _ = session.Close() }()
	elements := func(data *calib.Dataset, samples int) map[string][]float32 {
		all := map[string][]float32{}
		for sample, err := range data.Select(func(i int) bool { return i < samples }) {
			var outputs map[string]*tensor.Tensor
			if err == nil {
				outputs, err = session.Run(ctx, sample.Inputs)
			}
			if err != nil {
				return nil
			}
			for name, t := range outputs {
				all[name] = append(all[name], tensor.Data[float32](t.Cast(tensor.Float32))...)
			}
		}
		return all
	}
	apart, together := elements(rows, 2), elements(pairs, 1)
	return apart != nil && maps.EqualFunc(apart, together, sameInAnyOrder)
}

// sameInAnyOrder allows for an output whose batch axis is not its first, and for the rounding of float16.
func sameInAnyOrder(a, b []float32) bool {
	if len(a) != len(b) {
		return false
	}
	slices.Sort(a)
	slices.Sort(b)
	var e measure.Error
	measure.AddSlices(&e, a, b)
	return e.SQNR() > 60
}
