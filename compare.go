package qcompile

import (
	"context"
	"errors"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/metric"
	"github.com/qcompile/qcompile/models"
)

// CompareOptions configures [Compare]. The zero value is the default.
type CompareOptions struct {
	Options
	// Labels, if not nil, has the true class of each row of the first output, over all samples in order.
	Labels []int
	// State, if not empty, makes the samples consecutive frames. Each model is fed its own state.
	State State
	// Metrics is as in [QuantizeOptions].
	Metrics map[string]metric.Metric
	// Layers asks for the view by layer too. It takes about four more runs on each of at most 16 of the samples.
	Layers bool
	// Progress, if set, is told how many samples are done.
	Progress func(done int)
}

// A Comparison is how closely one model follows another.
type Comparison struct {
	Samples int `json:"samples"`
	// Preprocessing is how the samples were made from images, or nil.
	Preprocessing *calib.Preprocessing `json:"preprocessing,omitempty"`
	// SQNR is that of the worst output, in dB, judged as [Quantize] judges it. It is 300 for an exact match.
	SQNR float64 `json:"sqnr_db"`
	Findings
	// Agreement is the percentage of the first output's rows in which both models put the same class first. It is nil
	// unless that output has classes.
	Agreement *float64 `json:"top1_agreement_percent,omitempty"`
	// Top1 is the percentage of labels that each model gets right, the reference first. It is nil without labels.
	Top1 []float64 `json:"top1_percent,omitempty"`

	// Layers has the reference's layers in order, if they were asked for. They were measured on LayerSamples samples,
	// on which all the steps of a run of the other model took MS milliseconds.
	Layers       []Layer `json:"layers,omitempty"`
	LayerSamples int     `json:"layer_samples,omitempty"`
	MS           float64 `json:"ms,omitempty"`
	// ClippedPercent is the share of all static layers' input elements that lay outside their ranges, on those samples.
	// It is nil if there is no such layer.
	ClippedPercent *float64 `json:"clipped_percent,omitempty"`
}

// Compare runs both models on the samples, and measures the second against the first.
//
// With [CompareOptions.Layers], samples may be nil. Nothing is run then, and the result only describes the layers.
func Compare(
	ctx context.Context, reference, other *models.Model, samples calib.Samples, o CompareOptions,
) (result *Comparison, err error) {
	var some selection
	switch {
	case samples != nil:
		result, some, err = compareOutputs(ctx, reference, other, samples, o)
	case o.Layers:
		result = &Comparison{}
	default:
		err = errNoSamples
	}
	if err == nil && o.Layers {
		err = result.addLayers(ctx, reference, other, some, o.Options)
	}
	if err != nil {
		return nil, err
	}
	return result, nil
}

var errNoSamples = errors.New("there are no samples")
