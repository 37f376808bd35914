package lower

import (
	"maps"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/tensor"
)

// anyProduct is the pattern of a lowered product that nothing else reads.
const anyProduct = "p:" + dialect.IntConv + "|" + dialect.IntLinear + "|" +
	dialect.FloatConv + "|" + dialect.FloatLinear + "(...)"

// A product is the lowered product that a match captured as p.
type product struct {
	*graph.Node
	m    *passes.Match
	last dialect.Stage
}

func productOf(m *passes.Match) product {
	return product{m.Producer("p"), m, dialect.LastStage(m.Producer("p"))}
}

// stage returns a rule that applies only to a product that has not reached the given stage.
func stage(s dialect.Stage, name, pattern string, rewrite func(product) (*graph.Value, error)) passes.Rule {
	return passes.Rule{Name: name, Match: pattern, Rewrite: func(m *passes.Match) (*graph.Value, error) {
		if p := productOf(m); p.last < s {
			return rewrite(p)
		}
		return nil, nil
	}}
}

// A slot is a value for one input of a product.
type slot struct {
	index int
	value *graph.Value
}

// with builds the product again, with further attributes and inputs.
func (p product) with(attrs graph.Attrs, slots ...slot) *graph.Value {
	all, inputs := p.Attrs(), append(p.Inputs(), make([]*graph.Value, dialect.ProductRowScale)...)
	maps.Copy(all, attrs)
	for _, s := range slots {
		inputs[s.index] = s.value
	}
	return p.m.Named(p.Name()).With(all).Op(p.Op().Name, inputs...)
}

func (p product) isFloat() bool { return p.Output(0).Type().DType == tensor.Float32 }

// byChannel returns c as a vector, if it broadcasts against the result along no axis but that of channels.
func (p product) byChannel(c *tensor.Tensor) *graph.Value {
	result, trailing := p.Output(0).Type(), 0
	if p.Is(dialect.IntConv, dialect.FloatConv) && p.Int("channels_last") == 0 {
		trailing = result.Rank() - 2
	}
	if result.Unranked && trailing == 0 {
		result = graph.Type{Dims: []graph.Dim{p.Input(dialect.ProductW).Type().Dim(1)}}
	}
	axis := c.Rank() - 1 - trailing
	if !fitsInto(c, result) || c.Len() != 1 && (axis < 0 || c.Shape()[axis] != c.Len()) {
		return nil
	}
	return graph.Constant("", c.Reshape(c.Len()))
}

// takes reports whether residual may have the shape of the result. If it turns out not to, the product still works.
func (p product) takes(residual *graph.Value) bool {
	result, one := p.Output(0), graph.Fixed(1)
	alike := func(a, b graph.Dim) bool { return (a == one) == (b == one) }
	return residual != result && !result.Type().Unranked && !residual.Type().Unranked &&
		slices.EqualFunc(result.Type().Dims, residual.Type().Dims, alike)
}
