package runtime_test

import (
	"context"
	"errors"
	goruntime "runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

type tensors = map[string]*tensor.Tensor

// mixed has parallel kernels, views, shape arithmetic, a shape that depends on data, and nested graphs with captures.
const mixed = `graph(x: float32[n,64]) {
	w = float32[64,64] {...}
	h = MatMul(x, w)
	s = Shape(h)  n = Gather(s, [0])  to = Concat(n, [8, 8]) {axis: 0}
	cube = Reshape(h, to)
	y = Softmax(cube)
	positive = Greater(x, 0)
	at = NonZero(positive)
	flat = Reshape(at, [-1])
	large = Greater(n, [4])
	z = If(large) {
		then_branch: graph() { t = Neg(flat)  return t },
		else_branch: graph() { e = Add(flat, n)  return e }}
	sum = Loop(int64[] {3}, _, x) {body: graph(i: int64[], c: bool[], v: float32[?,?]) { u = Add(v, h)  return c, u }}
	return y, z, sum
}`

func open(t *testing.T, text string, options runtime.Options, custom ...*graph.Op) *runtime.Session {
	t.Helper()
	g, err := graph.Parse(ops.Standard().With(custom...), text)
	if err != nil {
		t.Fatal(err)
	}
	s, err := runtime.NewSession(t.Context(), g, options)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func run(t *testing.T, s *runtime.Session, inputs tensors) tensors {
	t.Helper()
	outputs, err := s.Run(t.Context(), inputs)
	if err != nil {
		t.Fatal(err)
	}
	return outputs
}

func wantTensor(t *testing.T, got, want *tensor.Tensor) {
	t.Helper()
	if !got.Equal(want) {
		elements := func(t *tensor.Tensor) []float64 { return tensor.Data[float64](t.Cast(tensor.Float64)) }
		t.Errorf("got %v %v, want %v %v", got, elements(got), want, elements(want))
	}
}

func wantError(t *testing.T, err, kind error, part string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), part) {
		t.Errorf("the error is %v, want %v with %q", err, kind, part)
	}
}

func floats(values ...float32) *tensor.Tensor { return tensor.Of(values) }

// custom returns the operator test.Op, whose output has its input's type.
func custom(kernel graph.Kernel) *graph.Op {
	one := graph.Arity{Min: 1, Max: 1}
	return &graph.Op{
		Name: "test.Op", Inputs: one, Outputs: one,
		Infer:   func(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) { return []graph.Type{in[0].Type}, nil },
		Prepare: func(*graph.Node) (graph.Kernel, error) { return kernel, nil },
	}
}

const oneCustom = `graph(x: float32[n]) { y = test.Op(x) @mine  return y }`

func TestBadInputs(t *testing.T) {
	s := open(t, `graph(x: float32[n,2]) { y = Neg(x)  return y }`, runtime.Options{})
	good := tensor.New(tensor.Float32, 1, 2)
	for want, inputs := range map[string]tensors{
		`input "x" is missing: want float32[n,2], and was given ["X"]`: {"X": good},
		`input "x" is float32[2], want float32[n,2]`:                   {"x": floats(1, 2)},
		`input "x" is int8[1,2]`:                                       {"x": good.Cast(tensor.Int8)},
		`input "z" is not one`:                                         {"x": good, "z": good},
	} {
		_, err := s.Run(t.Context(), inputs)
		wantError(t, err, nil, want)
		if !errors.As(err, new(*runtime.InputError)) {
			t.Errorf("%v is a %T", err, err)
		}
	}
}

func TestRunIntoFeedsOutputsBack(t *testing.T) {
	s := open(t, `graph(a: float32[1], b: float32[1]) { c = Add(a, b)  return a: b, b: c }`, runtime.Options{})
	state := tensors{"a": floats(0), "b": floats(1)}
	for range 9 {
		if err := s.RunInto(t.Context(), state, state); err != nil {
			t.Fatal(err)
		}
	}
	wantTensor(t, state["b"], floats(55))
}

func TestResultsBelongToTheCaller(t *testing.T) {
	s := open(t, `graph(x: float32[1]) { y = Neg(x)  return y, c: float32[1] {7} }`, runtime.Options{})
	first := run(t, s, tensors{"x": floats(1)})
	clear(first["c"].Bytes())
	wantTensor(t, run(t, s, tensors{"x": floats(2)})["c"], floats(7))
	wantTensor(t, first["y"], floats(-1))
}

func TestSteadyStateAllocatesNothing(t *testing.T) {
	s := open(t, mixed, runtime.Options{})
	small, large := measure.Noise(s.Inputs(), 2, 0), measure.Noise(s.Inputs(), 600, 0)
	smallOut, largeOut := tensors{}, tensors{}
	both := func() {
		err := errors.Join(s.RunInto(t.Context(), small, smallOut), s.RunInto(t.Context(), large, largeOut))
		if err != nil {
			t.Fatal(err)
		}
	}
	both()
	if count := testing.AllocsPerRun(20, both); count > 0 {
		t.Errorf("two runs allocate %v times", count)
	}
}

