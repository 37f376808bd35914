package runtime

import (
	"context"

	"github.com/qcompile/qcompile/internal/seeds"
)

type seedKey struct{}

// WithSeed returns a context whose runs draw their random numbers from seed alone, whatever [Options.Seed] is and
// whatever ran before. It makes one request of a server repeatable, and gives two forms of a model the same noise.
func WithSeed(ctx context.Context, seed uint64) context.Context {
	return context.WithValue(ctx, seedKey{}, seed)
}

// nextSeed returns the seed of a run that is starting.
func (s *Session) nextSeed(ctx context.Context) uint64 {
	if seed, ok := ctx.Value(seedKey{}).(uint64); ok {
		return seed
	}
	return seeds.Derive(s.options.Seed, s.runs.Add(1))
}

func (s *step) Seed() uint64 {
	run := s.plan.frame.shared
	run.draws++
	return seeds.Derive(run.seed, run.draws)
}
