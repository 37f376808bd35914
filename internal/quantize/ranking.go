package quantize

import (
	"context"
	"math"
	"slices"
)

// A ranking estimates the sensitivity of each option: what it adds to the noise in a term, on a scale that is additive.
//
// To probe each site would take time that grows with the square of a model's depth. So runs of sites are probed
// together, and split where that could save the most. A run's sensitivity is shared among its sites by the noise that
// each adds locally, which also predicts what its other candidates would cause.
type ranking struct {
	evaluator Evaluator
	net       *Network
	local     map[option]float64
	runOf     []*run           // by site: the last that it was probed in, if any
	probed    map[option]noise // measured alone
	base      Choice           // connected; what the runs are probed with
	check     Check            // of base
	costs     []float64        // by site: of going from base to float
	runs      []*run           // that can be split
	probes    int              // left
	saturation
}

// A run is consecutive sites that round, and the noise that they cause with all else in float.
type run struct {
	sites       []int
	noise       noise
	local, cost float64 // the sums over its sites
}

// newRanking returns a ranking that has yet to be started.
func newRanking(ctx context.Context, net *Network, e Evaluator, check Check) (*ranking, error) {
	local, err := e.Local(ctx, check)
	r := &ranking{evaluator: e, net: net, local: local, runOf: make([]*run, len(net.sites)), probed: map[option]noise{}}
	return r, err
}

// start makes one run of all that rounds in c, which has the given check, and allows so many probes.
func (r *ranking) start(c Choice, check Check, probes int, cost func(option) float64) {
	r.base, r.check, r.probes, r.runs = r.net.connect(c), check, probes, nil
	r.costs = make([]float64, len(c))
	var sites []int
	for i, d := range r.base {
		if d.Candidate != r.net.float && r.net.sites[i].rounds() {
			sites = append(sites, i)
			r.costs[i] = cost(option{i, r.net.float}) - cost(option{i, d.Candidate})
			delete(r.probed, option{i, d.Candidate})
		}
	}
	whole := r.newRun(sites)
	whole.noise = check.measured
	r.add(whole)
}

func (r *ranking) localNoise(o option) float64 {
	const least = 1e-9 // so that a site which looks exact still has a share
	return r.local[o] + least
}

// newRun returns a run whose noise has yet to be set.
func (r *ranking) newRun(sites []int) *run {
	added := &run{sites: sites}
	for _, i := range sites {
		added.local += r.localNoise(option{i, r.base[i].Candidate})
		added.cost += r.costs[i]
	}
	return added
}

func (r *ranking) add(added *run) {
	for _, i := range added.sites {
		r.runOf[i] = added
	}
	if len(added.sites) > 1 {
		r.runs = append(r.runs, added)
	}
}

// probeRun sets the noise of a run.
func (r *ranking) probeRun(ctx context.Context, probed *run) (err error) {
	c, first, last := r.net.Float(), probed.sites[0], probed.sites[len(probed.sites)-1]
	copy(c[first:], r.base[first:last+1])
	r.probes--
	probed.noise, err = r.evaluator.Probe(ctx, c, r.check)
	return err
}

// probe measures one option alone.
func (r *ranking) probe(ctx context.Context, o option) (err error) {
	c := r.net.Float()
	c[o.site] = decision{Candidate: o.Candidate, group: r.net.target.MinGroup}
	r.probes--
	r.probed[o], err = r.evaluator.Probe(ctx, c, r.check)
	return err
}

// sensitivity returns what an option is known or expected to add in a term.
func (r *ranking) sensitivity(o option, term int) float64 {
	if n := r.probed[o]; n != nil {
		return r.additive(n[term])
	}
	if in := r.runOf[o.site]; in != nil && o.Candidate != r.net.float {
		return r.additive(in.noise[term]) * r.localNoise(o) / in.local
	}
	return 0
}

// sensitivities returns what each site of a connected choice adds in a term.
func (r *ranking) sensitivities(connected Choice, term int) []float64 {
	each := make([]float64, len(connected))
	for i, d := range connected {
		each[i] = r.sensitivity(option{i, d.Candidate}, term)
	}
	return each
}

// A saturation is how the noises of a model's parts make that of the whole. Small errors add up in power. But where an
// error mostly acts by tipping something over, such as a detector's choice of object or a voice's phase, twice its
// power gives less than twice the noise. Then it is a higher power of the noises that adds up, which probes show.
// The zero saturation is none.
type saturation struct {
	misfits [len(exponents)]float64
	best    int
}

var exponents = [...]float64{1, 1.25, 1.5, 1.75, 2}

// learn takes in the noise of two parts, and that of both together.
func (s *saturation) learn(left, right, both float64) {
	if min(left, right, both) <= 0 {
		return
	}
	for i, p := range exponents {
		miss := math.Log(math.Pow(left/both, p)+math.Pow(right/both, p)) / p
		s.misfits[i] += miss * miss
	}
	s.best = slices.Index(s.misfits[:], slices.Min(s.misfits[:]))
}

// additive puts a noise, or a ratio of two, on the scale of sensitivities.
func (s *saturation) additive(noise float64) float64 { return math.Pow(noise, exponents[s.best]) }

// noiseOf is the inverse of additive.
func (s *saturation) noiseOf(sensitivity float64) float64 {
	return math.Pow(sensitivity, 1/exponents[s.best])
}
