package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/plan"
)

type quantizeCommand struct {
	*app
	command    *cobra.Command
	data       dataFlags
	writing    models.WriteOptions
	metric     metricFlags
	timeLimit  time.Duration
	weightBits int

	output, table, plan, savePlan, report, labels string
	target, observer, keepFloat                   string
	minSQNR, maxDrop, percentile                  float64
}

func (a *app) quantize() *cobra.Command {
	q := &quantizeCommand{app: a}
	q.command = &cobra.Command{
		Use:   "quantize MODEL -o OUT",
		Short: "Write an INT8 model that is held to an accuracy budget",
		Example: `  qcompile quantize model.onnx --data samples -o int8.onnx
  qcompile quantize minilm --data lines.txt -o minilm-int8   # a folder gives a folder
  qcompile quantize whisper-tiny --data clips -o whisper-int8
  qcompile quantize resnet50.onnx --data photos --preset imagenet -o int8.onnx --report report.html
  qcompile quantize model.onnx -o int8.onnx   # no samples: ranges are found at run time`,
		RunE: a.action(q.do),
	}
	takes(q.command, "onnx", "a model")
	flags := q.command.Flags()
	targets, observers := namesOf(q.targets(), targetName), namesOf(q.observers(), observerName)
	flags.StringVarP(&q.output, "output", "o", "", "write the model to `PATH`: an ONNX file, or a folder")
	flags.StringVar(&q.report, "report", "", "write a page on each layer's error, time and range to `FILE`")
	flags.Float64Var(&q.minSQNR, "min-sqnr", qcompile.DefaultMinSQNR, "the worst output's least `DB`; 0 for no search")
	flags.Float64Var(&q.maxDrop, "max-drop", 1, "with --labels, the most `POINTS` of accuracy to lose")
	flags.StringVar(&q.labels, "labels", "", labelsUsage)
	q.metric.register(flags)
	flags.DurationVar(&q.timeLimit, "time-limit", 0, "after `DURATION`, settle for any plan within budget")
	flags.IntVar(&q.weightBits, "weight-bits", 8, "`N` bits for dense layers: 8, or 4 at a lower default budget")
	flags.StringVar(&q.keepFloat, "keep-float", "", "keep in float the nodes whose names match `REGEX`")
	flags.StringVar(&q.target, "target", "cpu", "`NAME` of what the file is for: "+strings.Join(targets, ", "))
	flags.StringVar(&q.observer, "observer", "auto", "ranges `BY` "+strings.Join(observers, ", "))
	flags.Float64Var(&q.percentile, "percentile", 99.99, "the `PERCENT` that --observer percentile keeps")
	flags.StringVar(&q.table, "table", "", "take ranges from a `FILE` that calibrate wrote")
	flags.StringVar(&q.plan, "plan", "", "keep the decisions in a `FILE` that --save-plan wrote")
	flags.StringVar(&q.savePlan, "save-plan", "", "write each node's precision to `FILE`")
	flags.IntVar(&q.writing.Opset, "opset", 0, "write opset `N`, from 13 to 29 (default: the model's, within 13 to 27)")
	flags.BoolVar(&q.writing.ExternalData, "external-data", false, "put weights in a second file (automatic over 2 GB)")
	offer(q.command, "target", targets...)
	offer(q.command, "observer", observers...)
	q.data.register(q.command, withState)
	require(q.command, "output")
	return q.command
}

func (q *quantizeCommand) targets() []plan.Target {
	return slices.Concat(q.Targets, []plan.Target{plan.CPU(), plan.VNNI(), plan.TensorRT()})
}

func (q *quantizeCommand) observers() []calib.Observer {
	percentile := calib.Percentile(q.percentile)
	percentile.Name = "percentile"
	builtIn := []calib.Observer{calib.Auto(), calib.MinMax(), percentile, calib.Entropy(), calib.MSE()}
	return slices.Concat(q.Observers, builtIn)
}

func targetName(t plan.Target) string      { return t.Name }
func observerName(o calib.Observer) string { return o.Name }

