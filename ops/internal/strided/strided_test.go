package strided

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

// host runs parallel tasks last first, which shows any that depends on another.
type host struct{ graph.Host }

func (host) Workers() int { return 3 }

func (host) Parallel(tasks int, f func(task, worker int)) {
	for task := tasks - 1; task >= 0; task-- {
		f(task, task%3)
	}
}

var call = &graph.Call{Host: host{}}

func noise(r *rand.Rand, count int) []byte {
	data := make([]byte, count)
	for i := range data {
		data[i] = byte(r.Uint32())
	}
	return data
}

// element returns the bytes of element i of a view, in reading order.
func (v View) element(i int) []byte {
	at := v.at
	for _, e := range slices.Backward(v.axes) {
		at, i = at+i%e.count*e.stride, i/e.count
	}
	return v.data[at:][:v.size]
}

// randomView returns a view of the given shape whose axes may be shuffled, thinned or reversed, or repeat an element.
func randomView(r *rand.Rand, size int, shape []int, steps ...int) View {
	order, stored := r.Perm(len(shape)), make([]int, len(shape))
	if r.IntN(2) == 0 {
		slices.Sort(order)
	}
	step := make([]int, len(shape))
	for axis, count := range shape {
		step[axis] = steps[r.IntN(len(steps))]
		stored[order[axis]] = (count-1)*max(step[axis], -step[axis]) + 1 + r.IntN(4)/3
	}
	v := Dense(noise(r, size*tensor.Shape(stored).Len()), size, stored...).Transpose(order...)
	for axis, count := range shape {
		v = v.Slice(axis, (count-1)*max(-step[axis], 0), count, step[axis])
	}
	return v
}

func TestCopyMatchesElementByElement(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	shapes := [][]int{{}, {70000}, {2, 20000}, {300, 130}, {3, 5, 70, 40}}
	for range 1000 {
		shape := make([]int, 1+r.IntN(3))
		for i := range shape {
			shape[i] = []int{1, 2, 3, 4, 9, 33}[r.IntN(6)]
		}
		shapes = append(shapes, shape)
	}
	for _, shape := range shapes {
		size := 1 << r.IntN(4)
		dst, src := randomView(r, size, shape, 1, 1, 1, 1, 2), randomView(r, size, shape, 1, 1, 1, 1, 0, 0, 2, -1)
		want := dst
		want.data = slices.Clone(dst.data)
		for i := range tensor.Shape(shape).Len() {
			copy(want.element(i), src.element(i))
		}
		if err := Copy(call, dst, src)(); err != nil || !bytes.Equal(dst.data, want.data) {
			t.Fatalf("copying elements of %d bytes from %v to %v went wrong (error %v)", size, src.axes, dst.axes, err)
		}
	}
}

func TestCopyChecksItsBounds(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("a view that overruns its storage was accepted")
		}
	}()
	Copy(call, Dense(make([]byte, 4), 1, 4), Dense(make([]byte, 6), 1, 6).Slice(0, 0, 4, 2))
}

func TestTablesGatherAndScatter(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 300 {
		const runs, blocks = 64, 3
		table := Table{Run: []int{1, 2, 3, 4, 8, 16, 24, 32, 64, 600}[r.IntN(10)], Final: r.IntN(3) > 0}
		for range 1 + r.IntN(4) {
			start, step := 20+r.IntN(20), r.IntN(3)-1
			for i := range 1 + r.IntN(20) {
				table.Positions = append(table.Positions, int64(start+i*step))
			}
		}
		run, data := table.Run, noise(r, blocks*runs*table.Run)
		updates := noise(r, len(table.Positions)*run)
		var gathered []byte
		for block := range slices.Chunk(data, runs*run) {
			for _, p := range table.Positions {
				gathered = append(gathered, block[int(p)*run:][:run]...)
			}
		}
		scattered := slices.Clone(data)
		for i, p := range table.Positions {
			copy(scattered[int(p)*run:], updates[i*run:][:run])
		}
		got := make([]byte, len(gathered))
		err := split.Sequence(table.Gather(call, got, data, blocks), table.Scatter(call, data, updates))()
		if err != nil || !bytes.Equal(got, gathered) || !bytes.Equal(data, scattered) {
			t.Fatalf("%+v went wrong (error %v)", table, err)
		}
	}
}
