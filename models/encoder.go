package models

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/tensor"
)

// An Encoder describes a BERT-style transformer with seeded weights, for tests and benchmarks.
//
// Its inputs are input_ids and attention_mask, both int64[batch,length], where the mask is 0 at padding. Its one output
// is named output. Weights are normal with a deviation of 0.02, and those of queries and keys five times that, since
// flat attention would hide a wrong mask.
type Encoder struct {
	Layers, Heads, HeadSize int
	// Vocabulary and Positions are the number of rows in the two embedding tables.
	Vocabulary, Positions int
	Pooling               Pooling
	// Float16 gives the same weights, rounded, in a model of that type.
	Float16 bool
	Seed    uint64
}

// A Pooling says what an [Encoder] returns.
type Pooling int

// The poolings.
const (
	EveryToken Pooling = iota // [batch, length, width]
	FirstToken                // [batch, width]
	MaskedMean                // [batch, width]: the mean of the real tokens
)

// Build returns the model, in the standard operators that an exporter would use.
func (e Encoder) Build() (*Model, error) {
	if min(e.Layers, e.Heads, e.HeadSize, e.Vocabulary, e.Positions) < 1 || e.Pooling < 0 || e.Pooling > MaskedMean {
		return nil, fmt.Errorf("encoder %+v: want positive sizes and a known pooling", e)
	}
	g := graph.New(ops.Standard())
	b := encoderBuilder{g.Append(), e, tensor.Float32, rand.New(rand.NewPCG(e.Seed, 0))}
	least := -math.MaxFloat32
	if e.Float16 {
		b.dtype, least = tensor.Float16, -65504
	}
	tokens := graph.Type{DType: tensor.Int64, Dims: []graph.Dim{graph.Symbol("batch"), graph.Symbol("length")}}
	ids := g.AddInput("input_ids", tokens)
	real := b.With(graph.Attrs{"to": int(b.dtype)}).Op("Cast", g.AddInput("attention_mask", tokens))
	mask := b.Op("Mul", b.Op("Sub", b.number(1), b.Op("Unsqueeze", real, b.Ints(1, 2))), b.number(least))
	x := b.embed(ids)
	for layer := range e.Layers {
		b.Builder = b.Named(fmt.Sprint("layer", layer))
		x = b.norm(b.Op("Add", b.attend(x, mask), x))
		x = b.norm(b.Op("Add", b.linear(b.Op("Gelu", b.linear(x, 4*b.width(), 1)), b.width(), 1), x))
	}
	b.Builder = b.Named("pooling")
	g.AddOutput(graph.Output{Name: "output", Value: b.pool(x, real)})
	if err := b.Err(); err != nil {
		return nil, err
	}
	g.UniqueNames()
	return &Model{Graph: g, Name: "encoder"}, nil
}

type encoderBuilder struct {
	graph.Builder
	Encoder
	dtype  tensor.DType
	random *rand.Rand
}

func (b encoderBuilder) width() int { return b.Heads * b.HeadSize }

func (b encoderBuilder) number(v float64) *graph.Value {
	return b.Const(tensor.Scalar(v).Cast(b.dtype))
}

// weights returns normal values around a mean, with gain times the usual deviation.
func (b encoderBuilder) weights(mean, gain float64, shape ...int) *graph.Value {
	t := tensor.New(tensor.Float32, shape...)
	data := tensor.Data[float32](t)
	for i := range data {
		data[i] = float32(mean + 0.02*gain*b.random.NormFloat64())
	}
	return b.Const(t.Cast(b.dtype))
}

func (b encoderBuilder) linear(x *graph.Value, outputs int, gain float64) *graph.Value {
	inputs, _ := x.Type().Dim(-1).Size()
	return b.Op("Add", b.Op("MatMul", x, b.weights(0, gain, inputs, outputs)), b.weights(0, 1, outputs))
}

func (b encoderBuilder) norm(x *graph.Value) *graph.Value {
	return b.With(graph.Attrs{"epsilon": float32(1e-12)}).
		Op("LayerNormalization", x, b.weights(1, 1, b.width()), b.weights(0, 1, b.width()))
}

func (b encoderBuilder) embed(ids *graph.Value) *graph.Value {
	b.Builder = b.Named("embeddings")
	length := b.Op("Gather", b.Op("Shape", ids), b.Ints(1))
	positions := b.Op("Slice", b.weights(0, 1, b.Positions, b.width()), b.Ints(0), length)
	return b.norm(b.Op("Add", b.Op("Gather", b.weights(0, 1, b.Vocabulary, b.width()), ids), positions))
}

func (b encoderBuilder) attend(x, mask *graph.Value) *graph.Value {
	project := func(gain float64, perm ...int) *graph.Value {
		heads := b.Op("Reshape", b.linear(x, b.width(), gain), b.Ints(0, 0, b.Heads, b.HeadSize))
		return b.With(graph.Attrs{"perm": perm}).Op("Transpose", heads)
	}
	scores := b.Op("MatMul", project(5, 0, 2, 1, 3), project(5, 0, 2, 3, 1))
	weights := b.Op("Softmax", b.Op("Add", b.Op("Div", scores, b.number(math.Sqrt(float64(b.HeadSize)))), mask))
	y := b.With(graph.Attrs{"perm": []int{0, 2, 1, 3}}).Op("Transpose", b.Op("MatMul", weights, project(1, 0, 2, 1, 3)))
	return b.linear(b.Op("Reshape", y, b.Ints(0, 0, b.width())), b.width(), 1)
}

func (b encoderBuilder) pool(x, real *graph.Value) *graph.Value {
	switch b.Pooling {
	case FirstToken:
		return b.With(graph.Attrs{"axis": 1}).Op("Gather", x, b.Const(tensor.Scalar[int64](0)))
	case MaskedMean:
		weights, sum := b.Op("Unsqueeze", real, b.Ints(2)), b.With(graph.Attrs{"keepdims": 0})
		count := b.Op("Max", sum.Op("ReduceSum", weights, b.Ints(1)), b.number(1))
		return b.Op("Div", sum.Op("ReduceSum", b.Op("Mul", x, weights), b.Ints(1)), count)
	}
	return x
}
