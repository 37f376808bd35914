package split

import (
	"errors"
	"slices"
	"testing"

	"github.com/qcompile/qcompile/graph"
)

// serial is a host with three workers that take turns.
type serial struct {
	graph.Host
	tasks int
}

func (*serial) Workers() int { return 3 }

func (s *serial) Parallel(tasks int, f func(task, worker int)) {
	for s.tasks = 0; s.tasks < tasks; s.tasks++ {
		f(s.tasks, s.tasks%3)
	}
}

func TestRangeCoversEachIndexOnce(t *testing.T) {
	for _, c := range []struct{ count, cost, tasks int }{
		{0, 1, 0}, {100, 1, 0}, {5, 10 * grain, 5}, {101, grain, 12},
		{100, patience / 2, 50}, // a cancelled run skips the tasks that are left
	} {
		host, visits := &serial{}, make([]int, c.count)
		err := Range(&graph.Call{Host: host}, c.count, c.cost, func(start, end, _ int) {
			for i := start; i < end; i++ {
				visits[i]++
			}
		})()
		if err != nil || host.tasks != c.tasks || !slices.Equal(visits, slices.Repeat([]int{1}, c.count)) {
			t.Errorf("%+v: %d tasks made the visits %v: %v", c, host.tasks, visits, err)
		}
	}
}

func TestSequenceStopsAtAFailure(t *testing.T) {
	failure, ran := errors.New("failure"), 0
	step := func(err error) graph.Step { return func() error { ran++; return err } }
	if err := Sequence(step(nil), nil, step(failure), step(nil))(); err != failure || ran != 2 {
		t.Errorf("got %v after %d steps", err, ran)
	}
}
