package passes

import (
	"errors"
	"fmt"
	"slices"
)

// An Order is a constraint on a pipeline: no run of Then comes before First has run.
type Order struct {
	First, Then Pass
	// Why says what goes wrong otherwise.
	Why string
	// CleansUp says that Then deals with what First leaves. It may then run earlier too, but must follow the last run
	// of First.
	CleansUp bool
}

// Check returns an error for each constraint that p breaks, or that names a pass which p lacks.
func (p Pipeline) Check(constraints ...Order) error {
	var broken []error
	for _, c := range constraints {
		searched := slices.Clone(p)
		early, late := c.First, c.Then
		if c.CleansUp {
			slices.Reverse(searched)
			early, late = late, early
		}
		if at := searched.index(early); at < 0 || searched.index(late) <= at {
			broken = append(broken, fmt.Errorf("%s must run before %s: %s", c.First.Name, c.Then.Name, c.Why))
		}
	}
	return errors.Join(broken...)
}

func (p Pipeline) index(pass Pass) int {
	return slices.IndexFunc(p, func(other Pass) bool { return other.Name == pass.Name })
}
