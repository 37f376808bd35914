package textmodel

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
	"github.com/qcompile/qcompile/tokenizer"
)

// batchTokens is the size of a batch: enough to pay for reading the weights and to share among threads. More is
// no faster, and takes more memory.
const batchTokens = 512

// A Runner runs a session on texts. It is safe for concurrent use.
type Runner struct {
	*Feeder
	Session *runtime.Session
}

// An Output is one of a model's, which has a vector for each text or for each token.
type Output struct {
	Name     string
	PerToken bool
}

// A Result is one text's part of an output: a single vector, or one for each of its tokens.
type Result struct {
	Values []float32 // only valid during the call that it is passed to
	Width  int
}

// Run runs the encodings in batches of like length, and calls use with each one's index and its part of an output.
func (r *Runner) Run(
	ctx context.Context, texts []tokenizer.Encoding, output Output, use func(int, Result) error,
) error {
	order := make([]int, len(texts))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(len(texts[a].IDs), len(texts[b].IDs)) })
	sorted := make([]tokenizer.Encoding, len(texts))
	for i, index := range order {
		sorted[i] = texts[index]
	}
	outputs := map[string]*tensor.Tensor{}
	for len(sorted) > 0 {
		batch := sorted[:r.batchSize(sorted)]
		if err := r.Session.RunInto(ctx, r.Inputs(batch), outputs); err != nil {
			return err
		}
		useRow := func(row int, result Result) error { return use(order[row], result) }
		if err := r.divide(outputs[output.Name], output.PerToken, batch, useRow); err != nil {
			return fmt.Errorf("output %q: %w", output.Name, err)
		}
		sorted, order = sorted[len(batch):], order[len(batch):]
	}
	return nil
}

// batchSize returns how many of some texts, shortest first, make the next batch. A model that can't skip its padding
// computes it, so no row is more than a quarter padding.
func (r *Runner) batchSize(sorted []tokenizer.Encoding) int {
	longest := len(sorted[0].IDs)
	if r.CanPad {
		longest = max(longest+longest/3, r.Length)
	}
	for rows, e := range sorted {
		length := max(len(e.IDs), r.Length)
		full := r.Rows > 0 && rows == r.Rows || r.Rows == 0 && (rows+1)*length > batchTokens
		if rows > 0 && (full || length > longest) {
			return rows
		}
	}
	return len(sorted)
}

// divide calls use with each row of an output, less its padding.
func (r *Runner) divide(
	t *tensor.Tensor, perToken bool, batch []tokenizer.Encoding, use func(int, Result) error,
) error {
	rows, length := max(len(batch), r.Rows), max(len(batch[len(batch)-1].IDs), r.Length)
	shape := t.Shape()
	unit, fits := "text", len(shape) == 1 || len(shape) == 2
	if perToken {
		unit, fits = "token", len(shape) == 3 && shape[1] == length
	}
	if !fits || shape[0] != rows || t.Len() == 0 || !t.DType().IsFloat() {
		return fmt.Errorf("expected a vector for each %s of a batch of %d by %d, found %v%v",
			unit, rows, length, t.DType(), shape)
	}
	values, size := tensor.Data[float32](t.Cast(tensor.Float32)), t.Len()/rows
	for row, e := range batch {
		result := Result{Values: values[row*size:][:size], Width: size}
		if perToken {
			result.Width = shape[2]
			result.Values = result.Values[:len(e.IDs)*result.Width]
		}
		if err := use(row, result); err != nil {
			return err
		}
	}
	return nil
}
