package passes

import (
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
)

// An Env is what passes can learn besides the graph, and who watches their work. The zero Env is ready to use.
type Env struct {
	// Table has the statistics of values, by name. It is nil until the model has been calibrated.
	Table *calib.Table
	// Observer is the one that will choose ranges from Table: see [calib.Table.Range].
	Observer calib.Observer
	// ByRow, if not nil, reports whether a layer will find a range for each row of its input at run time.
	ByRow func(layer *graph.Node) bool
	// ForFile says that the graph will be written. Folding then leaves a table to be computed when the file is opened,
	// if storing it would take more room.
	ForFile bool
	Limits  graph.Limits
	Watch   Watch
}

// A Watch sees passes at work. Each field is optional.
type Watch struct {
	// Verify has the graph's invariants checked after each pass.
	Verify bool
	// After sees the graph after each pass.
	After func(pass string, g *graph.Graph) error
	// Allow is asked before each rewrite that a model can run without. Refusing all after the nth bisects a bad one.
	Allow func(rule string, root *graph.Node) bool
	// Declined hears why a rule that matched was not applied. See also [ErrShared].
	Declined func(rule string, root *graph.Node, reason error)
}

// Allow asks [Watch.Allow] whether a rewrite may be made. [Rewrite] does that for its rules; a pass that changes the
// graph by itself calls this before each change.
func (e *Env) Allow(rule string, root *graph.Node) bool {
	return e.Watch.Allow == nil || e.Watch.Allow(rule, root)
}

// Declined tells [Watch.Declined] why a rewrite was not made. It is for the same passes as [Env.Allow].
func (e *Env) Declined(rule string, root *graph.Node, reason error) {
	if e.Watch.Declined != nil {
		e.Watch.Declined(rule, root, reason)
	}
}
