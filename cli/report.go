package cli

import (
	"context"
	"io"
	"path/filepath"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/internal/report"
)

// A report measures layers on so many samples, spread over all, or on the first frames of a stream.
const (
	reportSamples = 16
	reportFrames  = 256
)

// explain measures the result layer by layer, and returns the function that writes the page. data may be nil.
func (q *quantizeCommand) explain(ctx context.Context, path string, data *calib.Dataset, r *qcompile.Result,
) (func(io.Writer) error, error) {
	q.busy("measuring layers")
	model, err := q.read(path) // again, since holding it meanwhile would have kept the weights that passes replaced
	if err != nil {
		return nil, err
	}
	var samples calib.Samples
	if data != nil {
		samples = data.Select(func(i int) bool {
			if len(q.data.state) > 0 {
				return i < reportFrames
			}
			return (i+1)*reportSamples/data.Len() > i*reportSamples/data.Len()
		})
	}
	options := qcompile.CompareOptions{Options: q.options(ctx), State: q.data.state, Layers: true}
	if options.Metrics, err = q.metrics(q.metric); err != nil {
		return nil, err
	}
	comparison, err := qcompile.Compare(ctx, model, r.Model, samples, options)
	if err != nil {
		return nil, blame(q.report, err)
	}
	page := report.Report{Model: filepath.Base(path), Result: r, Comparison: comparison}
	if file, err := r.Model.Encode(q.writing); err == nil { // it can't be had with external data
		page.Size, page.SourceSize = size(int64(len(file))), size(totalBytes(model.Files()))
	}
	return page.Write, nil
}
