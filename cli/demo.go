package cli

import (
	"bytes"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/internal/demo"
	"github.com/qcompile/qcompile/internal/npy"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/tensor"
)

func (a *app) demo() *cobra.Command {
	return &cobra.Command{
		Use:     "demo",
		Short:   "Quantize a small built-in model, and show its size, accuracy and speed",
		Example: "  qcompile demo",
		Args:    cobra.NoArgs,
		RunE:    a.action(a.doDemo),
	}
}

type demoResult struct {
	FP32      demoFigures      `json:"fp32"`
	INT8      demoFigures      `json:"int8"`
	Samples   int              `json:"samples"`
	SQNR      float64          `json:"sqnr_db"`
	Tier      string           `json:"tier"`
	Quantized qcompile.Summary `json:"quantized"`
}

type demoFigures struct {
	Bytes    int64   `json:"bytes"`
	Top1     float64 `json:"top1_percent"`
	MedianMS float64 `json:"median_ms"`
}

func (a *app) doDemo(ctx context.Context, _ []string) (result, error) {
	kit, err := openDemo()
	if err != nil {
		return nil, err
	}
	options := a.options(ctx)
	quantized, err := qcompile.Quantize(ctx, kit.model, kit.calibration.All(),
		qcompile.QuantizeOptions{Options: options, Progress: a.advance})
	if err != nil {
		return nil, err
	}
	a.busy("measuring")
	// What is measured is the file, as a user would load it.
	file, err := quantized.Model.Encode(models.WriteOptions{})
	if err != nil {
		return nil, err
	}
	int8, err := models.Decode(file, models.ReadOptions{})
	if err != nil {
		return nil, err
	}
	c, err := qcompile.Compare(ctx, kit.model, int8, kit.evaluation.All(),
		qcompile.CompareOptions{Options: options, Labels: kit.labels})
	if err != nil {
		return nil, err
	}
	r := &demoResult{
		FP32:    demoFigures{Bytes: kit.bytes, Top1: c.Top1[0]},
		INT8:    demoFigures{Bytes: int64(len(file)), Top1: c.Top1[1]},
		Samples: c.Samples, SQNR: c.SQNR, Quantized: quantized.Summary,
	}
	options.Threads = 1
	for i, figures := range []*demoFigures{&r.FP32, &r.INT8} {
		timing, err := timeModel(ctx, []*models.Model{kit.model, int8}[i], kit.first, options, 300*time.Millisecond)
		if err != nil {
			return nil, err
		}
		figures.MedianMS, r.Tier = timing.MedianMS, timing.Tier
	}
	return r, nil
}

// A demoKit is the embedded files, opened.
type demoKit struct {
	model                   *models.Model
	bytes                   int64
	calibration, evaluation *calib.Dataset
	first                   map[string]*tensor.Tensor
	labels                  []int
}

func openDemo() (*demoKit, error) {
	file, _ := demo.Files.ReadFile(demo.Model)
	model, err := models.Decode(file, models.ReadOptions{})
	if err != nil {
		return nil, err
	}
	kit, oneByOne := &demoKit{model: model, bytes: int64(len(file))}, calib.Options{BatchSize: 1}
	if kit.calibration, err = calib.OpenFS(demo.Files, demo.Calibration, model.Graph.Inputs(), oneByOne); err != nil {
		return nil, err
	}
	if kit.evaluation, err = calib.OpenFS(demo.Files, demo.Evaluation, model.Graph.Inputs(), oneByOne); err != nil {
		return nil, err
	}
	if kit.first, err = firstInputs(kit.evaluation); err != nil {
		return nil, err
	}
	file, _ = demo.Files.ReadFile(demo.Labels)
	array, err := npy.NewReader(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, err
	}
	classes, err := array.Elements(0, array.Shape.Len())
	if err != nil {
		return nil, err
	}
	kit.labels = classes.Ints()
	return kit, nil
}

func (r *demoResult) print(p *page) {
	p.line("The built-in model sorts spectrograms into ten classes, with convolutions, a gate and")
	p.line("a recurrent layer. It has just been calibrated, quantized and checked:\n")
	printSummary(p, r.Quantized)
	p.line("\n\tFile\tTop-1 on %d new samples\tOne run (1 thread, %s)", r.Samples, r.Tier)
	p.line("FP32\t%s\t%.1f%%\t%.3f ms", size(r.FP32.Bytes), r.FP32.Top1, r.FP32.MedianMS)
	p.line("INT8\t%s\t%.1f%%\t%.3f ms", size(r.INT8.Bytes), r.INT8.Top1, r.INT8.MedianMS)
	p.line("\nINT8 is %.1f times smaller and %.1f times as fast. For a model of your own:\n",
		float64(r.FP32.Bytes)/float64(r.INT8.Bytes), r.FP32.MedianMS/r.INT8.MedianMS)
	p.line("  qcompile quantize model.onnx --data samples -o int8.onnx --report report.html")
}
