package quantize

import (
	"context"
	"fmt"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/internal/evaluate"
	"github.com/qcompile/qcompile/runtime"
)

// The samples that choices are checked on stay in memory. These bound the held-out ones, and likewise the others.
const (
	maxChecked      = 128
	minChecked      = 8 // even if they pass maxCheckedBytes
	maxCheckedBytes = 64 << 20
)

// checkable returns how many samples of a size one of those sets may have.
func checkable(bytes int) int { return max(minChecked, min(maxChecked, maxCheckedBytes/max(1, bytes))) }

// Collect runs the source model on the samples that choices will be checked on, and has the judge learn from them.
func Collect(
	ctx context.Context, judge *evaluate.Judge, source *runtime.Session, data *Data, progress Progress,
) ([]*evaluate.Reference, error) {
	var references []*evaluate.Reference
	keeps, results := func(int) bool { return true }, evaluate.Tensors{} // until the first shows their size
	err := data.each(ctx, func(i int, sample calib.Sample) error {
		defer progress.report("running the source", i+1, data.count)
		if !keeps(i) {
			return nil
		}
		if err := source.RunInto(evaluate.Seeded(ctx, i), sample.Inputs, results); err != nil {
			return fmt.Errorf("%s: %w", sample.Name, err)
		}
		r, err := judge.Reference(ctx, sample, i, results)
		if err != nil {
			return err
		}
		r.HeldOut, references = data.held(i), append(references, r)
		if i == 0 && len(judge.State) > 0 {
			keeps = data.clips(2 * checkable(r.Bytes()))
		} else if i == 0 {
			keeps = data.ofEachKind(checkable(r.Bytes()))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	judge.Learn(references)
	return references, nil
}

// ofEachKind selects at most so many of the held-out samples, and as many of the others, evenly spread.
func (d *Data) ofEachKind(most int) func(i int) bool {
	return func(i int) bool {
		heldBefore, others := i*d.holding/d.count, d.count-d.holding
		if d.held(i) {
			return spread(heldBefore, min(most, d.holding), d.holding)
		}
		return spread(i-heldBefore, min(most, others), others)
	}
}

// clips selects about so many frames, in a few runs of consecutive ones, over which an error in the state can build up.
func (d *Data) clips(frames int) func(i int) bool {
	const clips = 2
	period := (d.count + clips - 1) / clips
	return func(i int) bool { return i%period < frames/clips }
}
