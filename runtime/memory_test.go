package runtime_test

import (
	"errors"
	"fmt"
	goruntime "runtime"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

func TestAChainReusesItsMemory(t *testing.T) {
	var text strings.Builder
	for i := range 20 {
		fmt.Fprintf(&text, "v%d = Neg(x%[1]d)  x%d = Reshape(v%[1]d, [-1])\n", i, i+1)
	}
	places := map[*byte]bool{}
	s := open(t, "graph(x0: float32[n]) {"+text.String()+"return x20 }", runtime.Options{Trace: func(e runtime.Event) {
		in, out := &e.In[0].Bytes()[0], &e.Out[0].Bytes()[0]
		places[out] = true
		if (in == out) != e.Node.Op().View {
			t.Errorf("%v reads %p and writes %p", e.Node, in, out)
		}
	}})
	wantTensor(t, run(t, s, tensors{"x0": floats(1, 2)})["x20"], floats(1, 2))
	if len(places) != 2 {
		t.Errorf("the chain uses %d places, want 2", len(places))
	}
}

func TestViewsAndCapturesKeepTheirSourceAlive(t *testing.T) {
	for _, shape := range []string{"[2]", "s"} { // known with the plan, and only during the run
		s := open(t, `graph(x: float32[2], s: int64[1], c: bool[]) {
			e = Expand(x, `+shape+`)
			a = Neg(e)  view = Reshape(a, `+shape+`)
			captured = Add(e, e)
			p = Mul(e, 10)  q = Mul(p, 10)  r = Mul(q, 10)
			y = If(c) {then_branch: graph() { t = Add(r, captured)  return t }, else_branch: graph() { return r }}
			z = Add(y, view)
			return z }`, runtime.Options{})
		for _, x := range []float32{1, 2} {
			got := run(t, s, tensors{"x": floats(x, -x), "s": tensor.Of([]int64{2}), "c": tensor.Scalar(true)})
			wantTensor(t, got["z"], floats(1001*x, -1001*x))
		}
	}
}

func TestShapesThatDependOnData(t *testing.T) {
	s := open(t, `graph(x: float32[4]) {
		at = NonZero(x)  flat = Reshape(at, [-1])  kept = Gather(x, flat)
		count = Shape(kept)  ones = Expand(1, count)  y = Add(kept, ones)
		return y }`, runtime.Options{})
	for _, c := range [][2]*tensor.Tensor{
		{floats(0, 1, 0, 0), floats(2)},
		{floats(1, 2, 3, 4), floats(2, 3, 4, 5)},
		{floats(0, 0, 0, 0), floats()},
		{floats(0, 0, 5, 0), floats(6)},
		{floats(7, 0, 0, 0), floats(8)},
	} {
		wantTensor(t, run(t, s, tensors{"x": c[0]})["y"], c[1])
	}
}

func TestAFailedRunLeavesTheSessionUsable(t *testing.T) {
	s := open(t, `graph(x: float32[n], s: int64[2]) { y = Reshape(x, s)  z = Neg(y)  return z }`, runtime.Options{})
	for range 2 {
		got := run(t, s, tensors{"x": floats(1, 2), "s": tensor.Of([]int64{2, 1})})
		wantTensor(t, got["z"], floats(-1, -2).Reshape(2, 1))
		_, err := s.Run(t.Context(), tensors{"x": floats(1, 2), "s": tensor.Of([]int64{3, 1})})
		wantError(t, err, nil, `Reshape node "y"`)
	}
}

func TestTheLimitOnMemoryCoversBodiesAndResults(t *testing.T) {
	const branch = `%s = If(c) {else_branch: graph() { return 0 },
		then_branch: graph() { e = Expand(x, [10000])  s = ReduceSum(e) {keepdims: 0}  return s }}
		`
	for _, body := range []string{
		fmt.Sprintf(branch, "a") + fmt.Sprintf(branch, "b") + "return a, b",
		"e = Expand(x, [10000])  return a: e, b: e",
	} {
		for limit, want := range map[int64]error{60_000: graph.ErrLimit, 100_000: nil} {
			s := open(t, "graph(x: float32[], c: bool[]) {"+body+"}", runtime.Options{Limits: graph.Limits{MemoryBytes: limit}})
			_, err := s.Run(t.Context(), tensors{"x": tensor.Scalar[float32](1), "c": tensor.Scalar(true)})
			if !errors.Is(err, want) {
				t.Errorf("within %d bytes, got %v, want %v, from\n%s", limit, err, want, body)
			}
		}
	}
}

func TestMemoryStaysFlat(t *testing.T) {
	s := open(t, `graph(x: float32[n]) {
		at = NonZero(x)
		y = Loop(int64[] {1}, _, x) {body: graph(i: int64[], c: bool[], v: float32[?]) { u = Add(v, x)  return c, u }}
		return at, y }`, runtime.Options{})
	outputs := tensors{}
	heapAfter := func(runs int, size func(int) int) uint64 {
		for i := range runs {
			if err := s.RunInto(t.Context(), tensors{"x": tensor.New(tensor.Float32, size(i))}, outputs); err != nil {
				t.Fatal(err)
			}
		}
		var stats goruntime.MemStats
		goruntime.GC()
		goruntime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	before := heapAfter(100, func(i int) int { return 3000 - i })
	shapes := heapAfter(3000, func(i int) int { return i })
	runs := heapAfter(100_000, func(i int) int { return i % 4 })
	if max(shapes, runs) > before+256<<10 {
		t.Errorf("the heap went from %d bytes to %d over many shapes, and to %d over many runs", before, shapes, runs)
	}
	goruntime.KeepAlive(s)
}
