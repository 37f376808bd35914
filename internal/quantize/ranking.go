package quantize

import (
	"cmp"
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// A ranking estimates the sensitivity of each option: the noise that it causes with all else in float.
//
// To probe each site would take time that grows with the square of a model's depth. So runs of sites are probed
// together, and only those with much noise are split. A run's noise is shared among its sites by the noise that each
// adds locally, which also predicts what its other candidates would cause.
type ranking struct {
	evaluator Evaluator
	net       *Network
	local     map[option]float64
	gains     []noise          // of each site: its sensitivity over its local noise
	probed    map[option]noise // measured alone
	base      Choice           // connected; what the runs are probed with
	check     Check            // of base
	runs      []run
	probes    int // left
}

// A run is consecutive sites that round, and the noise that they cause together.
type run struct {
	sites []int
	noise noise
}

// newRanking returns a ranking that has yet to be started.
func newRanking(ctx context.Context, net *Network, e Evaluator, check Check) (*ranking, error) {
	local, err := e.Local(ctx, check)
	gains := slices.Repeat([]noise{make(noise, len(check.measured))}, len(net.sites))
	return &ranking{evaluator: e, net: net, local: local, gains: gains, probed: map[option]noise{}}, err
}

// start makes one run of all that rounds in c, which has the given check, and allows so many probes.
func (r *ranking) start(c Choice, check Check, probes int) {
	r.base, r.check, r.probes, r.runs = r.net.connect(c), check, probes, nil
	var sites []int
	for i, d := range r.base {
		if d.Candidate != r.net.float && r.net.sites[i].rounds() {
			sites = append(sites, i)
			delete(r.probed, option{i, d.Candidate})
		}
	}
	r.add(run{sites, check.measured})
}

func (r *ranking) localNoise(o option) float64 {
	const least = 1e-9 // so that a site which looks exact still has a share
	return r.local[o] + least
}

func (r *ranking) localSum(sites []int) (sum float64) {
	for _, i := range sites {
		sum += r.localNoise(option{i, r.base[i].Candidate})
	}
	return sum
}

// add shares a run's noise among its sites.
func (r *ranking) add(added run) {
	gain := added.noise.times(1 / r.localSum(added.sites))
	for _, i := range added.sites {
		r.gains[i] = gain
	}
	if len(added.sites) > 1 {
		r.runs = append(r.runs, added)
	}
}

func (n noise) times(factor float64) noise {
	return floats.ScaleTo(make(noise, len(n)), factor, n)
}

// splitNoisiest splits the run with the most noise in a term, if that is over a level. It reports whether it did.
func (r *ranking) splitNoisiest(ctx context.Context, term int, level float64) (bool, error) {
	slices.SortStableFunc(r.runs, func(a, b run) int { return cmp.Compare(b.noise[term], a.noise[term]) })
	if len(r.runs) == 0 || r.runs[0].noise[term] <= level {
		return false, nil
	}
	whole := r.runs[0]
	r.runs = r.runs[1:]
	left, right := run{sites: whole.sites[:len(whole.sites)/2]}, run{sites: whole.sites[len(whole.sites)/2:]}
	if r.localSum(left.sites) > r.localSum(right.sites) { // the quieter half, whose probe may settle both
		left, right = right, left
	}
	var err error
	if left.noise, err = r.probeRun(ctx, left.sites); err != nil {
		return false, err
	}
	// Small errors add up in power, so the rest is the other half's. A small difference of large noises says nothing.
	if left.noise[term] > whole.noise[term]*2/3 {
		if right.noise, err = r.probeRun(ctx, right.sites); err != nil {
			return false, err
		}
	} else {
		for i, v := range whole.noise {
			right.noise = append(right.noise, max(v-left.noise[i], v/16))
		}
	}
	r.add(left)
	r.add(right)
	return true, nil
}

func (r *ranking) probeRun(ctx context.Context, sites []int) (noise, error) {
	c, first, last := r.net.Float(), sites[0], sites[len(sites)-1]
	copy(c[first:], r.base[first:last+1])
	r.probes--
	return r.evaluator.Probe(ctx, c, r.check)
}

// probe measures one option alone.
func (r *ranking) probe(ctx context.Context, o option) error {
	c := r.net.Float()
	c[o.site] = decision{Candidate: o.Candidate, group: r.net.target.MinGroup}
	n, err := r.evaluator.Probe(ctx, c, r.check)
	r.probed[o], r.probes = n, r.probes-1
	return err
}

// sensitivity returns the noise that an option is known or expected to cause in a term.
func (r *ranking) sensitivity(o option, term int) float64 {
	if o.Candidate == r.net.float {
		return 0
	}
	if n := r.probed[o]; n != nil {
		return n[term]
	}
	return r.gains[o.site][term] * r.localNoise(o)
}

// sensitivities returns the noise that each site of a connected choice causes in a term.
func (r *ranking) sensitivities(connected Choice, term int) []float64 {
	each := make([]float64, len(connected))
	for i, d := range connected {
		each[i] = r.sensitivity(option{i, d.Candidate}, term)
	}
	return each
}
