package quantize

import (
	"context"
	"fmt"

	"gonum.org/v1/gonum/floats"

	"github.com/qcompile/qcompile/internal/measure"
)

// descend makes the moves that buy the most accuracy for their cost, until the noise in a term is predicted to fall to
// a share of what it is, and at least so many moves. It returns them in the order of their merit.
func (s *Search) descend(ctx context.Context, c Choice, term int, share float64, least int) ([]move, error) {
	var moves []move
	r, connected := s.ranking, s.connect(c)
	each := r.sensitivities(connected, term)
	total := floats.Sum(each)
	worthProbing := func(o option) bool {
		return r.probes > 0 && each[o.site] > total/16 && o.Candidate != s.float && r.probed[o] == nil && !s.hurried()
	}
	// An option that will be probed is hoped to add no noise, so only those that could be the best ever are.
	expected := func(o option) float64 {
		if worthProbing(o) {
			return 0
		}
		return r.sensitivity(o, term)
	}
	for floats.Sum(each) > r.models[term].additive(share)*total || len(moves) < least {
		o, ok := s.bestOption(connected, each, expected)
		if !ok {
			break
		}
		if worthProbing(o) {
			if err := r.probe(ctx, o); err != nil {
				return nil, err
			}
			continue
		}
		d := decision{Candidate: o.Candidate, group: s.target.MinGroup, reason: connected[o.site].reason, chosen: true}
		if !connected[o.site].chosen || d.reason == reasonDecides {
			d.reason = fmt.Sprintf("quantizing only this layer gives about %.0f dB on %v",
				measure.Decibels(r.alone(option{o.site, connected[o.site].Candidate}, term)), s.evaluator.Terms()[term])
		}
		connected[o.site], each[o.site] = d, r.sensitivity(o, term)
		for _, follower := range s.disconnect(connected, s.neighbours(s.sites[o.site])) {
			each[follower] = 0
		}
		moves = append(moves, move{o.site, d})
	}
	return moves, nil
}

// bestOption returns the move from a connected choice that removes the most noise for its cost. A move has the gains and
// the costs of the cheap sites that follow it into float, such as the rest of a residual stream.
func (s *Search) bestOption(connected Choice, each []float64, expected func(option) float64) (best option, ok bool) {
	bestRate := 0.0
	for i, site := range s.sites {
		now := option{i, connected[i].Candidate}
		if connected[i].pinned || now.Candidate == s.float || !site.rounds() {
			continue
		}
		var followersGain, followersCost float64
		for _, follower := range s.followers(connected, i) {
			followersGain, followersCost = followersGain+each[follower], followersCost+s.traffic(follower)
		}
		for _, c := range site.dearerThan(now.Candidate) {
			if s.obstacle(site, c) != nil {
				continue
			}
			o := option{i, c}
			rate := (each[i] - expected(o) + followersGain) / (s.cost(o) - s.cost(now) + followersCost)
			if !ok || rate > bestRate {
				best, bestRate, ok = o, rate, true
			}
		}
	}
	return best, ok
}

// cost returns what an option gives up against the cheapest candidate, as a share of the model's time and size.
func (s *Search) cost(o option) float64 {
	site := s.sites[o.site]
	cost := o.Cost.Of(float64(s.profile.macs[site])/s.macs, float64(site.weights())/s.weights)
	if !o.Integer() {
		cost += s.traffic(o.site)
	}
	return cost
}

// traffic returns the share of the model's time that a cheap site adds when its elements are four times as wide.
func (s *Search) traffic(site int) float64 {
	const work = 48 // for each element
	return work * float64(s.profile.elements[s.sites[site]]) / s.macs
}
