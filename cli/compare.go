package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/internal/measure"
)

type compareCommand struct {
	*app
	data    dataFlags
	labels  string
	layers  string
	metric  metricFlags
	minSQNR float64
}

// worstLayers is how many layers the terminal shows by default.
const worstLayers = 10

var layerViews = []string{"worst", "all", "none"}

func (a *app) compare() *cobra.Command {
	c := &compareCommand{app: a}
	command := &cobra.Command{
		Use:   "compare FLOAT.onnx INT8.onnx --data DATA",
		Short: "Measure one model against another, at the outputs and layer by layer",
		Example: `  qcompile compare model.onnx int8.onnx --data samples --labels labels.csv
  qcompile compare model.onnx from_another_tool.onnx --data samples --layers all
  qcompile compare vad.onnx int8.onnx --data frames.npz --state stateN=state`,
		RunE: a.action(c.do),
	}
	takes(command, "onnx", "a float model", "a quantized one")
	command.Flags().StringVar(&c.labels, "labels", "", labelsUsage)
	command.Flags().StringVar(&c.layers, "layers", "worst", "`WHICH` layers to show: worst, all or none")
	command.Flags().Float64Var(&c.minSQNR, "min-sqnr", 0, "fail if the worst output is under `DB`")
	c.metric.register(command.Flags())
	offer(command, "layers", layerViews...)
	c.data.register(command, withState)
	require(command, "data")
	return command
}

func (c *compareCommand) do(ctx context.Context, args []string) (result, error) {
	view, err := choose("layers", c.layers, layerViews, func(name string) string { return name })
	if err != nil {
		return nil, err
	}
	if !(c.minSQNR >= 0) {
		return nil, usagef("--min-sqnr can't be negative")
	}
	metrics, err := c.metrics(c.metric)
	if err != nil {
		return nil, err
	}
	pair, err := c.readPair(args)
	if err != nil {
		return nil, err
	}
	samples, err := c.openRows(ctx, c.data, pair.takers[0], pair.takers[1])
	if err != nil {
		return nil, err
	}
	options := qcompile.CompareOptions{Options: c.options(ctx), State: c.data.state, Layers: view != "none"}
	options.Metrics = metrics
	options.Progress = func(done int) {
		c.advance("comparing", done, samples.Len())
		if done == samples.Len() && options.Layers {
			c.busy("measuring layers")
		}
	}
	if options.Labels, err = readLabels(c.labels, samples); err != nil {
		return nil, err
	}
	comparison, err := pair.compare(ctx, samples.All(), options)
	if err != nil {
		return nil, blameLabels(c.labels, "", err)
	}
	r := compareResult{
		Comparison: comparison, Bytes: totalBytes(pair.files[1]), SourceBytes: totalBytes(pair.files[0]),
		Text: samples.Text(), allLayers: view == "all",
	}
	if c.minSQNR > 0 && r.SQNR < c.minSQNR {
		c.endProgress()
		short := fmt.Errorf("output %s reaches %.1f dB, under --min-sqnr %g", r.Worst(), r.SQNR, c.minSQNR)
		return nil, errors.Join(c.print(r), short)
	}
	return r, nil
}

type compareResult struct {
	*qcompile.Comparison
	Bytes       int64              `json:"bytes"`
	SourceBytes int64              `json:"source_bytes"`
	Text        *calib.TextSummary `json:"text,omitempty"`
	allLayers   bool
}

func (r compareResult) print(p *page) {
	if len(r.Layers) > 0 {
		r.printLayers(p)
	}
	p.line("Output\tSQNR\tGreatest error")
	for _, o := range r.Outputs {
		if terms := ownTerms(o); terms != "" {
			p.line("%s\t%s\t%.4g\t%s", o.Name, decibels(&o.SQNR), o.MaxError, terms)
		} else {
			p.line("%s\t%s\t%.4g", o.Name, decibels(&o.SQNR), o.MaxError)
		}
	}
	if r.Outputs[0].Drift != nil {
		p.line("\nSQNR along the stream, in dB:")
		for _, o := range r.Outputs {
			p.line("  %s\t%s", o.Name, strings.Trim(fmt.Sprintf("%5.1f", o.Drift), "[]"))
		}
	}
	p.line("\nSamples\t%d", r.Samples)
	printPreprocessing(p, r.Preprocessing)
	printText(p, r.Text)
	if r.WorstPart != "" {
		p.line("Worst part\t%s, at %s", r.Worst(), decibels(&r.SQNR))
	}
	printFindings(p, r.Findings)
	p.line("Size\t%s (from %s)", size(r.Bytes), size(r.SourceBytes))
	if r.ClippedPercent != nil {
		p.line("Clipped\t%.2g%% of the static layers' inputs", *r.ClippedPercent)
	}
	if r.Agreement != nil {
		p.line("Top-1 agreement\t%.2f%%", *r.Agreement)
	}
	if r.Top1 != nil {
		p.line("Top-1 accuracy\t%.2f%% to %.2f%%", r.Top1[0], r.Top1[1])
	}
}

func (r compareResult) printLayers(p *page) {
	layers := slices.Clone(r.Layers)
	if r.allLayers {
		p.line("Layers in order, on %s:", count(r.LayerSamples, "sample"))
	} else {
		alone := func(l qcompile.Layer) float64 { return *cmp.Or(l.Alone, new(measure.Ceiling+1.0)) }
		slices.SortStableFunc(layers, func(a, b qcompile.Layer) int { return cmp.Compare(alone(a), alone(b)) })
		layers = layers[:min(worstLayers, len(layers))]
		p.line("Layers with the most error of their own, on %s:", count(r.LayerSamples, "sample"))
	}
	p.line("Alone\tAccumulated\tPrecision\tms\tOperator\tKernel\tNode")
	for _, l := range layers {
		precision := "unmatched"
		if l.Precision != nil {
			precision = l.Precision.String()
		}
		p.line("%s\t%s\t%s\t%s\t%s\t%s\t%s", decibels(l.Alone), decibels(l.Accumulated),
			precision, positive("%.4f", l.MS), shortOp(l.Op), l.Kernel, l.Node)
	}
	if more := len(r.Layers) - len(layers); more > 0 {
		p.line("... and %d more: --layers all shows them.", more)
	}
	p.line("")
}

// decibels formats an SQNR, which is nil if it was not measured.
func decibels(sqnr *float64) string {
	switch {
	case sqnr == nil:
		return "-"
	case *sqnr >= measure.Ceiling:
		return "exact"
	}
	return fmt.Sprintf("%.1f dB", *sqnr)
}
