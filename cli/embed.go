package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/internal/files"
	"github.com/qcompile/qcompile/internal/npy"
	"github.com/qcompile/qcompile/internal/textfile"
	"github.com/qcompile/qcompile/internal/textmodel"
	"github.com/qcompile/qcompile/tensor"
)

// embedChunk is the number of texts between reports of progress. It is enough to sort into even batches.
const embedChunk = 4096

type embedCommand struct {
	*app
	text            textFlags
	output, pooling string
	normalize       bool
}

func (a *app) embed() *cobra.Command {
	c := &embedCommand{app: a}
	command := &cobra.Command{
		Use:   "embed MODEL --data TEXT -o VECTORS.npy",
		Short: "Write a vector for each text, as the rows of a .npy file",
		Example: `  qcompile embed minilm-int8 --data lines.txt --pooling mean -o vectors.npy
  qcompile embed e5 --data products.csv --column title --pooling mean --normalize -o vectors.npy`,
		RunE: a.action(c.do),
	}
	takes(command, "onnx", "a model")
	flags, poolings := command.Flags(), textmodel.Poolings()
	flags.StringVarP(&c.output, "output", "o", "", "write the vectors to `FILE`")
	flags.StringVar(&c.pooling, "pooling", "",
		"pool tokens by `METHOD`: "+strings.Join(poolings, ", ")+" (default: as the folder says)")
	flags.BoolVar(&c.normalize, "normalize", false, "scale vectors to length 1, even if the folder doesn't say so")
	offer(command, "pooling", poolings...)
	c.text.register(command)
	require(command, "output")
	return command
}

func (c *embedCommand) do(ctx context.Context, args []string) (_ result, err error) {
	options := qcompile.TextOptions{Options: c.options(ctx), Normalize: c.normalize}
	if c.pooling != "" {
		options.Pooling, err = choose("pooling", c.pooling, textmodel.Poolings(), strings.ToLower)
		if err != nil {
			return nil, err
		}
	}
	file, err := c.text.read()
	if err != nil {
		return nil, err
	}
	if file.HasPairs() {
		return nil, fmt.Errorf("%s: columns %q both have text: give one with --column", c.text.path, file.Columns)
	}
	model, err := c.read(args[0])
	if err != nil {
		return nil, err
	}
	if err := claim(ctx, append(c.inputs(model, nil), c.text.path), c.output); err != nil {
		return nil, err
	}
	encoder, err := qcompile.CompileText(ctx, model, options)
	if err != nil {
		return nil, err
	}
	start := time.Now()
	vectors, err := c.embedAll(ctx, encoder, file.Records)
	if err != nil {
		return nil, err
	}
	r := &embedResult{Output: c.output, Dimensions: vectors.Shape()[1], Seconds: time.Since(start).Seconds()}
	r.Text = calib.TextSummary{
		Texts: len(file.Records), Columns: file.Columns, Truncated: encoder.Truncated(), MaxTokens: encoder.MaxTokens(),
	}
	return r, files.Write(ctx, c.output, func(w io.Writer) error { return npy.Write(w, vectors) })
}

func (c *embedCommand) embedAll(
	ctx context.Context, encoder *qcompile.TextModel, records []textfile.Record,
) (*tensor.Tensor, error) {
	var all [][]float32
	for chunk := range slices.Chunk(records, embedChunk) {
		c.advance("embedding", len(all), len(records))
		vectors, err := encoder.Embed(ctx, namesOf(chunk, func(r textfile.Record) string { return r.Texts[0] }))
		if e, ok := errors.AsType[*qcompile.TextError](err); ok {
			return nil, c.text.blameLine(chunk[e.Index], e.Err)
		}
		if errors.Is(err, qcompile.ErrNoPooling) {
			return nil, fmt.Errorf("%w: give --pooling mean or --pooling first, as its model card says", err)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, vectors...)
	}
	if slices.ContainsFunc(all, func(v []float32) bool { return len(v) != len(all[0]) }) {
		return nil, errors.New("the model's vectors are not all as long")
	}
	return tensor.Of(slices.Concat(all...), len(all), len(all[0])), nil
}

type embedResult struct {
	Output     string            `json:"output"`
	Dimensions int               `json:"dimensions"`
	Seconds    float64           `json:"seconds"` // from texts to vectors, without reading or writing
	Text       calib.TextSummary `json:"text"`
}

func (r *embedResult) print(p *page) {
	p.line("Wrote\t%s, %s of %d, in %.2f s", r.Output, count(r.Text.Texts, "vector"), r.Dimensions, r.Seconds)
	printText(p, &r.Text)
}
