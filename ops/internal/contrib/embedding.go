package contrib

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// The inputs that EmbedLayerNormalization and its quantized form share.
const (
	wordIDs = iota
	segmentIDs
	wordTable
	positionTable
	segmentTable
	gamma
	beta
	tokenMask
)

func embeddingOps() []*graph.Op {
	return []*graph.Op{
		define(graph.Op{
			Name: microsoft + "EmbedLayerNormalization", Inputs: rule.Between(1, 9), Outputs: rule.Between(1, 3),
			Attrs: graph.Attrs{"epsilon": defaultEpsilon, "mask_index_type": 1},
		}, func(e *expansion) []*graph.Value {
			return e.embed(e.in[tokenMask+1], func(_ int, v *graph.Value) *graph.Value { return v })
		}),
		define(graph.Op{
			Name: microsoft + "QEmbedLayerNormalization", Inputs: rule.Between(1, 18), Outputs: rule.Between(1, 2),
			Attrs: graph.Attrs{"epsilon": defaultEpsilon},
		}, func(e *expansion) []*graph.Value {
			const toScale, toZeroPoint = 6, 11 // from each quantized input
			return e.embed(nil, func(input int, codes *graph.Value) *graph.Value {
				return e.Op(quant.DequantizeOp, codes, e.in[input+toScale], e.in[input+toZeroPoint])
			})
		}),
	}
}

// embed returns the normalized sum of each token's embeddings, the number of real tokens in each sequence, and the sum.
// positions may be nil. real gives the real values of elements of an input.
func (e *expansion) embed(positions *graph.Value, real func(input int, v *graph.Value) *graph.Value) []*graph.Value {
	e.require(wordTable, positionTable, gamma, beta)
	if e.in[segmentIDs] != nil {
		e.require(segmentTable)
	}
	if e.failed() {
		return nil
	}
	ids := e.in[wordIDs]
	if positions == nil {
		positions = e.unsqueeze(e.count(e.size(ids, 1)), 0)
	}
	lookUp := func(table int, ids *graph.Value) *graph.Value { return real(table, e.Op("Gather", e.in[table], ids)) }
	sum := e.Op("Add", lookUp(wordTable, ids), lookUp(positionTable, positions))
	if e.in[segmentIDs] != nil {
		sum = e.Op("Add", sum, lookUp(segmentTable, e.in[segmentIDs]))
	}
	y := e.normalize("LayerNormalization", sum, real(gamma, e.in[gamma]), real(beta, e.in[beta]))
	return []*graph.Value{y, e.realTokens(), sum}
}

// realTokens counts the ones in each row of the mask. Without a mask the counts are 0.
func (e *expansion) realTokens() *graph.Value {
	mask := e.in[tokenMask]
	if mask == nil {
		zeros := e.With(graph.Attrs{"value": tensor.New(tensor.Int32, 1)})
		return zeros.Op("ConstantOfShape", e.vector(e.size(e.in[wordIDs], 0)))
	}
	ones := e.cast(e.Op("Equal", mask, number(mask, 1)), tensor.Int32)
	return e.With(graph.Attrs{"keepdims": 0}).Op("ReduceSum", ones, e.Ints(1))
}
