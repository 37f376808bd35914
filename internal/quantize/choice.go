package quantize

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/layer"
	"github.com/qcompile/qcompile/plan"
)

// A Choice has a decision for each site. For a cheap site, static means only that it may be: see [Job.connect].
type Choice []decision

type decision struct {
	precision plan.Precision
	group     int
	reason    string
	chosen    bool // by the user or the search, rather than being the best that is possible
	pinned    bool // the user's, which the search keeps
}

// ladder returns the precisions that the operator and the target allow s, fastest first.
func (j *Job) ladder(s *site) []plan.Precision {
	switch {
	case s.cheap():
		return []plan.Precision{plan.Static, plan.Float}
	case s.Role == 0 || j.Target.Layers != nil && !layer.Among(s.node, j.Target.Layers):
		return []plan.Precision{plan.Float}
	case !s.multiplies():
		return []plan.Precision{plan.Weights, plan.Float}
	case j.Target.NoDynamic:
		return []plan.Precision{plan.Static, plan.Weights, plan.Float}
	}
	return []plan.Precision{plan.Static, plan.Dynamic, plan.Weights, plan.Float}
}

// obstacle returns what keeps s from a rung of its ladder, or nil.
func (j *Job) obstacle(s *site, p plan.Precision) error {
	if !p.Integer() || s.Role == graph.Clamp && j.absorbs(s) {
		return nil
	}
	if slices.ContainsFunc(s.matrices, func(m *matrix) bool { return m.columns > maxColumns }) {
		return errors.New("its sums could overflow int32")
	}
	for _, i := range s.Inputs {
		if j.table != nil {
			if stats := j.table.Values[s.key(i)]; stats != nil && stats.NonFinite() > 0 {
				return fmt.Errorf("the model gave it %d NaNs or infinities", stats.NonFinite())
			}
		}
		// Nothing shows what a range for each row would do to a layer that no sample reached, either.
		if _, err := j.ownParams(s, i); err != nil && (p == plan.Static || errors.Is(err, errUnreached)) {
			return err
		}
	}
	return nil
}

// best returns the highest rung that s can stand on, from a given one down.
func (j *Job) best(s *site, from plan.Precision) decision {
	d := decision{precision: plan.Float, group: j.Target.MinGroup, reason: s.refusal}
	if s.Role == graph.Layer && len(j.ladder(s)) == 1 {
		d.reason = "the target does not quantize this operator"
	}
	for _, p := range j.ladder(s) {
		if p < from {
			continue
		}
		err := j.obstacle(s, p)
		if err == nil {
			d.precision = p
			break
		}
		d.reason = err.Error()
	}
	return d
}

// Start returns the fastest choice that the user's wishes allow.
func (j *Job) Start() (Choice, error) {
	c, named := make(Choice, len(j.sites)), map[string]int{}
	for i, s := range j.sites {
		c[i], named[s.node.Name()] = j.best(s, plan.Static), i
	}
	if j.Given != nil {
		for _, given := range j.Given.Nodes {
			i, ok := named[given.Node]
			if !ok {
				return nil, fmt.Errorf("the plan names node %q, and the model has none such to quantize", given.Node)
			}
			c[i] = j.follow(j.sites[i], given)
		}
	}
	for i, s := range j.sites {
		if j.KeepFloat != nil && j.kept(s) {
			c[i] = decision{precision: plan.Float, reason: "kept in float on request", chosen: true, pinned: true}
		}
	}
	return c, nil
}

func (j *Job) kept(s *site) bool { return j.KeepFloat.MatchString(s.node.Name()) }

// follow returns the nearest that s can come to a decision of the user's. An edited plan may have lost its reasons, or
// have kept one for a step that was undone.
func (j *Job) follow(s *site, given plan.Decision) decision {
	d := j.best(s, given.Precision)
	switch top := j.best(s, plan.Static); {
	case d.precision == top.precision:
		d.reason = top.reason
	case d.precision == given.Precision:
		d.reason = cmp.Or(given.Reason, "the plan says so")
	case d.reason == "":
		d.reason = fmt.Sprintf("the plan says %v, which the operator or the target does not allow", given.Precision)
	}
	d.group, d.chosen, d.pinned = max(min(given.Group, j.Target.MaxGroup), j.Target.MinGroup), true, true
	return d
}

// Plan returns c as a user sees it. Of the cheap nodes it lists those that connect layers, or were made not to.
func (j *Job) Plan(c Choice) []plan.Decision {
	var decisions []plan.Decision
	connected := j.connect(c)
	for i, s := range j.sites {
		d := c[i]
		undecided := s.Role == 0 && (s.macs == 0 && !weighted(s.node) || len(s.authored()) > 0)
		if undecided || s.cheap() && connected[i].precision != plan.Static && !d.chosen {
			continue
		}
		if !s.multiplies() || !d.precision.Integer() || s.matrices[0].layout.Unpaired {
			d.group = 0
		}
		decisions = append(decisions, plan.Decision{
			Node: s.node.Name(), Op: s.node.Op().Name, Precision: d.precision, Group: d.group, Reason: d.reason,
		})
	}
	return decisions
}
