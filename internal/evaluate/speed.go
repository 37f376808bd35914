package evaluate

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/qcompile/qcompile/runtime"
)

// Time returns the least time that each session takes on some inputs. They take turns, so that a machine whose speed
// drifts treats them alike.
func Time(ctx context.Context, inputs Tensors, sessions ...*runtime.Session) ([]time.Duration, error) {
	least, begun := slices.Repeat([]time.Duration{math.MaxInt64}, len(sessions)), time.Now()
	for round := 0; anotherRound(round, time.Since(begun)); round++ {
		for i, session := range sessions {
			start := time.Now()
			if _, err := session.Run(Seeded(ctx, 0), inputs); err != nil {
				return nil, err
			}
			least[i] = min(least[i], time.Since(start))
		}
	}
	return least, nil
}

// anotherRound gives quick models more rounds. Each has two, since the first also makes a session's plan.
func anotherRound(done int, elapsed time.Duration) bool {
	return done < 2 || done < 6 && elapsed < time.Second || done < 50 && elapsed < 50*time.Millisecond
}
