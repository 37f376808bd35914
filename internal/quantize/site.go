package quantize

import (
	"errors"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/layer"
	"github.com/qcompile/qcompile/internal/seq2seq"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/plan"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// A site is a node whose operator has a quantization rule, or a product with weights that has none.
type site struct {
	node *graph.Node
	graph.Quantization
	refusal  string    // why the rule declined, if it did; then only node is set
	matrices []*matrix // one for each of Weights
	// candidates are the ways in which the operator and the target let it run, cheapest first. The last is float.
	candidates []*plan.Candidate
	// openEnded says that new data may take its input far past what any samples show: see [Network.markOpenEnded].
	openEnded bool
	// sign is that of its input: see [Network.markSigns].
	sign quant.Sign
	// uneven says that its rows are loud and quiet by turns, and count alike: see [Network.markUneven].
	uneven bool
	// small says that 4 bits are not worth their noise: see [Network.markSmall].
	small bool
	// tiedTo is, for a table, the layer that has the same weights: see [Network.tieTables].
	tiedTo *site
	// stage is 0 unless the network is the chain of an encoder-decoder.
	stage seq2seq.Stage
}

// weighted reports whether n is a product with constant floats, which a user expects to see quantized.
func weighted(n *graph.Node) bool { return productWeights(n) != nil }

func productWeights(n *graph.Node) *tensor.Tensor {
	for i := 0; i < 2 && (n.Op().Filter != nil || n.Is("MatMul", "Gemm", "Einsum")); i++ {
		if t := n.Input(i).Const(); t != nil && t.DType().IsFloat() {
			return t
		}
	}
	return nil
}

// refuse is the rule of a weighted product that canonicalization could not make a layer of.
func refuse(n *graph.Node) (graph.Quantization, error) {
	switch w := productWeights(n); {
	case w.DType() != tensor.Float32:
		return graph.Quantization{}, fmt.Errorf("its weights are %v, and only float32 is quantized", w.DType())
	case w.Rank() != 2:
		return graph.Quantization{}, fmt.Errorf("its weights have the shape %v, and are not one matrix", w.Shape())
	}
	return graph.Quantization{}, errors.New("it has no int8 form that would be faster")
}

// checkRule holds a rule to what the quantizer can do with it.
func checkRule(n *graph.Node, rule graph.Quantization) error {
	if rule.Role == graph.Layer && len(rule.Weights) == 0 || rule.Role == graph.Movement && len(rule.Inputs) != 1 {
		return errors.New("its quantization rule needs weights for a Layer, or one input for Movement")
	}
	for _, i := range rule.Inputs {
		if v := n.Input(i); v == nil || v.Type().DType != tensor.Float32 {
			return fmt.Errorf("input %d is not float32", i)
		}
	}
	for _, w := range rule.Weights {
		if v := n.Input(w.Input); v == nil || len(w.Order) != v.Type().Rank() || w.Lead < 1 || w.Lead > len(w.Order) {
			return fmt.Errorf("its quantization rule's Order and Lead don't fit input %d", w.Input)
		}
		for _, v := range []*graph.Value{n.Input(w.Input), biasOf(n, w)} {
			if t := v.Const(); v != nil && (t == nil || t.DType() != tensor.Float32 || t.Len() == 0 || !vec.Finite(tensor.Data[float32](t))) {
				return fmt.Errorf("%q is not a constant of finite float32 values", v.Name())
			}
		}
	}
	return nil
}

func biasOf(n *graph.Node, w graph.Weight) *graph.Value {
	if w.Bias == 0 {
		return nil
	}
	return n.Input(w.Bias)
}

// multiplies reports whether s is a layer that does arithmetic, unlike a table that is looked up.
func (s *site) multiplies() bool { return s.Role == graph.Layer && len(s.Inputs) > 0 }

// cheap reports whether s is quantized only where that connects layers.
func (s *site) cheap() bool { return s.Role != 0 && s.Role != graph.Layer }

// weights returns the number of s's weights.
func (s *site) weights() (count int) {
	for _, m := range s.matrices {
		count += m.rows * m.columns
	}
	return count
}

// authored returns the weights of s that the model's author stored in 8 bits or fewer, which leave nothing to decide.
func (s *site) authored() (weights []*tensor.Tensor) {
	if s.Role != 0 {
		return nil
	}
	for _, v := range s.node.Inputs() {
		if w, _, ok := quant.StoredBehind(v); ok && w.Type.Bits() <= 8 {
			weights = append(weights, w.Data())
		}
	}
	return weights
}

// key returns the name under which the statistics of an input are kept.
func (s *site) key(input int) string { return layer.Key(s.node, s.Quantization, input) }

// dearerThan returns the candidates of s that cost more than c, which is one of them.
func (s *site) dearerThan(c *plan.Candidate) []*plan.Candidate {
	return s.candidates[slices.Index(s.candidates, c)+1:]
}

// costingAtLeast returns the candidates of s that have that cost or more.
func (s *site) costingAtLeast(cost plan.Cost) []*plan.Candidate {
	first := slices.IndexFunc(s.candidates, func(c *plan.Candidate) bool { return c.Cost.Of(1, 1) >= cost.Of(1, 1) })
	return s.candidates[first:]
}
