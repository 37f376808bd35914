package graph

import (
	"context"

	"github.com/qcompile/qcompile/tensor"
)

// A Kernel evaluates one node. It is called once for each new set of shapes, does all the work that depends on shapes
// alone, and returns the step that does the rest. Concurrent runs share a Kernel, but never a step.
type Kernel func(c *Call) (Step, error)

// A Step fills a call's outputs from its inputs. It runs many times, and should allocate nothing.
type Step func() error

// A Call is the tensors that a [Step] works on. Their shapes and storage are fixed for the step's life, so the kernel
// can take slices of them at once. Until the step runs, only constants and [Op.Static] inputs hold their elements.
//
// Outputs start as garbage and overlap no input. A step must not change its inputs. If every output is empty, the
// kernel is not called.
type Call struct {
	// In and Out are padded with nil as their [Arity] says. Out also has nil for an output whose shape the shape
	// rule left open: see [Host.Output].
	In, Out []*tensor.Tensor
	// Work is set by kernels that multiply and add, for profiles and for the quantizer's planning.
	Work Work
	Host
}

// Work describes what one run of a step does.
type Work struct {
	Kernel  string // the inner loop's name
	MACs    int64  // multiply-adds, as the operator defines them
	Integer bool   // they are done on 8-bit operands
}

// A Host is what the runtime offers a kernel and its step. Don't implement it: it may gain methods.
type Host interface {
	// Workers returns the number of threads that Parallel may use.
	Workers() int
	// Parallel calls f for each task in [0, tasks), and waits. Calls that overlap in time have different workers, in
	// [0, Workers()). A hand-off costs about a microsecond; a single task runs inline. To allocate nothing, make f in
	// the kernel and not in the step. f must not call Parallel.
	Parallel(tasks int, f func(task, worker int))
	// Scratch, called by the kernel, returns memory aligned to 64 bytes. It is garbage each time the step starts.
	Scratch(bytes int) []byte
	// Grow, called by the step, returns at least so many bytes that count toward the run's limit. Each slot keeps its
	// contents as it grows, until the step returns.
	Grow(slot, bytes int) ([]byte, error)
	// State, called by the step, returns one of the node's own tables, with at least so many rows. It keeps its
	// contents from run to run of one sequence, and as it grows. It fails in a run that belongs to no sequence.
	State(table, rows, rowBytes int) ([]byte, error)
	// Output, called by the step, returns the tensor to fill for output i. It is how an output gets a shape that
	// depends on the data.
	Output(i int, d tensor.DType, shape tensor.Shape) (*tensor.Tensor, error)
	// Run, called by the step, runs one of the node's bodies. The results are valid until that body next runs, so
	// they must be copied to become its inputs.
	Run(body *Graph, inputs []*tensor.Tensor) ([]*tensor.Tensor, error)
	// Seed, called by the step of a [Op.Random] operator, returns a new seed each time. The sequence follows from the
	// run's own seed alone.
	Seed() uint64
	// Context returns the context of the run in progress. A step that can take long checks it.
	Context() context.Context
	// Limits returns the session's limits, with defaults filled in.
	Limits() Limits
}
