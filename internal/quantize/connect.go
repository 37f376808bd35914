package quantize

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/plan"
)

// connect returns c with each cheap site in float, unless it lies between static layers: each of its inputs is there
// in 8 bits anyway, and all that reads its results wants them so. Anywhere else it would add error and save no time.
func (j *Job) connect(c Choice) Choice {
	c = slices.Clone(c)
	var work []int
	for i, s := range j.sites {
		if s.cheap() {
			work = append(work, i)
		}
	}
	j.disconnect(c, work)
	return c
}

// disconnect puts in float those of some cheap sites that connect nothing, and all that then don't. It returns them.
func (j *Job) disconnect(c Choice, work []int) (floated []int) {
	for len(work) > 0 {
		i := work[len(work)-1]
		s := j.sites[i]
		if work = work[:len(work)-1]; s.cheap() && c[i].precision == plan.Static && !j.connects(c, s) {
			c[i].precision = plan.Float
			floated, work = append(floated, i), append(work, j.neighbours(s)...)
		}
	}
	return floated
}

// followers returns the cheap sites that a step would take with it into float, from a connected choice.
func (j *Job) followers(connected Choice, at step) []int {
	before := connected[at.site].precision
	connected[at.site].precision = at.precision
	floated := j.disconnect(connected, j.neighbours(j.sites[at.site]))
	connected[at.site].precision = before
	for _, i := range floated {
		connected[i].precision = plan.Static
	}
	return floated
}

// neighbours returns the sites that write what s reads, or read what it writes.
func (j *Job) neighbours(s *site) (sites []int) {
	add := func(n *graph.Node) {
		if i, ok := j.index[n]; ok {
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

// static returns n's site if c has it static, and otherwise nil.
func (j *Job) static(c Choice, n *graph.Node) *site {
	if i, ok := j.index[n]; ok && c[i].precision == plan.Static {
		return j.sites[i]
	}
	return nil
}

// reader returns the site of a use that takes the value in 8 bits with the value's own range, and otherwise nil.
func (j *Job) reader(c Choice, v *graph.Value, u graph.Use) *site {
	s := j.static(c, u.Node)
	if s == nil || u.Graph != v.Graph() || !slices.Contains(s.Inputs, u.Index) {
		return nil
	}
	if _, carried := s.Carried[u.Index]; carried {
		return nil
	}
	return s
}

// shapeOnly reports whether a use reads none of the value's elements.
func shapeOnly(u graph.Use) bool { return u.Node.Is("Shape", "Size") }

func (j *Job) connects(c Choice, s *site) bool {
	if j.Target.InputsOnly {
		return j.residual(c, s) >= 0
	}
	for _, i := range s.Inputs {
		v := s.node.Input(i)
		layerReads := slices.ContainsFunc(v.Uses(), func(u graph.Use) bool {
			reader := j.reader(c, v, u)
			return reader != nil && reader.multiplies()
		})
		if v.Graph() != s.node.Graph() || j.static(c, v.Producer()) == nil && !layerReads {
			return false
		}
	}
	read := false
	for _, v := range s.node.Outputs() {
		for _, u := range v.Uses() {
			if j.reader(c, v, u) != nil {
				read = true
			} else if !shapeOnly(u) {
				return false
			}
		}
	}
	return read
}

// residual returns which input of s is a residual branch that is added to a static convolution's result, or -1.
func (j *Job) residual(c Choice, s *site) int {
	for i := 0; i < 2 && s.node.Is("Add"); i++ {
		if v := s.node.Input(i); v.Producer().Is("Conv") && j.static(c, v.Producer()) != nil && v.Consumer() == s.node {
			return 1 - i
		}
	}
	return -1
}
