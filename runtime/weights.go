package runtime

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/qcompile/qcompile/graph"
)

// Weights says which forms of its weights a session holds: the graph's constants, or what the kernels pack them into.
type Weights int

// The forms.
const (
	// KeepBoth leaves the graph as it is, and packs each node's weights once.
	KeepBoth Weights = iota
	// KeepPacked takes the graph over, and drops the elements of each constant as soon as it is packed. A trace sees
	// only the shapes of those.
	KeepPacked
	// KeepSource packs a node's weights anew each time that it runs, and holds no second copy of them. It is for
	// models that fill the memory: it is slower, allocates, and has the garbage collector run often.
	KeepSource
)

// packed returns the constants that n's kernel has no use for once it is prepared, one for each such input.
func packed(n *graph.Node) (constants []*graph.Value) {
	if packs := n.Op().Packs; packs != nil {
		for _, i := range packs(n) {
			if n.Input(i).Const() != nil {
				constants = append(constants, n.Input(i))
			}
		}
	}
	return constants
}

// A releaser drops each constant once all its uses have packed it.
type releaser struct {
	mu   sync.Mutex
	uses map[*graph.Value]int // that have
}

// release is called once n is prepared.
func (r *releaser) release(n *graph.Node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, v := range packed(n) {
		r.uses[v]++
		if r.uses[v] == len(v.Uses()) {
			v.DropElements()
		}
	}
}

// A repacker prepares nodes as they run.
type repacker struct{ garbage atomic.Int64 }

// mostGarbage is how many bytes of packed weights are dropped between two collections. The collector's own pace would
// let them come to a share of the whole heap.
const mostGarbage = 64 << 20

// kernel returns the one that prepares n, binds it and runs it in each step.
func (r *repacker) kernel(n *graph.Node) graph.Kernel {
	var bytes int64
	for _, v := range packed(n) {
		bytes += int64(len(v.Const().Bytes()))
	}
	return func(c *graph.Call) (graph.Step, error) {
		return func() error {
			err := prepareAndRun(n, c)
			if r.garbage.Add(bytes) >= mostGarbage {
				r.garbage.Store(0)
				runtime.GC()
			}
			return err
		}, nil
	}
}

func prepareAndRun(n *graph.Node, c *graph.Call) error {
	kernel, err := n.Op().Prepare(n)
	if err != nil {
		return err
	}
	c.Host.(*step).scratch = 0
	once := &graph.Call{In: slices.Clone(c.In), Out: c.Out, Host: c.Host} // a kernel may put other tensors in its call
	run, err := kernel(once)
	c.Work = once.Work
	if err != nil || run == nil {
		return err
	}
	return run()
}
