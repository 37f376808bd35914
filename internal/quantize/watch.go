package quantize

import (
	"context"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/layer"
	"github.com/qcompile/qcompile/internal/tokens"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

// A watcher runs the float graph, and shows each step to a function: with its site, if it has one, and then
// without the padding of its inputs.
type watcher struct {
	finder  *tokens.Finder
	session *runtime.Session
	mask    *tokens.Mask // of the run in progress
}

func (j *Job) watch(ctx context.Context, see func(s *site, e runtime.Event)) (*watcher, error) {
	g, w := j.graph.Clone(), &watcher{finder: j.finder}
	sites := j.locate(g)
	if layer.Large(g) {
		unpack(g, sites)
	}
	options := j.Runtime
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

// unpack keeps a session from holding a packed copy of each matrix. It makes each Linear node a MatMul that takes its
// weights, behind a view, for an operand of the run, and so packs them into scratch each time.
func unpack(g *graph.Graph, sites map[*graph.Node]*site) {
	for n := range g.Walk() {
		if !n.Is("qcompile.Linear") {
			continue
		}
		b := graph.Before(n)
		y := b.Op("MatMul", n.Input(0), b.Op("Identity", n.Input(1)))
		if sites[y.Producer()] = sites[n]; n.Input(2) != nil {
			y = b.Op("Add", y, n.Input(2))
		}
		n.Output(0).ReplaceWith(y)
		n.Remove()
	}
}

// locate returns the site of each node of g, a fresh clone of the job's graph, that has one.
func (j *Job) locate(g *graph.Graph) map[*graph.Node]*site {
	sites, rest := map[*graph.Node]*site{}, j.sites
	for n := range g.Walk() {
		if len(rest) > 0 && rest[0].node.Name() == n.Name() {
			sites[n], rest = rest[0], rest[1:]
		}
	}
	return sites
}

// A reference is a sample, and what the float model makes of it.
type reference struct {
	calib.Sample
	mask    *tokens.Mask
	outputs map[string]*tensor.Tensor
}

func (w *watcher) run(ctx context.Context, sample calib.Sample) (r reference, err error) {
	if w.mask, err = w.finder.Find(ctx, sample.Inputs); err == nil {
		r = reference{Sample: sample, mask: w.mask}
		r.outputs, err = w.session.Run(ctx, sample.Inputs)
	}
	if err != nil {
		return r, fmt.Errorf("%s: %w", sample.Name, err)
	}
	return r, nil
}
