package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/internal/files"
)

func (a *app) calibrate() *cobra.Command {
	var data dataFlags
	var output string
	command := &cobra.Command{
		Use:     "calibrate MODEL --data DATA -o TABLE.json",
		Short:   "Record activation statistics, for 'quantize --table'",
		Example: "  qcompile calibrate model.onnx --data samples -o table.json",
		RunE: a.action(func(ctx context.Context, args []string) (result, error) {
			model, err := a.read(args[0])
			if err != nil {
				return nil, err
			}
			samples, err := a.openRows(ctx, data, model)
			if err == nil {
				err = claim(ctx, a.inputs(model, samples), output)
			}
			if err != nil {
				return nil, err
			}
			options := qcompile.QuantizeOptions{Options: a.options(ctx), State: data.state, Progress: a.advance}
			table, err := qcompile.Calibrate(ctx, model, samples.All(), options)
			if err != nil {
				return nil, err
			}
			return writeTable(ctx, output, table, samples)
		}),
	}
	takes(command, "onnx", "a model")
	command.Flags().StringVarP(&output, "output", "o", "", "the `FILE` to write")
	data.register(command, withState)
	require(command, "data", "output")
	return command
}

func (a *app) merge() *cobra.Command {
	var output string
	command := &cobra.Command{
		Use:     "merge TABLE.json... -o TABLE.json",
		Short:   "Merge calibration tables from parts of one data set",
		Example: "  qcompile merge shard1.json shard2.json -o table.json",
		Args:    cobra.MinimumNArgs(1),
		RunE: a.action(func(ctx context.Context, args []string) (result, error) {
			if err := claim(ctx, append([]string{a.engine.tuningFile}, args...), output); err != nil {
				return nil, err
			}
			var whole calib.Table
			for _, path := range args {
				shard, err := readFile(path, calib.ReadTable)
				if err != nil {
					return nil, err
				}
				if err := whole.Merge(shard); err != nil {
					return nil, blame(path, err)
				}
			}
			return writeTable(ctx, output, &whole, nil)
		}),
	}
	command.Flags().StringVarP(&output, "output", "o", "", "the `FILE` to write")
	require(command, "output")
	return command
}

type tableResult struct {
	Output    string `json:"output"`
	Samples   int    `json:"samples"`
	Values    int    `json:"values"`
	NonFinite int64  `json:"non_finite"`

	Preprocessing *calib.Preprocessing `json:"preprocessing,omitempty"`
	Text          *calib.TextSummary   `json:"text,omitempty"`
}

// writeTable writes a table. Its samples are nil if it was merged from others.
func writeTable(ctx context.Context, path string, table *calib.Table, samples *calib.Dataset) (result, error) {
	r := &tableResult{Output: path, Samples: table.Samples, Values: len(table.Values)}
	if samples != nil {
		r.Preprocessing, r.Text = samples.Preprocessing(), samples.Text()
	}
	for _, stats := range table.Values {
		r.NonFinite += stats.NonFinite()
	}
	return r, files.Write(ctx, path, table.Write)
}

func (r *tableResult) print(p *page) {
	p.line("Wrote %s: %s, over %s", r.Output, count(r.Values, "value"), count(r.Samples, "sample"))
	printPreprocessing(p, r.Preprocessing)
	printText(p, r.Text)
	if r.NonFinite > 0 {
		p.line("Warning: the model produced %d NaNs or infinities; they are in no range.", r.NonFinite)
	}
}
