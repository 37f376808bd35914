package qcompile

import (
	"context"
	"maps"
	"slices"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

// OpenSamples is [calib.Open] for a model, with what only the model can tell.
//
// Text is tokenized as the model's folder says.
//
// Images get the preprocessing that the model was quantized with, or that is configured beside it, unless reading has
// its own. If all the samples are stacked in one array along a dynamic first axis, each row becomes a sample. That axis
// could also be time, so the model is run to see that the rows are independent.
func OpenSamples(
	ctx context.Context, path string, model *models.Model, reading calib.Options, o Options,
) (*calib.Dataset, error) {
	reading.ImagesOf = append(slices.Clip(reading.ImagesOf), model)
	reading.Folders = append(slices.Clip(reading.Folders), model.Folder())
	whole, err := calib.Open(path, model.Graph.Inputs(), reading)
	if reading.BatchSize > 0 || len(reading.Optional) > 0 || err == nil && (whole.Len() > 1 || whole.Text() != nil) {
		return whole, err
	}
	split := func(rows int) *calib.Dataset { // also where the whole is too large for one sample
		reading.BatchSize = rows
		data, _ := calib.Open(path, model.Graph.Inputs(), reading)
		return data
	}
	rows, pairs := split(1), split(2)
	if rows != nil && pairs != nil && rows.Len() > pairs.Len() && independent(ctx, model, rows.All(), pairs.All(), o) {
		return rows, nil
	}
	return whole, err
}

// byRow returns one sample that has been fitted to the model as many, if its rows are independent, and otherwise nil.
func byRow(ctx context.Context, model *models.Model, sample calib.Samples, o Options) calib.Samples {
	split := func(rows int) calib.Samples {
		return calib.Fit(sample, model.Graph.Inputs(), calib.Options{BatchSize: rows})
	}
	if !hasSeveral(split(1)) || !independent(ctx, model, split(1), split(2), o) {
		return nil
	}
	return split(1)
}

func hasSeveral(samples calib.Samples) bool {
	count := 0
	for _, err := range samples {
		count++
		if err != nil || count > 1 {
			return err == nil
		}
	}
	return false
}

// independent reports whether the first two rows give the same results apart as they do together.
func independent(ctx context.Context, model *models.Model, rows, pairs calib.Samples, o Options) bool {
	o.Watch, o.Trace = passes.Watch{}, nil // this is not the compilation that the user asked to see
	session, err := Compile(ctx, model, o)
	if err != nil {
		return false
	}
	defer func() { _ = session.Close() }()
	apart, together := firstResults(ctx, session, rows, 2), firstResults(ctx, session, pairs, 1)
	return apart != nil && maps.EqualFunc(apart, together, sameInAnyOrder)
}

// firstResults returns the elements of each output over so many samples, or nil if a run fails.
func firstResults(ctx context.Context, s *runtime.Session, samples calib.Samples, count int) map[string][]float32 {
	all := map[string][]float32{}
	for sample, err := range samples {
		if err != nil {
			return nil
		}
		outputs, err := s.Run(ctx, sample.Inputs)
		if err != nil {
			return nil
		}
		for name, t := range outputs {
			all[name] = append(all[name], tensor.Data[float32](t.Cast(tensor.Float32))...)
		}
		count--
		if count == 0 {
			break
		}
	}
	return all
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
