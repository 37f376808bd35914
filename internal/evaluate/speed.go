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
	const (
		leastRounds, mostRounds = 2, 50 // the first also makes each session's plan
		enough                  = 50 * time.Millisecond
	)
	least, begun := slices.Repeat([]time.Duration{math.MaxInt64}, len(sessions)), time.Now()
	for round := 0; round < leastRounds || round < mostRounds && time.Since(begun) < enough; round++ {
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
