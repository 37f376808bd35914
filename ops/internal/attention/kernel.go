package attention

import (
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/attend"
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

// A span is consecutive rows.
type span struct{ first, count int }

// An operand is the rows of all sequences, one sequence after the other.
type operand struct {
	gemm.Matrix[float32]
	batch, length int
	starts        []int64 // if the sequences are packed
	repeated      bool    // each sequence stores one row, which stands for all
}

// repeat broadcasts sequences of one row to the given length.
func (o *operand) repeat(length int) {
	if o.length == 1 && length != 1 {
		o.length, o.repeated = length, true
	}
}

// from returns the part of the operand that starts at a row of a sequence, and at a column.
func (o *operand) from(sequence, row, column int) gemm.Matrix[float32] {
	if o.repeated {
		return gemm.Matrix[float32]{Data: o.From(sequence%o.batch, column).Data}
	}
	return o.From(o.rows(sequence).first+row, column)
}

// rows returns the rows of one sequence.
func (o *operand) rows(sequence int) span {
	if o.starts == nil {
		return span{sequence % o.batch * o.length, o.length}
	}
	sequence %= len(o.starts)
	first, end := int(o.starts[sequence]), o.length
	if sequence+1 < len(o.starts) {
		end = int(o.starts[sequence+1])
	}
	return span{first, end - first}
}

// A job is one call's attention. A task is one share of the queries of one head of one sequence.
type job struct {
	q, k, v, y operand
	mask, keep mask
	heads      int
	share      int         // the most queries in a task
	shared     attend.Head // what all tasks have in common

	codes  gemm.Matrix[uint8] // takes the place of y's data if the result is quantized
	scales []float32
	zero   []uint8

	// gap is how far below another's a key's mask must be, in this run, for its weight to be 0.
	gap     float32
	workers []worker
}

// A worker is one thread's memory.
type worker struct {
	scratch []float32
	result  []float32 // one task's, if it is to be quantized
	codes   []uint8
}

func prepare(n *graph.Node) (graph.Kernel, error) {
	return func(c *graph.Call) (graph.Step, error) {
		j := newJob(n, c)
		// Packed sequences are as long as the data says, so the tasks are counted in each run.
		ends := split.Scratch[int64](c, max(j.y.batch, len(j.k.starts)))
		task := func(task, worker int) {
			sequence, _ := slices.BinarySearch(ends, int64(task)+1)
			back := int(ends[sequence]) - 1 - task
			shares := j.sharesOf(sequence)
			j.attend(&j.workers[worker], sequence, j.heads-1-back/shares, (shares-1-back%shares)*j.share)
		}
		c.Work.Kernel = attend.Name()
		return func() error {
			tasks, pairs := 0, int64(0)
			j.findGap()
			for s := range ends {
				tasks += j.heads * j.sharesOf(s)
				ends[s], pairs = int64(tasks), pairs+int64(j.q.rows(s).count)*int64(j.k.rows(s).count)
			}
			c.Work.MACs = pairs * int64(j.heads*(j.shared.Size+j.shared.ValueSize))
			if c.Work.MACs >= leastShared {
				c.Parallel(tasks, task)
				return nil
			}
			for i := range tasks {
				task(i, 0)
			}
			return nil
		}, nil
	}, nil
}

// leastShared is the fewest multiply-adds that repay a hand-off to other threads.
const leastShared = 1 << 18

// sharesOf returns the number of tasks for one head of a sequence.
func (j *job) sharesOf(sequence int) int { return (j.q.rows(sequence).count + j.share - 1) / j.share }

// shareFor returns the most queries for a task that still leaves each worker several, of so many in all heads.
func shareFor(queries, workers int) int {
	const tasksPerWorker = 4
	if workers == 1 {
		return attend.Band
	}
	return min(max(queries/(workers*tasksPerWorker)/attend.Tile, 1)*attend.Tile, attend.Band)
}

func newJob(n *graph.Node, c *graph.Call) *job {
	var in [ZeroPoint + 1]*tensor.Tensor
	copy(in[:], c.In)
	j := &job{heads: n.Int("heads"), mask: maskOf(in[Mask]), keep: maskOf(in[Keep])}
	j.shared = headOf(n)
	read := func(i, starts int) (operand, int) {
		o := operandOf(in[i], in[starts])
		first, columns := columnsOf(n, i, graph.Fixed(o.Stride))
		width, _ := columns.Size()
		o.Data = o.Data[min(first, len(o.Data)):]
		return o, width / j.heads
	}
	j.q, j.shared.Size = read(Q, QueryStarts)
	j.k, _ = read(K, KeyStarts)
	j.v, j.shared.ValueSize = read(V, KeyStarts)
	j.y = operandOf(c.Out[0], in[QueryStarts])
	if in[Scale] != nil {
		j.codes = gemm.Matrix[uint8]{Data: c.Out[0].Bytes(), Stride: j.y.Stride}
		j.scales, j.zero = tensor.Data[float32](in[Scale]), in[ZeroPoint].Bytes()
	}
	j.q.repeat(j.y.length)
	j.k.repeat(j.v.length)
	j.share = shareFor(j.y.batch*j.y.length*j.heads, c.Workers())
	results := min(j.share, j.y.length) * j.shared.ValueSize
	for range c.Workers() {
		j.workers = append(j.workers, worker{
			split.Scratch[float32](c, j.shared.ScratchLen()), split.Scratch[float32](c, results), c.Scratch(results),
		})
	}
	return j
}

// headOf returns what a node's attributes say of each head.
func headOf(n *graph.Node) attend.Head {
	h := attend.Head{Scale: n.Float("scale")}
	if n.Int("zero_empty") == dialect.EmptyIsNaN {
		h.Empty = float32(math.NaN())
	}
	if n.Int("zero_empty") != dialect.NaNIsZero {
		h.Undefined = float32(math.NaN())
	}
	return h
}

func operandOf(t, starts *tensor.Tensor) operand {
	o := operand{batch: t.Shape()[0], length: t.Shape()[1]}
	o.Stride = t.Shape()[2]
	if t.DType() == tensor.Float32 {
		o.Data = tensor.Data[float32](t)
	}
	if starts != nil {
		o.starts = tensor.Data[int64](starts)
	}
	return o
}

// findGap bounds the scores by the greatest elements of the queries and keys, if the mask is mild enough to need that.
func (j *job) findGap() {
	const underflow = 104 // exp(-104) is 0 in float32
	j.gap = -dialect.AbsorbingMask
	mild := func(v float32) bool { return dialect.AbsorbingMask < v && v < dialect.PaddingMask }
	if j.mask.query == 0 && slices.ContainsFunc(j.mask.data, mild) {
		score := vec.MaxAbs(j.q.Data) * vec.MaxAbs(j.k.Data) * float32(j.shared.Size) * j.shared.Scale
		j.gap = 2*max(score, -score) + underflow
	}
}

// attend runs one task, from the first query.
func (j *job) attend(w *worker, sequence, head, first int) {
	h := j.shared
	h.Q, h.Queries = j.q.from(sequence, first, head*h.Size), min(j.share, j.q.rows(sequence).count-first)
	if keys := j.k.rows(sequence); keys.count > 0 {
		at := func(m *mask, key int) attend.Mask {
			if j.k.starts != nil {
				return m.from(0, 0, 0, keys.first+key)
			}
			return m.from(sequence, head, first, key)
		}
		seen := visible(at(&j.mask, 0), keys.count, j.gap)
		h.K, h.V = j.k.from(sequence, seen.first, head*h.Size), j.v.from(sequence, seen.first, head*h.ValueSize)
		h.Keys, h.Mask, h.Keep = seen.count, at(&j.mask, seen.first), at(&j.keep, seen.first)
		if h.Mask.Query == 0 && h.Mask.Key == 1 && vec.MaxAbs(h.Mask.Data[:h.Keys]) == 0 {
			h.Mask = attend.Mask{}
		}
	}
	row, column := j.y.rows(sequence).first+first, head*h.ValueSize
	if j.scales == nil {
		h.Attend(j.y.From(row, column), w.scratch)
		return
	}
	h.Attend(gemm.Matrix[float32]{Data: w.result, Stride: h.ValueSize}, w.scratch)
	scales, count := vec.Scalar(j.scales[0]), h.Queries*h.ValueSize
	if len(j.scales) > 1 {
		scales = vec.Row(j.scales[column:][:h.ValueSize])
	}
	vec.Quantize(w.codes[:count], w.result[:count], scales, j.zero[0])
	codes := gemm.Matrix[uint8]{Data: w.codes, Stride: h.ValueSize}
	gemm.CopyRows(gemm.Best(), j.codes.From(row, column), codes, h.Queries, h.ValueSize)
}
