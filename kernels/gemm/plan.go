package gemm

import "iter"

// A Plan cuts a product of a given shape into independent tasks. It never changes.
type Plan[T Element] struct {
	m, n       int
	rows, cols int // of a task
	across     int // the tasks side by side
	tasks      int
	scratch    int
}

// The size of a task, in the units of [Layout.Work]: from some microseconds to about a millisecond.
const (
	minTaskWork    = 1 << 15
	maxTaskWork    = 1 << 22
	tasksPerWorker = 4
)

// TaskCount returns the number of tasks that suits so much work, in the units of [Layout.Work], and so many workers.
func TaskCount(work int64, workers int) int {
	tasks := (work + maxTaskWork - 1) / maxTaskWork
	if workers > 1 {
		tasks = max(tasks, min(int64(workers)*tasksPerWorker, work/minTaskWork))
	}
	return int(max(tasks, 1))
}

// Plan returns a plan for m rows of A. The number of workers is only a hint.
func (l *Layout[T]) Plan(m, workers int) *Plan[T] {
	p := &Plan[T]{m: m, n: l.n, scratch: l.ScratchBytes(m)}
	if m == 0 || l.n == 0 {
		return p
	}
	// Too few rows don't repay the fetching of weights, which counts as the work of a tile.
	tasks := TaskCount(int64(max(m, l.tileRows()))*int64(l.Work()), workers)
	// Each cut between rows has the weights fetched once more, so columns are cut before blocks are.
	down := min(tasks, ceilDiv(m, l.rows))
	p.cols = roundUp(ceilDiv(l.n, ceilDiv(tasks, down)), ColumnUnit)
	p.across = ceilDiv(l.n, p.cols)
	if down*p.across < min(tasks, 2*workers) {
		down = ceilDiv(min(tasks, 2*workers), p.across)
	}
	p.rows = roundUp(ceilDiv(m, down), l.tileRows())
	p.tasks = ceilDiv(m, p.rows) * p.across
	return p
}

// Tasks returns the number of tasks.
func (p *Plan[T]) Tasks() int { return p.tasks }

// ScratchBytes returns the scratch that one worker needs.
func (p *Plan[T]) ScratchBytes() int { return p.scratch }

// Region returns the part of the result that a task computes.
func (p *Plan[T]) Region(task int) Region {
	row, col := task/p.across*p.rows, task%p.across*p.cols
	return Region{row, col, min(p.rows, p.m-row), min(p.cols, p.n-col)}
}

// Run computes one task of the product of a with w, which has the layout that the plan was made from.
func (p *Plan[T]) Run(task int, a Matrix[T], w *Weights[T], out *Output, scratch []byte) {
	w.multiplyRegion(a, p.Region(task), out, scratch)
}

// Blocks cuts a region evenly into blocks of at most [Layout.BlockRows] rows.
func (l *Layout[T]) Blocks(r Region) iter.Seq[Region] {
	return func(yield func(Region) bool) {
		rows := l.blockHeight(r.Rows)
		for done := 0; done < r.Rows; done += rows {
			if !yield(Region{r.Row + done, r.Col, min(rows, r.Rows-done), r.Cols}) {
				return
			}
		}
	}
}

func (l *Layout[T]) blockHeight(rows int) int {
	if rows <= l.rows {
		return rows
	}
	return roundUp(ceilDiv(rows, ceilDiv(rows, l.rows)), l.tileRows())
}
