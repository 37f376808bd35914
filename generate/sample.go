package generate

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/qcompile/qcompile/kernels/vec"
)

// A sampler chooses the tokens of one generation. It applies its options in the order that transformers does.
type sampler struct {
	Options
	random     *rand.Rand
	seen       []bool // by id
	candidates []candidate
}

// A candidate is a token, with a multiple of its probability.
type candidate struct {
	id     int32
	weight float32
}

func newSampler(o Options) *sampler {
	return &sampler{Options: o, random: rand.New(rand.NewPCG(o.Seed, 0))}
}

// choose returns the next token. It is given those that were read since the last call, and overwrites the logits.
func (s *sampler) choose(logits []float32, read []int) (int, error) {
	if s.RepetitionPenalty != 0 && s.RepetitionPenalty != 1 {
		s.penalize(logits, read)
	}
	_, peak := vec.MinMax(logits)
	if math.IsNaN(float64(peak)) || math.IsInf(float64(peak), 0) {
		return 0, errors.New("the logits are not finite: the model overflows, or its weights are damaged")
	}
	if s.Temperature == 0 {
		return slices.Index(logits, peak), nil
	}
	vec.Binary(vec.Sub, logits, vec.Full(logits), vec.Scalar(peak)) // first, so that a low temperature can't overflow
	vec.Binary(vec.Mul, logits, vec.Full(logits), vec.Scalar(float32(min(1/s.Temperature, math.MaxFloat32))))
	_, sum := vec.SoftmaxTerms(logits, logits)
	return s.draw(s.shortlist(logits, sum)), nil
}

func (s *sampler) penalize(logits []float32, read []int) {
	if len(s.seen) != len(logits) {
		s.seen = make([]bool, len(logits))
	}
	for _, id := range read {
		if id < len(s.seen) {
			s.seen[id] = true
		}
	}
	for id, seen := range s.seen {
		if seen && logits[id] > 0 {
			logits[id] /= float32(s.RepetitionPenalty)
		} else if seen {
			logits[id] *= float32(s.RepetitionPenalty)
		}
	}
}

// shortlist returns the tokens that top-k and top-p leave, given weights whose greatest is 1. It sorts few of them.
func (s *sampler) shortlist(weights []float32, sum float32) []candidate {
	byCount, byShare := 0 < s.TopK && s.TopK < len(weights), 0 < s.TopP && s.TopP < 1
	var floor float32
	if byShare && !byCount { // all that weigh less hold under 1 - TopP together
		floor = float32(1-s.TopP) * sum / float32(len(weights)) / 2
	}
	list := slices.Grow(s.candidates[:0], len(weights))
	s.candidates = list
	for id, weight := range weights {
		if weight <= floor {
			continue
		}
		list = append(list, candidate{int32(id), weight})
		if byCount && len(list) == 2*s.TopK {
			list = likeliest(list, s.TopK)
			floor = list[len(list)-1].weight
		}
	}
	total := float64(sum)
	if byCount {
		list = likeliest(list, s.TopK)
		total = weightOf(list)
	}
	if !byShare {
		return list
	}
	list = likeliest(list, len(list))
	return list[:reaching(list, s.TopP*total)+1]
}

// likeliest sorts a list, and returns at most so many from its start.
func likeliest(list []candidate, most int) []candidate {
	slices.SortFunc(list, func(a, b candidate) int { return cmp.Or(cmp.Compare(b.weight, a.weight), int(a.id-b.id)) })
	return list[:min(most, len(list))]
}

func weightOf(list []candidate) (sum float64) {
	for _, c := range list {
		sum += float64(c.weight)
	}
	return sum
}

// reaching returns the place in a list where its weights come to a sum, or else the last.
func reaching(list []candidate, sum float64) int {
	for i, c := range list {
		sum -= float64(c.weight)
		if sum <= 0 {
			return i
		}
	}
	return len(list) - 1
}

func (s *sampler) draw(list []candidate) int {
	return int(list[reaching(list, s.random.Float64()*weightOf(list))].id)
}
