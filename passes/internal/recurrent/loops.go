package recurrent

import (
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/tensor"
)

// RecognizeCells rewrites a Scan, a Loop or a chain of steps to the LSTM that it spells, with or without projection.
var RecognizeCells = passes.Rewrite("recognize-cells", "Turn loops over an LSTM cell into recurrent layers.",
	passes.Rule{Name: "scanned-cell", Match: "Scan(_, _, sequence)", Rewrite: scannedCell},
	passes.Rule{Name: "looped-cell", Match: "Loop(trips, condition?, _, _)", Rewrite: loopedCell},
	passes.Rule{Name: "unrolled-cell", Match: "Concat(...)", Rewrite: unrolledCell},
)

// A sweep is a loop that carries two states along a sequence. Its node's outputs are the final states, then stacks.
type sweep struct {
	sequence *graph.Value
	axis     int // of time
	backward bool
	item     *graph.Value // in the body

	initial, before, after []*graph.Value // the states outside the body, and at its start and end
	stacks                 []stack
}

// A stack is a value of the body, gathered along an axis.
type stack struct {
	item     *graph.Value
	axis     int
	backward bool
}

func resultsOf(body *graph.Graph) []*graph.Value {
	var values []*graph.Value
	for _, o := range body.Outputs() {
		values = append(values, o.Value)
	}
	return values
}

var errNoCell = passes.Decline("the body is not one step of an LSTM")

func scannedCell(m *passes.Match) (*graph.Value, error) {
	n, body := m.Root, m.Root.Body("body")
	if n.Int("num_scan_inputs") != 1 {
		return nil, nil
	}
	setting := func(name string, i int) int { return append(slices.Clone(n.Ints(name)), make([]int, i+1)...)[i] }
	results := resultsOf(body)
	s := &sweep{
		sequence: m.Value("sequence"), item: body.Inputs()[2],
		axis: setting("scan_input_axes", 0), backward: setting("scan_input_directions", 0) != 0,
		initial: n.Inputs()[:2], before: body.Inputs()[:2], after: results[:2],
	}
	for i, v := range results[2:] {
		s.stacks = append(s.stacks, stack{v, setting("scan_output_axes", i), setting("scan_output_directions", i) != 0})
	}
	c := s.cell()
	if c == nil {
		return nil, errNoCell
	}
	s.broadcastSequence(m.Builder)
	s.replace(m, c)
	return nil, nil
}

// loopedCell takes a Loop that runs all of its trips, and whose body gathers the item at the trip's number.
func loopedCell(m *passes.Match) (*graph.Value, error) {
	body := m.Root.Body("body")
	trip, results := body.Inputs()[0], resultsOf(body)
	gather := trip.Consumer()
	always := m.Value("condition") == nil ||
		isTrue(m.Value("condition")) && (isTrue(results[0]) || results[0] == body.Inputs()[1])
	if !always || !gather.Is("Gather") || gather.Input(1) != trip || trip.Type().Rank() != 0 ||
		gather.Graph() != body || gather.Input(0).Graph() == body {
		return nil, passes.Decline("it may stop early, or does not take one item of a sequence at each trip")
	}
	s := &sweep{
		sequence: gather.Input(0), item: gather.Output(0), axis: gather.Int("axis"),
		initial: m.Root.Inputs()[2:], before: body.Inputs()[2:], after: results[1:3],
	}
	for _, v := range results[3:] {
		s.stacks = append(s.stacks, stack{item: v})
	}
	c := s.cell()
	if c == nil {
		return nil, errNoCell
	}
	// Gathering, unlike slicing, still fails if there are more trips than items.
	index := func(i int64) *graph.Value { return m.Const(tensor.Scalar(i)) }
	trips := m.Op("Range", index(0), m.Op("Reshape", m.Value("trips"), m.Ints()), index(1))
	s.sequence = m.With(gather.Attrs()).Op("Gather", s.sequence, trips)
	s.broadcastSequence(m.Builder)
	// Unlike a Scan's, a Loop's states may start with one row for the whole batch.
	sizes := m.Op("Gather", m.Op("Shape", s.timeFirst(m.Builder)), m.Ints(1))
	for i, v := range s.initial {
		s.initial[i] = m.Op("Expand", v, m.With(graph.Attrs{"axis": 0}).Op("Concat", sizes, m.Ints(c.widths[i])))
	}
	s.replace(m, c)
	return nil, nil
}

