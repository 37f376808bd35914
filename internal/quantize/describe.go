package quantize

import (
	"regexp"
	"slices"

	"github.com/qcompile/qcompile/plan"
	"github.com/qcompile/qcompile/tensor"
)

// WeightPercent returns the share of the layers' weights that have at most so many bits: by c, or already in the model.
func (net *Network) WeightPercent(c Choice, bits int) float64 {
	var narrow, all int
	wider := func(u user) bool {
		d := c[net.index[u.site.node]]
		return !d.QuantizesWeights() || d.Weights.Bits() > bits
	}
	counted := map[*tensor.Tensor]bool{}
	countStored := func(t *tensor.Tensor) {
		if t == nil || counted[t] {
			return
		}
		counted[t] = true
		all += t.Len()
		if t.DType().Bits() <= bits {
			narrow += t.Len()
		}
	}
	for n := range net.graph.Walk() {
		if n.Is("ConvInteger", "MatMulInteger") { // these are no sites, since they have no other precision
			countStored(n.Input(1).Const())
		}
	}
	for _, s := range net.sites {
		for _, t := range s.authored() {
			countStored(t)
		}
		for _, m := range s.matrices {
			if m.users[0].site != s || s.tiedTo != nil {
				continue
			}
			all += m.rows * m.columns
			if !slices.ContainsFunc(m.users, wider) {
				narrow += m.rows * m.columns
			}
		}
	}
	return 100 * float64(narrow) / float64(max(1, all))
}

// Matches reports whether a pattern matches the name of any node that could be quantized.
func (net *Network) Matches(pattern *regexp.Regexp) bool {
	return slices.ContainsFunc(net.sites, func(s *site) bool { return pattern.MatchString(s.node.Name()) })
}

// Plan returns c as a user sees it. Of the cheap nodes it lists those that connect layers, or were made not to.
func (net *Network) Plan(c Choice, p *Profile) []plan.Decision {
	var decisions []plan.Decision
	connected := net.connect(c)
	for i, s := range net.sites {
		d := c[i]
		undecided := s.Role == 0 && (p.macs[s] == 0 && !weighted(s.node) || len(s.authored()) > 0)
		if undecided || s.cheap() && !connected[i].Integer() && !d.chosen {
			continue
		}
		if !s.multiplies() || !d.Integer() || s.matrices[0].layout.Unpaired {
			d.group = 0
		}
		decisions = append(decisions, plan.Decision{
			Node: s.node.Name(), Op: s.node.Op().Name, Precision: d.Precision, Group: d.group, Reason: d.reason,
		})
	}
	return decisions
}

// SteppedDown returns those of the decisions that are dearer than a node's kind and the lack of samples explain.
func SteppedDown(decisions []plan.Decision) []plan.Decision {
	return slices.DeleteFunc(append([]plan.Decision{}, decisions...), func(d plan.Decision) bool {
		return d.Reason == "" || d.Reason == errUncalibrated.Error() ||
			(d.Reason == reasonOpenEnded || d.Reason == reasonScarce) && d.Precision == plan.Dynamic ||
			d.Reason == reasonSmall && d.Precision == plan.Blocks8
	})
}
