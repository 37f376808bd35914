package quantize

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/plan"
)

// A Choice has a decision for each site. For a cheap site, static means only that it may be: see [Network.connect].
type Choice []decision

type decision struct {
	*plan.Candidate // one of the site's own
	group           int
	reason          string
	chosen          bool // by the user or the search, rather than being the cheapest that is possible
	pinned          bool // the user's, which the search keeps
}

// A Planner knows which candidates each site of a network can take.
type Planner struct {
	*Network
	*Ranges
}

// obstacle returns what keeps s from one of its candidates, or nil.
func (p Planner) obstacle(s *site, c *plan.Candidate) error {
	if !c.Integer() || s.Role == graph.Clamp && p.absorbs(s) {
		return nil
	}
	if slices.ContainsFunc(s.matrices, func(m *matrix) bool { return m.columns > maxColumns }) {
		return errors.New("its sums could overflow int32")
	}
	for _, i := range s.Inputs {
		if count := p.nonFinite(s.key(i)); count > 0 {
			return fmt.Errorf("the model gave it %d NaNs or infinities", count)
		}
		// Nothing shows what a range for each row would do to a layer that no sample reached, either.
		if _, err := p.ownParams(s, i); err != nil && (c.Calibrated() || errors.Is(err, errUnreached)) {
			return err
		}
	}
	return nil
}

// cheapest returns the first of some candidates that s can take.
func (p Planner) cheapest(s *site, candidates []*plan.Candidate) decision {
	d := decision{Candidate: p.float, group: p.target.MinGroup, reason: s.refusal}
	if s.Role == graph.Layer && len(s.candidates) == 1 {
		d.reason = "the target does not quantize this operator"
	}
	for _, c := range candidates {
		err := p.obstacle(s, c)
		if err == nil {
			d.Candidate = c
			break
		}
		d.reason = err.Error()
	}
	return d
}

// Start returns the cheapest safe choice that keeps the given decisions, and has in float each node whose name keepFloat
// matches. Both may be nil.
func (p Planner) Start(given *plan.Plan, keepFloat *regexp.Regexp) (Choice, error) {
	c, named := make(Choice, len(p.sites)), map[string]int{}
	for i, s := range p.sites {
		c[i], named[s.node.Name()] = p.cheapest(s, s.candidates), i
		if reason := p.distrust(s); reason != "" && c[i].Calibrated() {
			c[i] = p.cheapest(s, s.dearerThan(c[i].Candidate))
			c[i].reason = cmp.Or(c[i].reason, reason)
		}
		if s.small {
			c[i] = p.cheapest(s, s.candidates[1:])
			c[i].reason = reasonSmall
		}
	}
	for _, d := range cmp.Or(given, &plan.Plan{}).Nodes {
		i, ok := named[d.Node]
		if !ok {
			return nil, fmt.Errorf("the plan names node %q, and the model has none such to quantize", d.Node)
		}
		wanted, ok := p.target.Candidate(d.Precision)
		if !ok {
			return nil, fmt.Errorf("the plan gives node %q the unknown %v", d.Node, d.Precision)
		}
		c[i] = p.follow(p.sites[i], d, wanted.Cost)
	}
	for i, s := range p.sites {
		if keepFloat != nil && keepFloat.MatchString(s.node.Name()) {
			c[i] = decision{Candidate: p.float, reason: "kept in float on request", chosen: true, pinned: true}
		}
	}
	return c, nil
}

// distrust returns why new data may well exceed a static range of s, or "".
func (p Planner) distrust(s *site) string {
	switch {
	case s.openEnded:
		return reasonOpenEnded
	case p.scarce(s):
		return reasonScarce
	}
	return ""
}

// follow returns the nearest that s can come to a decision of the user's, at that decision's cost or more. An edited
// plan may have lost its reasons, or have kept one for a change that was undone.
func (p Planner) follow(s *site, given plan.Decision, cost plan.Cost) decision {
	d, unasked := p.cheapest(s, s.costingAtLeast(cost)), p.cheapest(s, s.candidates)
	switch {
	case d.Candidate == unasked.Candidate:
		d.reason = unasked.reason
	case d.Precision == given.Precision:
		d.reason = cmp.Or(given.Reason, "the plan says so")
	case d.reason == "":
		d.reason = fmt.Sprintf("the plan says %v, which the operator or the target does not allow", given.Precision)
	}
	d.group, d.chosen, d.pinned = max(min(given.Group, p.target.MaxGroup), p.target.MinGroup), true, true
	return d
}

// Float returns the choice that quantizes nothing.
func (net *Network) Float() Choice {
	return slices.Repeat(Choice{{Candidate: net.float}}, len(net.sites))
}