func isTrue(v *graph.Value) bool {
	return v.Const() != nil && v.Const().Len() == 1 && v.Const().Bytes()[0] != 0
}

// cell returns the cell that the body computes, if all that the loop gives are its states.
func (s *sweep) cell() *cell {
	if s.sequence.Type().Rank() != 3 || s.sequence.Type().DType != tensor.Float32 ||
		s.initial[0].Type().Rank() != 2 || s.initial[1].Type().Rank() != 2 {
		return nil
	}
	for hidden := range 2 {
		c := &cell{x: s.item, h: s.before[hidden], hidden: hidden}
		other := func(st stack) bool { return st.item != s.after[hidden] }
		if !slices.ContainsFunc(s.stacks, other) && c.read(s.after[hidden], s.before[1-hidden], s.after[1-hidden]) {
			return c
		}
	}
	return nil
}

// broadcastSequence repeats a batch of one sequence for each row of the states, as the cell's sums do and a layer
// doesn't. Where the model gives the two batches one symbol, a layer refuses a run in which they differ.
func (s *sweep) broadcastSequence(b graph.Builder) {
	axis, one := s.timeFirstAxes()[1], graph.Fixed(1)
	var covered graph.Dim // the rows of the state before
	for _, state := range s.initial {
		batch, rows := s.sequence.Type().Dim(axis), state.Type().Dim(0)
		size, _ := batch.Size()
		if size > 1 || rows == one || rows != (graph.Dim{}) && (rows == batch || rows == covered) {
			continue
		}
		shape := []*graph.Value{b.Ints(1), b.Ints(1), b.Ints(1)}
		shape[axis] = b.Op("Gather", b.Op("Shape", state), b.Ints(0))
		s.sequence = b.Op("Expand", s.sequence, b.With(graph.Attrs{"axis": 0}).Op("Concat", shape...))
		covered = rows
	}
}

// timeFirstAxes returns the sequence's axes of time, of the batch and of an item's elements.
func (s *sweep) timeFirstAxes() []int { return [][]int{{0, 1, 2}, {1, 0, 2}, {2, 0, 1}}[(s.axis+3)%3] }

func (s *sweep) timeFirst(b graph.Builder) *graph.Value {
	return b.Transpose(s.sequence, s.timeFirstAxes()...)
}

// replace builds the layer, and puts its results in the place of the loop's.
func (s *sweep) replace(m *passes.Match, c *cell) {
	op, in := c.layer(m.Root.Name())
	in[dialect.RNNX] = s.timeFirst(m.Builder)
	in[dialect.RNNInitialH] = m.Op("Unsqueeze", s.initial[c.hidden], m.Ints(0))
	in[dialect.RNNInitialC] = m.Op("Unsqueeze", s.initial[1-c.hidden], m.Ints(0))
	layer := m.With(c.attrs(s.backward)).Node(op, dialect.RNNFinalC+1, in...)
	results := make([]*graph.Value, 2)
	results[c.hidden] = m.Op("Squeeze", layer.Output(dialect.RNNFinalH), m.Ints(0))
	results[1-c.hidden] = m.Op("Squeeze", layer.Output(dialect.RNNFinalC), m.Ints(0))
	for _, st := range s.stacks {
		y := m.Op("Squeeze", layer.Output(dialect.RNNY), m.Ints(1))
		if st.backward != s.backward {
			y = m.Op("Slice", y, m.Ints(-1), m.Ints(math.MinInt32), m.Ints(0), m.Ints(-1))
		}
		perm := [][]int{{0, 1, 2}, {1, 0, 2}, {1, 2, 0}}[(st.axis+3)%3]
		results = append(results, m.Transpose(y, perm...))
	}
	for i, v := range m.Root.Outputs() {
		m.Replace(v, results[i])
	}
}
