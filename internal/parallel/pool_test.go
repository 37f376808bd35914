package parallel

import (
	"context"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
)

func fourWorkers(t *testing.T) *Pool {
	before := runtime.GOMAXPROCS(4)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
	return New(100)
}

func TestEachTaskRunsOnceOnAWorkerOfItsOwn(t *testing.T) {
	p := fourWorkers(t)
	var busy [4]atomic.Bool
	for round := range 500 {
		counts := make([]int, round%23)
		p.For(t.Context(), len(counts), func(task, worker int) {
			if busy[worker].Swap(true) {
				t.Errorf("worker %d has two tasks", worker)
			}
			counts[task]++
			runtime.Gosched()
			busy[worker].Store(false)
		})
		if slices.ContainsFunc(counts, func(count int) bool { return count != 1 }) {
			t.Fatalf("the tasks ran %v times", counts)
		}
	}
}

func TestABusyPoolRunsInline(t *testing.T) {
	p := fourWorkers(t)
	var count atomic.Int64
	p.For(t.Context(), 8, func(int, int) { p.For(t.Context(), 8, func(int, int) { count.Add(1) }) })
	if count.Load() != 64 {
		t.Errorf("%d tasks ran", count.Load())
	}
}

func TestCancellationSkipsTasks(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var count atomic.Int64
	fourWorkers(t).For(ctx, 1000, func(int, int) { cancel(); count.Add(1) })
	cancel()
	if count.Load() > 4 {
		t.Errorf("%d tasks ran", count.Load())
	}
}

func TestAHelpersPanicReachesTheCaller(t *testing.T) {
	p := fourWorkers(t)
	defer func() {
		if cause := recover(); cause != "oops" {
			t.Errorf("recovered %v", cause)
		}
		p.For(t.Context(), 8, func(int, int) {}) // and only once
	}()
	var helped atomic.Bool
	p.For(t.Context(), 2, func(_, worker int) {
		if worker != 0 {
			helped.Store(true)
			panic("oops")
		}
		for !helped.Load() {
			runtime.Gosched()
		}
	})
}
