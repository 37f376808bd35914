package quantize

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/layer"
	"github.com/qcompile/qcompile/internal/seq2seq"
	"github.com/qcompile/qcompile/plan"
)

// A Network is a canonical float graph, with the nodes that could be quantized for a target.
type Network struct {
	graph  *graph.Graph
	target plan.Target
	sites  []*site             // in an order in which they can run
	index  map[*graph.Node]int // of each site
	float  *plan.Candidate
}

// Survey takes over the canonical graph g, and finds its sites.
func Survey(g *graph.Graph, target plan.Target) *Network {
	layer.UniqueNames(g)
	var candidates []*plan.Candidate
	for _, c := range target.Candidates() {
		candidates = append(candidates, &c)
	}
	net := &Network{graph: g, target: target, index: map[*graph.Node]int{}, float: candidates[len(candidates)-1]}
	shared, stages := map[matrixKey]*matrix{}, seq2seq.Stages(g)
	for n := range g.Walk() {
		s := newSite(n)
		if s == nil {
			continue
		}
		s.stage = stages[n]
		if s.looksUpPositions() {
			continue
		}
		for _, w := range s.Weights {
			s.matrices = append(s.matrices, useMatrix(shared, s, w))
		}
		s.candidates = slices.DeleteFunc(slices.Clone(candidates), func(c *plan.Candidate) bool {
			return !net.suits(s, c)
		})
		net.index[n], net.sites = len(net.sites), append(net.sites, s)
	}
	net.markOpenEnded()
	net.markSigns()
	net.tieTables()
	net.markSmall()
	net.markUneven()
	return net
}

// newSite returns nil for a node that is no site.
func newSite(n *graph.Node) *site {
	describe := n.Op().Quantize
	if describe == nil && weighted(n) {
		describe = refuse
	} else if describe == nil {
		return nil
	}
	rule, err := describe(n)
	if err == nil {
		err = checkRule(n, rule)
	}
	if err != nil {
		return &site{node: n, refusal: err.Error()}
	}
	if rule.Role == graph.Clamp {
		rule.Inputs = []int{0}
	}
	return &site{node: n, Quantization: rule}
}

// suits reports whether the operator and the target allow s a candidate.
func (net *Network) suits(s *site, c *plan.Candidate) bool {
	switch {
	case c == net.float:
		return true
	case c.Calibrated() && s.stage.InDecoder():
		return false
	case s.cheap():
		return c.Calibrated()
	case s.Role == 0 || net.target.Layers != nil && !layer.Among(s.node, net.target.Layers):
		return false
	case c.Precision == plan.Blocks8 && net.manyRows(s):
		return net.fitsBlocks(s)
	case c.InBlocks() || net.takesBlocks(s):
		return c.InBlocks() && net.takesBlocks(s)
	}
	return s.multiplies() || !c.Integer()
}

// Graph returns the float graph, which the caller must not change.
func (net *Network) Graph() *graph.Graph { return net.graph }

// absorbs reports whether the clamp s is all that reads the result of a site that can apply it as it requantizes.
func (net *Network) absorbs(s *site) bool {
	v := s.node.Input(0)
	i, ok := net.index[v.Producer()]
	return ok && v.Consumer() == s.node && v.Graph() == s.node.Graph() &&
		(net.sites[i].multiplies() && net.sites[i].Carried == nil || net.sites[i].Role == graph.Arithmetic)
}

// neighbours returns the sites that write what s reads, or read what it writes.
func (net *Network) neighbours(s *site) (sites []int) {
	add := func(n *graph.Node) {
		if i, ok := net.index[n]; ok {
			sites = append(sites, i)
		}
	}
	for _, v := range s.node.Inputs() {
		add(v.Producer())
	}
	for _, v := range s.node.Outputs() {
		for _, u := range v.Uses() {
			add(u.Node)
		}
	}
	return sites
}

// locate returns the site of each node of g, a fresh clone of the network's graph, that has one.
func (net *Network) locate(g *graph.Graph) map[*graph.Node]*site {
	sites, rest := map[*graph.Node]*site{}, net.sites
	for n := range g.Walk() {
		if len(rest) > 0 && rest[0].node.Name() == n.Name() {
			sites[n], rest = rest[0], rest[1:]
		}
	}
	return sites
}
