package quantize

import (
	"context"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/internal/evaluate"
	"github.com/qcompile/qcompile/internal/tokens"
	"github.com/qcompile/qcompile/runtime"
)

// A watcher runs the float graph, and shows each step to a function: with its site, if it has one, and then
// without the padding of its inputs.
type watcher struct {
	finder   *tokens.Finder
	progress Progress
	session  *runtime.Session
	outputs  evaluate.Tensors
	mask     *tokens.Mask // of the run in progress
}

func (net *Network) watch(ctx context.Context, engine Engine, see func(s *site, e runtime.Event)) (*watcher, error) {
	g, w := net.graph.Clone(), &watcher{finder: engine.Padding, progress: engine.Progress, outputs: evaluate.Tensors{}}
	sites := net.locate(g)
	options := engine.Runtime
	options.Trace = func(e runtime.Event) {
		s := sites[e.Node]
		if s != nil && w.mask != nil {
			e.In, e.Out = slices.Clone(e.In), slices.Clone(e.Out)
			for _, i := range s.Inputs {
				e.In[i] = w.mask.Real(e.In[i])
			}
		}
		see(s, e)
	}
	var err error
	w.session, err = runtime.NewSession(ctx, g, options)
	return w, err
}

// run runs the sample that has that index among all.
func (w *watcher) run(ctx context.Context, sample calib.Sample, index int) (err error) {
	if w.mask, err = w.finder.Find(ctx, sample.Inputs); err == nil {
		err = w.session.RunInto(evaluate.Seeded(ctx, index), sample.Inputs, w.outputs)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", sample.Name, err)
	}
	return nil
}

// runSome runs at most so many of the samples that are not held out, evenly spread, as a stage of that name.
func (w *watcher) runSome(ctx context.Context, data *Data, most int, stage string) error {
	others, seen := data.count-data.holding, 0
	return data.each(ctx, func(i int, sample calib.Sample) error {
		defer w.progress.report(stage, i+1, data.count)
		if data.held(i) {
			return nil
		}
		seen++
		if !spread(seen-1, min(most, others), others) {
			return nil
		}
		return w.run(ctx, sample, i)
	})
}
