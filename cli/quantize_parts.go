package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
)

// readEncoderDecoder returns nil if the path holds another kind of model.
func (a *app) readEncoderDecoder(path string) (*qcompile.EncoderDecoder, error) {
	model, err := qcompile.ReadEncoderDecoder(path, qcompile.Options{Ops: a.Ops, Limits: a.engine.limits})
	if errors.Is(err, qcompile.ErrNotEncoderDecoder) {
		return nil, nil
	}
	return model, err
}

// doParts is the command for an encoder-decoder.
func (q *quantizeCommand) doParts(
	ctx context.Context, source string, model *qcompile.EncoderDecoder, options qcompile.QuantizeOptions, start time.Time,
) (result, error) {
	for _, flag := range []string{"labels", "state", "table", "report"} {
		if q.command.Flags().Changed(flag) {
			return nil, usagef("--%s can't be used with an encoder-decoder", flag)
		}
	}
	if !q.writesFolder(source) {
		return nil, usagef("an encoder-decoder has several files, so -o must name a folder")
	}
	data, err := q.load(ctx, model.Encoder(), &options)
	if err != nil {
		return nil, err
	}
	inputs := slices.Concat(q.inputs(model.Encoder(), data), model.Files(), []string{q.plan})
	if err := q.claimFolder(ctx, model.CheckFolder, inputs); err != nil {
		return nil, err
	}
	summary := &quantizeResult{Output: q.output, SourceBytes: totalBytes(model.Files())}
	var samples calib.Samples
	if data != nil {
		samples, summary.Text = data.All(), data.Text()
	}
	quantized, err := model.Quantize(ctx, samples, options)
	if err != nil {
		return nil, blame(source, q.advise(err))
	}
	written, err := q.writeWith(ctx, quantized.Model.WriteFolder, quantized.Plan, nil)
	if err != nil {
		return nil, err
	}
	summary.Bytes, summary.Seconds, summary.Summary = totalBytes(written), time.Since(start).Seconds(), quantized.Summary
	return &quantizeOutputs{quantizeResult: summary, Plan: q.savePlan}, nil
}
