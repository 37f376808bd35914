package models_test

import (
	"slices"
	"testing"

	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/tensor"
)

func TestNarrowTensorsInFiles(t *testing.T) {
	for stored, want := range map[string][]float32{
		`dtype: 22 dims: 3 raw: "\xe1\x07"`:         {1, -2, 7},
		`dtype: 21 dims: 3 int32s: [225, 7]`:        {1, 14, 7},
		`dtype: 16 dims: 2 raw: "\x80\x3f\x40\xc0"`: {1, -3},
		`dtype: 16 dims: 2 int32s: [16256, 49216]`:  {1, -3},
	} {
		m := decode(t, marshal(t, message(t, xToY(`initializers {name: "y" `+stored+`}`))))
		rewritten, _ := encode(t, m, 0)
		for _, m := range []*models.Model{m, decode(t, rewritten)} {
			got := m.Graph.Constants()[0].Const()
			if !slices.Equal(tensor.Data[float32](got.Cast(tensor.Float32)), want) {
				t.Errorf("%s: got %v, want %v", stored, got.Ints(), want)
			}
		}
	}
}
