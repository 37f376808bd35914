package quantize

import (
	"context"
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
	runOf     []*run               // by site: the last that it was probed in, if any
	probed    map[option][]reading // measured alone
	base      Choice               // connected; what the runs are probed with
	check     Check                // what readings are scaled by
	costs     []float64            // by site: of going from base to float
	runs      []*run               // that can be split
	probes    int                  // left
	models    []noiseModel         // by term
}

// A run is consecutive sites that round, and the noise that they cause with all else in float.
type run struct {
	sites       []int
	readings    []reading // by term
	inferred    bool      // the readings are not a probe's own
	local, cost float64   // the sums over its sites
}

// newRanking returns a ranking that has yet to be started.
func newRanking(ctx context.Context, net *Network, e Evaluator, check Check) (*ranking, error) {
	local, err := e.Local(ctx, check)
	return &ranking{
		evaluator: e, net: net, local: local, runOf: make([]*run, len(net.sites)), probed: map[option][]reading{},
		models: make([]noiseModel, len(check.measured)),
	}, err
}

// start makes one run of all that rounds in c, which has the given check.
func (r *ranking) start(c Choice, check Check, cost func(option) float64) {
	r.check = check
	whole := r.newRun(r.setBase(c, cost))
	whole.readings = readingsOf(check.measured)
	for _, i := range whole.sites {
		delete(r.probed, option{i, r.base[i].Candidate})
	}
	r.add(whole)
}

// setBase leaves the ranking with no runs to split, and returns the sites that round in c.
func (r *ranking) setBase(c Choice, cost func(option) float64) (sites []int) {
	r.base, r.costs, r.runs = r.net.connect(c), make([]float64, len(c)), nil
	for i, d := range r.base {
		if d.Candidate != r.net.float && r.net.sites[i].rounds() {
			sites = append(sites, i)
			r.costs[i] = cost(option{i, r.net.float}) - cost(option{i, d.Candidate})
		}
	}
	return sites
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
	probed.inferred = false
	probed.readings, err = r.evaluator.Probe(ctx, c, r.check)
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
		return r.models[term].sensitivity(n[term])
	}
	if in := r.runOf[o.site]; in != nil && o.Candidate != r.net.float {
		return r.models[term].sensitivity(in.readings[term]) * r.localNoise(o) / in.local
	}
	return 0
}

// alone returns the noise that an option is known or expected to give in a term with all else in float.
func (r *ranking) alone(o option, term int) float64 {
	if n := r.probed[o]; n != nil {
		return n[term][plain]
	}
	if in := r.runOf[o.site]; in != nil {
		return r.scaled(in.readings, r.localNoise(o)/in.local)[term][plain]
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
