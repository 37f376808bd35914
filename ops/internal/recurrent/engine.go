package recurrent

import (
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

// An engine runs a layer on the tensors of one call.
type engine struct {
	*graph.Call
	directions   []*direction
	steps, batch int
	batchFirst   bool
	integer      bool

	x, y                               vectors
	lengths                            []int32 // nil if all are steps
	initialH, initialC, finalH, finalC []float32
	unprojected                        []float32

	lanes   []*lane
	runLane func(task, worker int)
	shared  bool     // the workers share each step of each lane, and don't take a lane each
	scratch [][]byte // of the products, by worker
}

// What repays a hand-off to another thread.
const (
	sharedStepBytes = 192 << 10 // of the weights that each step reads
	laneMACs        = 1 << 17
	laneRows        = 4 // fewer don't repay reading the weights once more
)

func newEngine(n *graph.Node, c *graph.Call, packed []*direction) *engine {
	in := append(slices.Clip(c.In), make([]*tensor.Tensor, slots-len(c.In))...)
	out := append(slices.Clip(c.Out), make([]*tensor.Tensor, Unprojected+1-len(c.Out))...)
	shape := in[X].Shape()
	e := &engine{
		Call: c, directions: packed, steps: shape[0], batch: shape[1], batchFirst: n.Int("layout") == 1,
		integer: in[X].DType() == tensor.Uint8, x: vectorsOf(in[X]), y: vectorsOf(out[Y]),
		lengths:  elements[int32](in[Lengths]),
		initialH: elements[float32](in[InitialH]), initialC: elements[float32](in[InitialC]),
		finalH: elements[float32](out[FinalH]), finalC: elements[float32](out[FinalC]),
		unprojected: elements[float32](out[Unprojected]),
	}
	e.x.scales, e.y.grid = elements[float32](in[RowScale]), paramsOf(n, dialect.YParams)
	if e.batchFirst {
		e.steps, e.batch = e.batch, e.steps
	}
	c.Work = graph.Work{Kernel: packed[0].stages[0].Name(), Integer: e.integer}
	for _, i := range []int{W, R, Projection} {
		if in[i] != nil {
			c.Work.MACs += int64(e.steps) * int64(e.batch) * int64(in[i].Len())
		}
	}
	e.divide()
	return e
}

func elements[T float32 | int32](t *tensor.Tensor) []T {
	if t == nil {
		return nil
	}
	return tensor.Data[T](t)
}

func vectorsOf(t *tensor.Tensor) vectors {
	v := vectors{width: t.Shape()[t.Rank()-1]}
	if t.DType() == tensor.Uint8 {
		v.codes = t.Bytes()
	} else {
		v.real = tensor.Data[float32](t)
	}
	return v
}

// divide makes the lanes. Directions and sequences are independent, so threads that take a lane each never wait. But
// threads that share each step of a wide layer keep a part of the weights each, which is likelier to fit their caches.
func (e *engine) divide() {
	count, workers, parts := len(e.directions), e.Workers(), 1
	e.shared = workers > count && e.directions[0].stages[0].Bytes() >= sharedStepBytes
	if !e.shared {
		parts = max(1, min(workers/count, e.batch/laneRows, int(e.Work.MACs/laneMACs)/count))
	}
	bytes := 0
	for index, d := range e.directions {
		for part := range parts {
			l := newLane(e, index, part*e.batch/parts, (part+1)*e.batch/parts)
			e.lanes, bytes = append(e.lanes, l), max(bytes, d.input.ScratchBytes(l.span*l.rows))
			for _, s := range d.stages {
				bytes = max(bytes, s.ScratchBytes(l.rows))
			}
		}
	}
	e.scratch = split.PerWorker[byte](e.Call, bytes)
	if !e.shared && e.Work.MACs >= 2*laneMACs {
		e.runLane = func(task, worker int) { e.lanes[task].run(worker) }
	}
}

func (e *engine) run() error {
	for row, length := range e.lengths {
		if length < 0 || int(length) > e.steps {
			err := fmt.Errorf("sequence_lens[%d] is %d, want a length from 0 to %d", row, length, e.steps)
			return &graph.ElementError{Input: Lengths, Err: err}
		}
	}
	if e.runLane != nil {
		e.Parallel(len(e.lanes), e.runLane)
	} else {
		for _, l := range e.lanes {
			l.run(0)
		}
	}
	return e.Context().Err()
}

// place returns the number of a sequence's row in the input or in a state, whose other leading axis has count indices.
func (e *engine) place(sequence, index, count int) int {
	if e.batchFirst {
		return sequence*count + index
	}
	return index*e.batch + sequence
}
