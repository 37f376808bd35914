package cli

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/internal/files"
	"github.com/qcompile/qcompile/tune"
)

type tuneCommand struct {
	*app
	data     dataFlags
	output   string
	duration time.Duration
}

func (a *app) tune() *cobra.Command {
	c := &tuneCommand{app: a}
	command := &cobra.Command{
		Use:   "tune MODEL",
		Short: "Find the fastest way to run each integer layer on this CPU",
		Example: `  qcompile tune int8.onnx --data samples -o tuning.json
  qcompile bench int8.onnx --data samples --tuning tuning.json`,
		RunE: a.action(c.do),
	}
	takes(command, "onnx", "a model")
	command.Flags().StringVarP(&c.output, "output", "o", "", "write the choices to `FILE` (default: MODEL.tuning.json)")
	command.Flags().DurationVar(&c.duration, "time", 5*time.Second, "go on for about this `DURATION`")
	c.data.register(command, withoutState)
	return command
}

var tuningKind = files.Kind{
	Name: "a tuning file", Remedy: "name the output with -o",
	Recognize: func(contents *io.SectionReader) bool {
		_, err := tune.Read(contents)
		return err == nil
	},
}

func (c *tuneCommand) do(ctx context.Context, args []string) (result, error) {
	write := files.Write
	if c.output == "" {
		c.output = strings.TrimSuffix(args[0], ".onnx") + ".tuning.json"
		write = tuningKind.Write
		if err := tuningKind.Check(c.output); err != nil {
			return nil, err
		}
	}
	model, err := c.read(args[0])
	if err != nil {
		return nil, err
	}
	inputs, err := c.data.first(model)
	if err != nil {
		return nil, err
	}
	var samples *calib.Dataset
	if c.data.path != "" {
		if samples, err = c.data.open(model); err != nil {
			return nil, err
		}
	}
	if err := claim(ctx, inputFiles(model, samples), c.output); err != nil {
		return nil, err
	}
	c.busy("tuning")
	g, err := qcompile.Lower(ctx, model, c.options(ctx))
	if err != nil {
		return nil, blame(args[0], err)
	}
	tuning, err := tune.Measure(ctx, g, inputs, c.engine.runtime(), c.duration)
	if err != nil {
		return nil, blame(args[0], err)
	}
	return &tuneResult{c.output, tuning}, write(ctx, c.output, tuning.Write)
}

type tuneResult struct {
	Output string `json:"output"`
	*tune.Tuning
}

func (r *tuneResult) print(p *page) {
	p.line("Wrote %s: %s faster than by default, on tier %s", r.Output, count(len(r.Layers), "layer"), r.Tier)
	for _, name := range slices.Sorted(maps.Keys(r.Layers)) {
		c := r.Layers[name]
		p.line("  %s\t%s\t%s\t%s", name, c.Algorithm, c.Loop, positive("%.0f columns", float64(c.Tile)))
	}
}
