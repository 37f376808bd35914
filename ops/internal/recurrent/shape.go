package recurrent

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/tensor"
)

// directions returns, for each of n's directions, whether it runs backward. It returns nil for a bad attribute.
func directions(n *graph.Node) []bool {
	return map[string][]bool{"forward": {false}, "reverse": {true}, "bidirectional": {false, true}}[n.Text("direction")]
}

// extents are the sizes of a layer, as far as they are known.
type extents struct {
	batchFirst                                   bool
	steps, batch, directions, input, cell, state graph.Dim
}

// sequence returns the axes of a result that has a row for each step.
func (e *extents) sequence(width graph.Dim) []graph.Dim {
	if e.batchFirst {
		return []graph.Dim{e.batch, e.steps, e.directions, width}
	}
	return []graph.Dim{e.steps, e.directions, e.batch, width}
}

// ordered returns the axes of the input or of a state, given the one that the batch changes places with.
func (e *extents) ordered(outer, width *graph.Dim) []*graph.Dim {
	if e.batchFirst {
		return []*graph.Dim{&e.batch, outer, width}
	}
	return []*graph.Dim{outer, &e.batch, width}
}

func (e *extents) cells(times int) *graph.Dim { return new(graph.Product(graph.Fixed(times), e.cell)) }

func known(dims []*graph.Dim) []graph.Dim {
	values := make([]graph.Dim, len(dims))
	for i, d := range dims {
		values[i] = *d
	}
	return values
}

// fit checks an operand, if it is present, and adds what it says of its axes to dims.
func fit(name string, o graph.Operand, d tensor.DType, dims ...*graph.Dim) error {
	if !o.Present() {
		return nil
	}
	want := graph.Type{DType: d, Dims: known(dims)}
	ok := o.DType == d && (o.Unranked || o.Rank() == len(dims))
	for i := 0; ok && i < o.Rank(); i++ {
		*dims[i], ok = graph.Unify(*dims[i], o.Dims[i])
	}
	if !ok {
		return fmt.Errorf("%s is %v, want %v", name, o.Type, want)
	}
	return nil
}

func (k *kind) infer(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	if err := k.checkAttrs(n); err != nil {
		return nil, err
	}
	in = append(in, make([]graph.Operand, slots-len(in))...)
	e, err := k.measure(n, in)
	if err != nil {
		return nil, err
	}
	real := in[X].DType
	if dialect.IsIntegerRNN(n) {
		real = tensor.Float32
	}
	types := []graph.Type{
		Y:           {DType: real, Dims: e.sequence(e.state)},
		FinalH:      {DType: real, Dims: known(e.ordered(&e.directions, &e.state))},
		FinalC:      {DType: real, Dims: known(e.ordered(&e.directions, &e.cell))},
		Unprojected: {DType: real, Dims: e.sequence(e.cell)},
	}
	if paramsOf(n, dialect.YParams).Scale != 0 {
		types[Y].DType = tensor.Uint8
	}
	return types, nil
}

func (k *kind) checkAttrs(n *graph.Node) error {
	switch {
	case directions(n) == nil:
		return fmt.Errorf("direction is %q, want forward, reverse or bidirectional", n.Text("direction"))
	case n.Int("layout") != 0 && n.Int("layout") != 1:
		return fmt.Errorf("layout is %d, want 0 or 1", n.Int("layout"))
	case n.Has("clip") && !(n.Float("clip") > 0):
		return fmt.Errorf("clip is %g, want a positive bound", n.Float("clip"))
	}
	for _, of := range quantized {
		p := paramsOf(n, of)
		if dialect.IsIntegerRNN(n) && !dialect.RNNAccepts(p) && (p.Scale != 0 || of == dialect.XParams) {
			return fmt.Errorf("%s_scale is %g, want one from 2^-60 to 2^60", of, p.Scale)
		}
	}
	_, err := k.variants(n)
	return err
}

// measure checks the operands against one another.
func (k *kind) measure(n *graph.Node, in []graph.Operand) (*extents, error) {
	e := &extents{batchFirst: n.Int("layout") == 1, directions: graph.Fixed(len(directions(n))), cell: in[R].Dim(2)}
	state := &e.cell
	if k.projects() {
		if !in[Projection].Present() {
			return nil, fmt.Errorf("input %d, the projection, is required", Projection)
		}
		e.cell, state = in[Projection].Dim(2), &e.state
	}
	if n.Has("hidden_size") {
		e.cell = graph.Fixed(n.Int("hidden_size"))
	}
	if size, ok := e.cell.Size(); ok && (size <= 0 || size > 1<<24) {
		return nil, fmt.Errorf("the hidden size is %d, want one from 1 to 2^24", size)
	}
	data, weight, real := in[X].DType, in[X].DType, in[X].DType
	if dialect.IsIntegerRNN(n) {
		data, weight, real = tensor.Uint8, tensor.Int8, tensor.Float32
	} else if !data.IsFloat() {
		return nil, fmt.Errorf("the input is %v, want a float", data)
	}
	err := cmp.Or(
		fit("X", in[X], data, e.ordered(&e.steps, &e.input)...),
		fit("W", in[W], weight, &e.directions, e.cells(k.gates), &e.input),
		fit("R", in[R], weight, &e.directions, e.cells(k.gates), state),
		fit("B", in[B], real, &e.directions, e.cells(2*k.gates)),
		fit("sequence_lens", in[Lengths], tensor.Int32, &e.batch),
		fit("initial_h", in[InitialH], real, e.ordered(&e.directions, state)...),
		fit("initial_c", in[InitialC], real, e.ordered(&e.directions, &e.cell)...),
		fit("P", in[Peepholes], real, &e.directions, e.cells(3)),
		fit("the projection", in[Projection], weight, &e.directions, state, &e.cell),
		fit("the scale of W", in[WScale], real, &e.directions, e.cells(k.gates)),
		fit("the scale of R", in[RScale], real, &e.directions, e.cells(k.gates)),
		fit("the scale of the projection", in[ProjectionScale], real, &e.directions, state),
		fit("the scale of rows", in[RowScale], real, e.ordered(&e.steps, new(graph.Fixed(1)))...),
	)
	e.state = *state
	if err == nil && (e.input == graph.Fixed(0) || e.state == graph.Fixed(0)) {
		err = errors.New("the input or the hidden state has a width of 0")
	}
	return e, err
}
