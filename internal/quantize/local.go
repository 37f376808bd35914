package quantize

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/plan"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

// inputNoise adds up the power of one input of a site, and the squared error of rounding it in each way.
type inputNoise struct{ power, static, byRow float64 }

// Local implements [Evaluator]. It takes one float run of each sample, however many sites there are.
func (t Trials) Local(ctx context.Context, worstOf Check) (map[option]float64, error) {
	inputs := map[*site]*inputNoise{}
	w, err := t.watch(ctx, t.Engine, func(s *site, e runtime.Event) {
		if s == nil || !s.rounds() {
			return
		}
		inputs[s] = cmp.Or(inputs[s], new(inputNoise))
		for _, i := range s.Inputs {
			if x := e.In[i]; x != nil && x.Len() > 0 {
				params, _ := t.ownParams(s, i) // without them the site is never static
				inputs[s].add(x, params, s.rowScheme(), t.target.Symmetric)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	for _, r := range t.probed(worstOf) {
		if err := w.run(ctx, r.Sample, r.Index); err != nil {
			return nil, err
		}
	}
	local := map[option]float64{}
	for i, s := range t.sites {
		for _, c := range s.candidates[:len(s.candidates)-1] {
			weights, err := t.weightNoise(ctx, s, c)
			if err != nil {
				return nil, err
			}
			local[option{i, c}] = cmp.Or(inputs[s], new(inputNoise)).under(c) + weights
		}
	}
	return local, nil
}

// weightNoise returns the relative noise that the weights of s add under a candidate.
func (b *Builder) weightNoise(ctx context.Context, s *site, c *plan.Candidate) (total float64, _ error) {
	if c.InBlocks() {
		return b.blockNoise(ctx, s, c)
	}
	for _, m := range s.matrices {
		r, err := b.round(ctx, m, b.target.MinGroup)
		if err != nil {
			return 0, err
		}
		total += r.noise
	}
	return total, nil
}

// rounds reports whether quantizing s adds noise. That around a clamp or a movement is its neighbours'.
func (s *site) rounds() bool { return s.Role == graph.Layer || s.Role == graph.Arithmetic }

// add takes in one tensor, and its two schemes. Rounding to a step adds step²/12.
func (n *inputNoise) add(x *tensor.Tensor, p quant.Params, rows quant.Scheme, symmetric bool) {
	zero, _ := rows.SharedZeroPoint()
	axis, above, below := rows.Axis, float64(math.MaxUint8-zero), float64(max(zero, 1))
	if axis < 0 {
		axis += x.Rank()
	}
	if symmetric {
		p.ZeroPoint = quant.SignedOffset
	}
	least, greatest := p.Range()
	for row := range slices.Chunk(tensor.Data[float32](x), x.Shape()[min(max(axis, 0), x.Rank()):].Len()) {
		var lo, hi float32
		var nonzero float64
		for _, v := range row {
			if v == 0 || v*0 != 0 {
				continue
			}
			if v < lo {
				lo = v
			} else if v > hi {
				hi = v
			}
			if v < least || v > greatest {
				clipped := float64(max(least-v, v-greatest))
				n.static += clipped * clipped
			}
			n.power, nonzero = n.power+float64(v)*float64(v), nonzero+1
		}
		n.static += nonzero * float64(p.Scale) * float64(p.Scale) / 12
		step := max(float64(hi)/above, -float64(lo)/below)
		n.byRow += nonzero * step * step / 12
	}
}

// under returns the relative noise in the input under a candidate.
func (n *inputNoise) under(c *plan.Candidate) float64 {
	switch {
	case n.power == 0 || !c.Integer():
		return 0
	case c.Calibrated():
		return n.static / n.power
	}
	return n.byRow / n.power
}
