package split

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
)

// Sequence returns the step that runs those of steps that aren't nil.
func Sequence(steps ...graph.Step) graph.Step {
	steps = slices.DeleteFunc(steps, func(s graph.Step) bool { return s == nil })
	if len(steps) == 1 {
		return steps[0]
	}
	return func() error {
		for _, step := range steps {
			if err := step(); err != nil {
				return err
			}
		}
		return nil
	}
}
