// Package split shares a kernel's loop among threads.
package split

import "github.com/qcompile/qcompile/graph"

// grain is the least work, in elements touched, that repays a hand-off to another thread.
const grain = 16 << 10

// patience is the most work between two chances to notice that a run was cancelled.
const patience = 1 << 26

// Range returns the step that calls body on consecutive parts of [0, count), in parallel if that pays. cost is the
// work of one index, in elements touched. The result must not depend on where the parts are cut.
func Range(c *graph.Call, count, cost int, body func(start, end, worker int)) graph.Step {
	longest := max(patience/max(cost, 1), 1) // indices between two chances to be cancelled
	parts := min(count/longest, 1<<20)
	if c.Workers() > 1 {
		parts = max(parts, min(count, count*cost/grain, 4*c.Workers()))
	}
	if parts <= 1 {
		return func() error {
			body(0, count, 0)
			return nil
		}
	}
	part := func(task, worker int) { body(task*count/parts, (task+1)*count/parts, worker) }
	return func() error {
		c.Parallel(parts, part)
		return nil
	}
}
