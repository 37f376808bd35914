package runtime_test

import (
	goruntime "runtime"
	"sync"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

func TestIdleArenasAreLetGo(t *testing.T) {
	const callers, elements = 16, 1 << 20
	var inside sync.WaitGroup
	inside.Add(callers)
	meet := custom(func(*graph.Call) (graph.Step, error) {
		return func() error {
			inside.Done()
			inside.Wait()
			return nil
		}, nil
	})
	heap := func() int64 {
		var stats goruntime.MemStats
		goruntime.GC()
		goruntime.GC()
		goruntime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	s, before := open(t, oneCustom, runtime.Options{}, meet), heap()
	var all sync.WaitGroup
	for range callers {
		all.Go(func() {
			if _, err := s.Run(t.Context(), tensors{"x": tensor.New(tensor.Float32, elements)}); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if kept, arena := heap()-before, int64(2*4*elements); kept > 2*arena {
		t.Errorf("the session keeps %d bytes, and one arena has %d", kept, arena)
	}
	goruntime.KeepAlive(s)
}

func TestTheRowsOfALoopCountAsMemory(t *testing.T) {
	s := open(t, `graph(x: float32[1000], trips: int64[]) {
		y = Loop(trips) {body: graph(i: int64[], c: bool[]) { row = Neg(x)  return c, row }}
		return y }`, runtime.Options{Limits: graph.Limits{MemoryBytes: 1 << 20}})
	x := tensor.New(tensor.Float32, 1000)
	_, err := s.Run(t.Context(), tensors{"x": x, "trips": tensor.Scalar[int64](1 << 20)})
	wantError(t, err, graph.ErrLimit, "of 1048576")
	if y := run(t, s, tensors{"x": x, "trips": tensor.Scalar[int64](50)})["y"]; y.Len() != 50_000 {
		t.Errorf("the next run gave %v", y)
	}
}