func TestCancellation(t *testing.T) {
	const endless = `graph() {
		y = Loop(_, bool[] {1}, 0) {body: graph(i: int64[], c: bool[], v: float32[]) { u = Neg(v)  return c, u }}
		return y }`
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	steps := 0
	s := open(t, endless, runtime.Options{Trace: func(runtime.Event) {
		steps++
		if steps == 10 {
			cancel()
		}
	}})
	for range 2 {
		if _, err := s.Run(ctx, nil); err != context.Canceled || steps != 10 {
			t.Errorf("got %v after %d steps", err, steps)
		}
	}
}

func TestCancellationLeavesNothingHalfMade(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s := open(t, oneCustom, runtime.Options{}, custom(func(c *graph.Call) (graph.Step, error) {
		cancel()
		table := make([]float32, 2)
		c.Parallel(2, func(task, _ int) { table[task] = 5 })
		return func() error { copy(tensor.Data[float32](c.Out[0]), table); return nil }, nil
	}))
	_, err := s.Run(ctx, tensors{"x": floats(0, 0)})
	wantError(t, err, context.Canceled, "")
	wantTensor(t, run(t, s, tensors{"x": floats(0, 0)})["y"], floats(5, 5))
}

func TestPanicNamesTheNode(t *testing.T) {
	s := open(t, oneCustom, runtime.Options{}, custom(func(c *graph.Call) (graph.Step, error) {
		x, y := tensor.Data[float32](c.In[0]), tensor.Data[float32](c.Out[0])
		return func() error {
			c.Parallel(len(x), func(i, _ int) { y[i] = x[int(x[i])] })
			return nil
		}, nil
	}))
	_, err := s.Run(t.Context(), tensors{"x": floats(0, 0, 0, 9)})
	wantError(t, err, nil, `test.Op node "mine": runtime error: index out of range`)
	wantTensor(t, run(t, s, tensors{"x": floats(3, 2, 1, 0)})["y"], floats(0, 1, 2, 3))

	op := custom(nil)
	op.Prepare = func(*graph.Node) (graph.Kernel, error) { panic("oops") }
	g, _ := graph.Parse(ops.Standard().With(op), oneCustom)
	_, err = runtime.NewSession(t.Context(), g, runtime.Options{})
	wantError(t, err, nil, `test.Op node "mine": panic: oops`)
}

func TestLimits(t *testing.T) {
	const fill = `graph(n: int64[1]) { a = ConstantOfShape(n)  b = Neg(a)  y = Add(a, b)  return y }`
	const static = `graph(n: int64[1]) { a = Expand(n, [1000])  b = Neg(a)  y = Add(a, b)  return y }`
	for _, text := range []string{fill, static} {
		for _, limits := range []graph.Limits{{TensorBytes: 3999}, {MemoryBytes: 10000}} {
			s := open(t, text, runtime.Options{Limits: limits})
			_, err := s.Run(t.Context(), tensors{"n": tensor.Of([]int64{1000})})
			wantError(t, err, graph.ErrLimit, "bytes")
		}
	}
	s := open(t, fill, runtime.Options{})
	_, err := s.Run(t.Context(), tensors{"n": tensor.Of([]int64{1 << 40})})
	wantError(t, err, graph.ErrLimit, `ConstantOfShape node "a"`)
	wantTensor(t, run(t, s, tensors{"n": tensor.Of([]int64{2})})["y"], floats(0, 0))
}

func TestConcurrentRunsWithMixedShapes(t *testing.T) {
	s, serial := open(t, mixed, runtime.Options{}), open(t, mixed, runtime.Options{Threads: 1})
	var inputs, want []tensors
	for i, batch := range []int{0, 1, 3, 3, 5, 17, 600} {
		inputs = append(inputs, measure.Noise(s.Inputs(), batch, uint64(i)))
		want = append(want, run(t, serial, inputs[i]))
	}
	var group sync.WaitGroup
	for caller := range 64 {
		group.Go(func() {
			for round := range 4 {
				i := (caller + 3*round) % len(inputs)
				got, err := s.Run(t.Context(), inputs[i])
				for name := range want[i] {
					if err != nil || !got[name].Equal(want[i][name]) {
						t.Errorf("output %q of sample %d differs: %v", name, i, err)
					}
				}
			}
		})
	}
	group.Wait()
}

func TestIdleAndClosedSessionsHaveNoGoroutines(t *testing.T) {
	s := open(t, mixed, runtime.Options{})
	inputs := measure.Noise(s.Inputs(), 2000, 0)
	run(t, s, inputs)
	stacks := make([]byte, 1<<20)
	for tries := 0; strings.Contains(string(stacks[:goruntime.Stack(stacks, true)]), "internal/parallel"); tries++ {
		time.Sleep(time.Millisecond)
		if tries > 10000 {
			t.Fatalf("helpers are left:\n%s", stacks)
		}
	}
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	_, err := s.Run(t.Context(), inputs)
	wantError(t, err, runtime.ErrClosed, "")
}

func TestShapeArithmeticHasNoSteps(t *testing.T) {
	var ran []string
	s := open(t, mixed, runtime.Options{Trace: func(e runtime.Event) { ran = append(ran, e.Node.Name()) }})
	run(t, s, measure.Noise(s.Inputs(), 5, 0))
	if want := strings.Fields("h cube y positive at flat t z u u u sum"); !slices.Equal(ran, want) {
		t.Errorf("the steps are %v, want %v", ran, want)
	}
}