// settings returns the options that the flags give without any file being read.
func (q *quantizeCommand) settings(ctx context.Context) (o qcompile.QuantizeOptions, err error) {
	o = qcompile.QuantizeOptions{
		Options: q.options(ctx), Balance: q.Balance, Progress: q.advance, State: q.data.state, MaxDrop: q.maxDrop,
		Opset: q.writing.Opset, WeightBits: q.weightBits,
	}
	switch given := q.command.Flags().Changed; {
	case !(q.minSQNR >= 0 && q.maxDrop >= 0):
		return o, usagef("--min-sqnr and --max-drop can't be negative")
	case q.weightBits != 4 && q.weightBits != 8:
		return o, usagef("--weight-bits is %d, want 4 or 8", q.weightBits)
	case q.timeLimit < 0:
		return o, usagef("--time-limit can't be negative")
	case len(q.metric) > 0 && q.data.path == "":
		return o, usagef("--metric needs --data")
	case q.labels == "" && given("max-drop"):
		return o, usagef("--max-drop needs --labels")
	case q.labels != "" && q.data.path == "":
		return o, usagef("--labels needs --data")
	case len(q.data.state) > 0 && q.data.path == "":
		return o, usagef("--state needs --data")
	case given("percentile") && !strings.EqualFold(q.observer, "percentile"):
		return o, usagef("--percentile needs --observer percentile")
	case !(q.percentile > 0 && q.percentile <= 100):
		return o, usagef("--percentile is %g, want more than 0 and at most 100", q.percentile)
	case given("opset") && (q.writing.Opset < models.OldestOpset || q.writing.Opset > models.NewestOpset):
		return o, usagef("--opset is %d, want %d to %d", q.writing.Opset, models.OldestOpset, models.NewestOpset)
	case q.minSQNR == 0:
		o.MinSQNR = qcompile.NoSearch
	case given("min-sqnr"):
		o.MinSQNR = q.minSQNR
	}
	if q.keepFloat != "" {
		if o.KeepFloat, err = regexp.Compile(q.keepFloat); err != nil {
			return o, usagef("--keep-float: %w", err)
		}
	}
	if o.Metrics, err = q.metrics(q.metric); err != nil {
		return o, err
	}
	if o.Observer, err = choose("observer", q.observer, q.observers(), observerName); err != nil {
		return o, err
	}
	target, err := choose("target", q.target, q.targets(), targetName)
	o.Target = &target
	return o, err
}

// load reads the files that the flags name, other than the model. The samples are nil without --data.
func (q *quantizeCommand) load(
	ctx context.Context, model *models.Model, o *qcompile.QuantizeOptions,
) (data *calib.Dataset, err error) {
	if q.command.Flags().Changed("data") { // an empty one, as from an unset variable, must not skip the check
		if data, err = q.openRows(ctx, q.data, model); err == nil {
			o.Labels, err = readLabels(q.labels, data)
		}
		if err != nil {
			return nil, err
		}
	}
	if o.Table, err = readFile(q.table, calib.ReadTable); err != nil {
		return nil, err
	}
	if o.Plan, err = readFile(q.plan, plan.Read); err != nil {
		return nil, err
	}
	switch {
	case o.Table != nil && o.Table.Model != model.Hash():
		err = fmt.Errorf("%s: the table was %w: calibrate this one again", q.table, qcompile.ErrOtherModel)
	case o.Plan != nil && o.Plan.Model != model.Hash():
		err = fmt.Errorf("%s: the plan was %w: save one from this model", q.plan, qcompile.ErrOtherModel)
	}
	return data, err
}

// advise adds to an error of quantizing what the flags can do about it.
func (q *quantizeCommand) advise(err error) error {
	if errors.Is(err, qcompile.ErrBudget) && q.plan != "" {
		return fmt.Errorf("%w: loosen the budget, or take nodes out of %s so that they can step down", err, q.plan)
	}
	return err
}

func (q *quantizeCommand) do(ctx context.Context, args []string) (result, error) {
	start := time.Now()
	ctx, ending := newEnding(ctx, q.timeLimit)
	defer ending.release()
	options, err := q.settings(ctx)
	if err != nil {
		return nil, err
	}
	ending.watch(&options, q.stderr)
	whole, err := q.readEncoderDecoder(args[0])
	if err != nil {
		return nil, err
	}
	if whole != nil {
		return q.doParts(ctx, args[0], whole, options, start)
	}
	model, err := q.read(args[0])
	if err != nil {
		return nil, err
	}
	data, err := q.load(ctx, model, &options)
	if err != nil {
		return nil, err
	}
	var samples calib.Samples
	if data != nil {
		samples = data.All()
	}
	if err := q.claimOutputs(ctx, args[0], model, data); err != nil {
		return nil, err
	}
	sourceBytes := totalBytes(model.Files())
	quantized, err := qcompile.Quantize(ctx, model, samples, options)
	if err != nil {
		return nil, blameLabels(q.labels, args[0], q.advise(err))
	}
	written, err := q.write(ctx, args[0], data, quantized)
	if err != nil {
		return nil, err
	}
	modelFiles := written[:min(2, len(written))] // any more are copies of the weights
	summary := &quantizeResult{
		Output: q.output, Report: q.report, Bytes: totalBytes(modelFiles), SourceBytes: sourceBytes,
		Seconds: time.Since(start).Seconds(), Summary: quantized.Summary,
	}
	if data != nil {
		summary.Text = data.Text()
	}
	return q.nameFiles(summary, written[0], written[1:]), nil
}
