package runtime

import (
	"context"
	"errors"
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// A State is what a session's nodes keep from run to run of one sequence, such as a decoder's keys and values. They
// write it in place. Any number of states may share a session, and each is for one goroutine at a time.
type State struct {
	session  *Session
	capacity int
	tables   map[tableID][]byte
	held     int64
}

type tableID struct {
	node   *graph.Node
	number int
}

// NewState returns the state at the start of a sequence. Each of its tables starts with room for capacity rows, and
// doubles when that is used up.
func (s *Session) NewState(capacity int) *State {
	return &State{session: s, capacity: capacity, tables: map[tableID][]byte{}}
}

// RunInto is [Session.RunInto] for the next run of the sequence.
func (s *State) RunInto(ctx context.Context, inputs, outputs map[string]*tensor.Tensor) error {
	return s.session.runWith(ctx, s, inputs, outputs)
}

// table returns a table of at least so many rows. It has room for more only as far as the limit allows.
func (s *State) table(id tableID, rows, rowBytes int) ([]byte, error) {
	old, rowBytes := s.tables[id], max(rowBytes, 1)
	have := len(old) / rowBytes
	if rows <= have {
		return old, nil
	}
	most := s.session.options.Limits.MemoryBytes
	spare := (most-s.held)/int64(rowBytes) - int64(rows-have)
	if spare < 0 {
		return nil, fmt.Errorf("the state for %d rows is %w of %d bytes", rows, graph.ErrLimit, most)
	}
	rows += int(min(int64(max(s.capacity, 2*have, rows)-rows), spare/4))
	grown := aligned(rows * rowBytes)
	copy(grown, old)
	s.tables[id] = grown
	s.held += int64(len(grown) - len(old))
	return grown, nil
}

func (s *step) State(table, rows, rowBytes int) ([]byte, error) {
	state := s.plan.frame.state
	if state == nil {
		return nil, errors.New("it keeps state between runs: run it through Session.NewState")
	}
	return state.table(tableID{s.node, table}, rows, rowBytes)
}
