package measure

import (
	"time"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/runtime"
)

// A Profile adds up the steps of runs, node by node. The zero Profile is empty.
type Profile struct {
	// Nodes is in the order of first steps. A node with bodies is left out, since their steps are listed.
	Nodes []*NodeProfile
	index map[*graph.Node]*NodeProfile
}

// A NodeProfile is the sum of one node's steps.
type NodeProfile struct {
	Node    *graph.Node
	Work    graph.Work
	Elapsed time.Duration
}

// Add takes in one step. It suits [runtime.Options.Trace], for runs that don't overlap.
func (p *Profile) Add(e runtime.Event) {
	if len(e.Node.Bodies()) > 0 {
		return
	}
	n := p.index[e.Node]
	if n == nil {
		if p.index == nil {
			p.index = map[*graph.Node]*NodeProfile{}
		}
		n = &NodeProfile{Node: e.Node}
		p.index[e.Node], p.Nodes = n, append(p.Nodes, n)
	}
	n.Elapsed += e.Elapsed
	if e.Work.MACs > 0 || n.Work.MACs == 0 { // a step on empty tensors has no kernel
		e.Work.MACs += n.Work.MACs
		n.Work = e.Work
	}
}

// MACs returns the multiply-adds of integer kernels, and of all.
func (p *Profile) MACs() (integer, all int64) {
	for _, n := range p.Nodes {
		all += n.Work.MACs
		if n.Work.Integer {
			integer += n.Work.MACs
		}
	}
	return integer, all
}

// IntegerPercent returns the share of the multiply-adds that integer kernels did.
func (p *Profile) IntegerPercent() float64 {
	integer, all := p.MACs()
	return 100 * float64(integer) / float64(max(1, all))
}
