package quant_test

import (
	"slices"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

func constant[T tensor.Element](data []T, shape ...int) *graph.Value {
	return graph.Constant("", tensor.Of(data).Reshape(shape...))
}

// matrix returns a builder, and a float32 value of shape [2, 4].
func matrix() (graph.Builder, *graph.Value) {
	return graph.New(ops.Standard()).Append(), constant(make([]float32, 8), 2, 4)
}

func TestReadGivesTheSchemeThatWasEmitted(t *testing.T) {
	for want, s := range map[string]quant.Scheme{
		"uint8 per tensor": quant.Params{Scale: 0.5, ZeroPoint: 3}.Scheme(),
		"int8 per channel": {
			Type: tensor.Int8, Granularity: quant.PerChannel, Scale: constant([]float32{1, 2}, 2),
		},
		"int16 per block of 2": {
			Type: tensor.Int16, Granularity: quant.PerBlock, Axis: 1, Block: 2,
			Scale: constant([]float32{1, 2, 3, 4}, 2, 2),
		},
		"uint8 per row": quant.PerRowFrom(-1),
	} {
		b, x := matrix()
		emitted := s.Quantize(b, x)
		back := emitted.Real(b)
		if err := b.Err(); err != nil {
			t.Fatal(err)
		}
		for _, n := range []*graph.Node{emitted.Codes.Producer(), back.Producer()} {
			got, ok := quant.Read(n)
			if !ok || got.String() != want || got.Axis != s.Axis || got.Codes != emitted.Codes {
				t.Errorf("%v reads as %v along %d, want %s along %d", n, got.Scheme, got.Axis, want, s.Axis)
			}
		}
	}
}

func TestParams(t *testing.T) {
	signed := quant.Scheme{Type: tensor.Int8, Scale: constant([]float32{0.5}), ZeroPoint: constant([]int8{-3})}
	p, ok := signed.Params()
	if !ok || p != (quant.Params{Scale: 0.5, ZeroPoint: 125}) {
		t.Errorf("int8 around -3 has %v, %t", p, ok)
	}
	if least, greatest := p.Range(); least != -62.5 || greatest != 65 {
		t.Errorf("the range is %g to %g", least, greatest)
	}
	signed.Scale = constant([]float32{-1})
	if _, ok := signed.Params(); ok {
		t.Error("a negative scale was accepted")
	}
}

func TestStoredWeights(t *testing.T) {
	b, x := matrix()
	s := quant.Scheme{Type: tensor.Int8, Granularity: quant.PerChannel, Scale: constant([]float32{1, 2}, 2)}
	v := s.Dequantize(b, constant(make([]int8, 8), 2, 4))
	w, ok := quant.Stored(v)
	if !ok {
		t.Fatal("constant codes are not stored weights")
	}
	if scales, _ := w.RowScales(2); !slices.Equal(scales, []float32{1, 1, 2, 2}) {
		t.Errorf("rows of 2 have the scales %v", scales)
	}
	if _, ok := w.RowScales(8); ok {
		t.Error("a row of two channels has one scale")
	}
	if _, inOrder, ok := quant.StoredBehind(b.Transpose(v, 1, 0)); inOrder || !ok {
		t.Errorf("behind a Transpose: in order %t, found %t", inOrder, ok)
	}
	if _, ok := quant.Stored(s.Quantize(b, x).Real(b)); ok {
		t.Error("computed codes are stored weights")
	}
}
