package quantize

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
)

// connect returns c with each cheap site in float, unless it lies between static layers: each of its inputs is there
// in 8 bits anyway, and all that reads its results wants them so. Anywhere else it would add error and save no time.
func (net *Network) connect(c Choice) Choice {
	c = slices.Clone(c)
	var work []int
	for i, s := range net.sites {
		if s.cheap() {
			work = append(work, i)
		}
	}
	net.disconnect(c, work)
	return c
}

// disconnect puts in float those of some cheap sites that connect nothing, and all that then don't. It returns them.
func (net *Network) disconnect(c Choice, work []int) (floated []int) {
	for len(work) > 0 {
		i := work[len(work)-1]
		s := net.sites[i]
		work = work[:len(work)-1]
		if s.cheap() && c[i].Calibrated() && !net.connects(c, s) {
			c[i].Candidate = net.float
			floated, work = append(floated, i), append(work, net.neighbours(s)...)
		}
	}
	return floated
}

// followers returns the cheap sites that would go into float if a site of a connected choice ceased to be static.
func (net *Network) followers(connected Choice, site int) []int {
	before := connected[site].Candidate
	connected[site].Candidate = net.float
	floated := net.disconnect(connected, net.neighbours(net.sites[site]))
	connected[site].Candidate = before
	for _, i := range floated {
		connected[i].Candidate = net.sites[i].candidates[0]
	}
	return floated
}

// static returns n's site if c has it static, and otherwise nil.
func (net *Network) static(c Choice, n *graph.Node) *site {
	if i, ok := net.index[n]; ok && c[i].Calibrated() {
		return net.sites[i]
	}
	return nil
}

// reader returns the site of a use that takes the value in 8 bits with the value's own range, and otherwise nil.
func (net *Network) reader(c Choice, v *graph.Value, u graph.Use) *site {
	s := net.static(c, u.Node)
	if s == nil || u.Graph != v.Graph() || !slices.Contains(s.Inputs, u.Index) {
		return nil
	}
	if _, carried := s.Carried[u.Index]; carried {
		return nil
	}
	return s
}

func (net *Network) connects(c Choice, s *site) bool {
	if net.target.InputsOnly {
		return net.residual(c, s) >= 0
	}
	for _, i := range s.Inputs {
		v := s.node.Input(i)
		layerReads := slices.ContainsFunc(v.Uses(), func(u graph.Use) bool {
			reader := net.reader(c, v, u)
			return reader != nil && reader.multiplies()
		})
		if v.Graph() != s.node.Graph() || net.static(c, v.Producer()) == nil && !layerReads {
			return false
		}
	}
	// A classifier can have floats for next to nothing, and all before the pool then stays in 8 bits.
	if s.node.Is("GlobalAveragePool") && s.node.Input(0).Consumer() == s.node && net.endsInOpenLayers(s.node) {
		return true
	}
	read := false
	for _, v := range s.node.Outputs() {
		for _, u := range v.Uses() {
			if net.reader(c, v, u) != nil {
				read = true
			} else if u.ReadsElements() {
				return false
			}
		}
	}
	return read
}

// endsInOpenLayers reports whether only open-ended layers read n's result, perhaps reshaped or smoothed.
func (net *Network) endsInOpenLayers(n *graph.Node) bool {
	return !slices.ContainsFunc(n.Output(0).Uses(), func(u graph.Use) bool {
		switch i, isSite := net.index[u.Node]; {
		case u.Node == nil:
			return true
		case !u.ReadsElements() || isSite && net.sites[i].openEnded:
			return false
		}
		smooths := u.Node.Is("Mul") && u.Node.Input(1).Const() != nil
		return !u.Node.Op().View && !smooths || !net.endsInOpenLayers(u.Node)
	})
}

// residual returns which input of s is a residual branch that is added to a static convolution's result, or -1.
func (net *Network) residual(c Choice, s *site) int {
	for i := 0; i < 2 && s.node.Is("Add"); i++ {
		if v := s.node.Input(i); v.Producer().Is("Conv") && net.static(c, v.Producer()) != nil && v.Consumer() == s.node {
			return 1 - i
		}
	}
	return -1
}
