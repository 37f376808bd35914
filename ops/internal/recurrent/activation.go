package recurrent

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/cell"
	"github.com/qcompile/qcompile/kernels/vec"
)

// An activation is a function that the attribute activations can name.
type activation struct {
	defaults []float32 // of the parameters that it takes: none, alpha, or alpha and beta
	apply    func(dst, x []float32, alpha, beta float32)
}

var activations = map[string]activation{
	"sigmoid":     {nil, func(dst, x []float32, _, _ float32) { cell.Sigmoid(cell.State{Real: dst}, x) }},
	"tanh":        {nil, func(dst, x []float32, _, _ float32) { cell.Tanh(cell.State{Real: dst}, x) }},
	"relu":        {nil, func(dst, x []float32, _, _ float32) { vec.Clamp(dst, x, 0, float32(math.Inf(1))) }},
	"hardsigmoid": {[]float32{0.2, 0.5}, vec.HardSigmoid},
	"affine":      {[]float32{1, 0}, each(func(x, alpha, beta float64) float64 { return alpha*x + beta })},
	"scaledtanh":  {[]float32{1, 1}, each(func(x, alpha, beta float64) float64 { return alpha * math.Tanh(beta*x) })},
	"leakyrelu":   {[]float32{0.01}, each(func(x, alpha, _ float64) float64 { return max(x, 0) + alpha*min(x, 0) })},
	"softsign":    {nil, each(func(x, _, _ float64) float64 { return x / (1 + math.Abs(x)) })},
	"elu": {[]float32{1}, each(func(x, alpha, _ float64) float64 {
		return max(x, 0) + alpha*math.Expm1(min(x, 0))
	})},
	"softplus": {nil, each(func(x, _, _ float64) float64 {
		return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x)))
	})},
	"thresholdedrelu": {[]float32{1}, each(func(x, alpha, _ float64) float64 {
		if x <= alpha {
			return 0
		}
		return x
	})},
}

func each(f func(x, alpha, beta float64) float64) func(dst, x []float32, alpha, beta float32) {
	return func(dst, x []float32, alpha, beta float32) {
		for i, v := range x {
			dst[i] = float32(f(float64(v), float64(alpha), float64(beta)))
		}
	}
}

// A variant is the options of one direction's cell.
type variant struct {
	cell.Variant
	usual   bool // the fused kernels compute it, if it has no peepholes
	shrinks bool // its gates are within [0, 1]
}

// variants reads the options of each of n's directions. Each activation that has parameters takes the next alpha and,
// if it has two, the next beta.
func (k *kind) variants(n *graph.Node) ([]variant, error) {
	all, each := make([]variant, len(directions(n))), len(k.activations)
	names := slices.Repeat(k.activations, len(all))
	if n.Has("activations") && len(n.Texts("activations")) > 0 {
		given := n.Texts("activations")
		if len(given) != len(names) && (each != 1 || len(given) != 2) { // RNN's default names two for any direction
			return nil, fmt.Errorf("it has %d activations, want %d", len(given), len(names))
		}
		for i := range names {
			names[i] = strings.ToLower(given[i])
		}
	}
	var functions []cell.Activation
	var given [2][]float32
	if !k.projects() {
		given = [2][]float32{n.Floats("activation_alpha"), n.Floats("activation_beta")}
	}
	for i, name := range names {
		a, ok := activations[name]
		if !ok {
			return nil, fmt.Errorf("activation %q is not supported", n.Texts("activations")[i])
		}
		var parameters [2]float32
		for p, value := range a.defaults {
			parameters[p] = value
			if len(given[p]) > 0 {
				parameters[p], given[p] = given[p][0], given[p][1:]
			}
		}
		functions = append(functions, func(dst, x []float32) { a.apply(dst, x, parameters[0], parameters[1]) })
	}
	for d := range all {
		v, f, own := &all[d], functions[d*each:][:each], names[d*each:][:each]
		v.Gate, v.Candidate, v.Output = f[0], f[min(1, each-1)], f[each-1]
		v.Clip, v.Coupled = n.Float("clip"), n.Has("input_forget") && n.Int("input_forget") != 0
		v.usual = slices.Equal(own, k.activations) && v.Clip == 0 && !v.Coupled
		v.shrinks = own[0] == "sigmoid" || own[0] == "hardsigmoid"
	}
	return all, nil
}
