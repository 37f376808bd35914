package recurrent_test

import (
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/recurrent"
	"github.com/qcompile/qcompile/tensor"
)

// A reference evaluates a layer from its definition, one sequence at a time, in float64 and with time first.
type reference struct {
	layer
	in      []*tensor.Tensor
	d       int // the direction in progress
	f, g, h func(float64) float64
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// row returns the last axis of an input at the given indices of the others, or zeros if it is omitted.
func (r *reference) row(slot, width int, indices ...int) []float64 {
	values, t := make([]float64, width), r.in[slot]
	if t == nil {
		return values
	}
	at := 0
	for axis, i := range indices {
		at = at*t.Shape()[axis] + i
	}
	for i := range values {
		values[i] = float64(tensor.Data[float32](t)[at*width+i])
	}
	return values
}

func (r *reference) dot(matrix, row int, x []float64) (sum float64) {
	for k, w := range r.row(matrix, len(x), r.d, row) {
		sum += w * x[k]
	}
	return sum
}

func (r *reference) clip(x float64) float64 {
	if bound, ok := r.attrs["clip"].(float32); ok {
		return max(-float64(bound), min(x, float64(bound)))
	}
	return x
}

// step returns the next hidden state and its value before projection, and updates c.
func (r *reference) step(x, h, c []float64) (next, inner []float64) {
	n, bias := r.cell, r.row(recurrent.B, 2*r.gates()*r.cell, r.d)
	input := func(gate, j int) float64 { return r.dot(recurrent.W, gate*n+j, x) + bias[gate*n+j] }
	state := func(gate, j int, h []float64) float64 {
		return r.dot(recurrent.R, gate*n+j, h) + bias[(r.gates()+gate)*n+j]
	}
	peepholes := r.row(recurrent.Peepholes, 3*n, r.d)
	gate := func(gate, j int) float64 {
		return r.f(r.clip(input(gate, j) + state(gate, j, h) + peepholes[gate*n+j]*c[j]))
	}
	inner, reset := make([]float64, n), make([]float64, n)
	for j := 0; j < n && r.op == "GRU"; j++ {
		reset[j] = gate(1, j) * h[j]
	}
	for j := range inner {
		switch r.op {
		case "RNN":
			inner[j] = r.g(r.clip(input(0, j) + state(0, j, h)))
		case "GRU":
			carried := state(2, j, reset)
			if r.attrs["linear_before_reset"] == 1 {
				carried = gate(1, j) * state(2, j, h)
			}
			inner[j] = gate(0, j)*h[j] + (1-gate(0, j))*r.g(r.clip(input(2, j)+carried))
		default:
			forget := gate(2, j)
			if r.attrs["input_forget"] == 1 {
				forget = 1 - gate(0, j)
			}
			c[j] = forget*c[j] + gate(0, j)*r.g(r.clip(input(3, j)+state(3, j, h)))
			inner[j] = gate(1, j) * r.h(c[j])
		}
	}
	if r.op != dialect.LSTMP {
		return inner, inner
	}
	for j := range h {
		next = append(next, r.dot(recurrent.Projection, j, inner))
	}
	return next, inner
}

// evaluate returns the layer's outputs.
func (l layer) evaluate(in []*tensor.Tensor) []*tensor.Tensor {
	r, count := &reference{layer: l, in: in, f: sigmoid, g: math.Tanh, h: math.Tanh}, l.directions()
	out := []*tensor.Tensor{
		tensor.New(tensor.Float32, l.steps, count, l.batch, l.state()),
		tensor.New(tensor.Float32, count, l.batch, l.state()),
		tensor.New(tensor.Float32, count, l.batch, l.cell),
		tensor.New(tensor.Float32, l.steps, count, l.batch, l.cell),
	}
	store := func(output, row int, values []float64) {
		for i, v := range values {
			tensor.Data[float32](out[output])[row*len(values)+i] = float32(v)
		}
	}
	for r.d = range count {
		if l.functions != nil {
			r.f, r.g, r.h = l.functions[r.d][0], l.functions[r.d][1], l.functions[r.d][2]
		}
		for b := range l.batch {
			var times []int
			for t := 0; t < l.steps && (in[recurrent.Lengths] == nil || t < in[recurrent.Lengths].Ints()[b]); t++ {
				times = append(times, t)
			}
			if r.d == 1 || l.attrs["direction"] == "reverse" {
				slices.Reverse(times)
			}
			h, c := r.row(recurrent.InitialH, l.state(), r.d, b), r.row(recurrent.InitialC, l.cell, r.d, b)
			for _, t := range times {
				var inner []float64
				h, inner = r.step(r.row(recurrent.X, l.input, t, b), h, c)
				store(recurrent.Y, (t*count+r.d)*l.batch+b, h)
				store(recurrent.Unprojected, (t*count+r.d)*l.batch+b, inner)
				store(recurrent.FinalH, r.d*l.batch+b, h)
				store(recurrent.FinalC, r.d*l.batch+b, c)
			}
		}
	}
	return out[:l.outputs()]
}

// A layer is an operator, its attributes and its sizes.
type layer struct {
	op                        string
	attrs                     graph.Attrs
	steps, batch, input, cell int
	given                     []int                      // the optional inputs
	functions                 [][3]func(float64) float64 // f, g and h of each direction, if not the defaults
}

func (l layer) gates() int {
	return map[string]int{"RNN": 1, "GRU": 3, "LSTM": 4, dialect.LSTMP: 4}[l.op]
}

func (l layer) outputs() int {
	return map[string]int{"RNN": 2, "GRU": 2, "LSTM": 3, dialect.LSTMP: 4}[l.op]
}

func (l layer) state() int {
	if l.op == dialect.LSTMP {
		return l.cell/2 + 1
	}
	return l.cell
}

func (l layer) directions() int {
	if l.attrs["direction"] == "bidirectional" {
		return 2
	}
	return 1
}
