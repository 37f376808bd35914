package tensor_test

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/qcompile/qcompile/tensor"
)

func TestFourBitElementsArePackedLowHalfFirst(t *testing.T) {
	signed := tensor.Of([]int8{1, -2, 7, -8, -1}).Cast(tensor.Int4)
	if want := []byte{0xe1, 0x87, 0x0f}; !bytes.Equal(signed.Bytes(), want) || signed.Len() != 5 {
		t.Errorf("%d elements in % x, want 5 in % x", signed.Len(), signed.Bytes(), want)
	}
	if got, want := signed.Cast(tensor.Uint4).Ints(), []int{1, 14, 7, 8, 15}; !slices.Equal(got, want) {
		t.Errorf("as uint4: %v, want %v", got, want)
	}
	if _, err := tensor.FromBytes(tensor.Int4, tensor.Shape{5}, make([]byte, 5)); err == nil {
		t.Error("5 bytes were taken for 5 elements")
	}
}

func TestNarrowTypesSurviveConversionAndTransposition(t *testing.T) {
	wide := tensor.New(tensor.Float32, 27, 21) // an odd count, of several chunks
	for i := range wide.Len() {
		tensor.Data[float32](wide)[i] = float32(i * 5 % 8)
	}
	for _, d := range []tensor.DType{tensor.Int4, tensor.Uint4, tensor.BFloat16} {
		if !wide.Cast(d).Transpose(1, 0).Cast(tensor.Float32).Equal(wide.Transpose(1, 0)) {
			t.Errorf("%v: the transposes differ", d)
		}
		if !wide.Cast(d).Rows(2, 4).Cast(tensor.Float32).Equal(wide.Rows(2, 4)) {
			t.Errorf("%v: the rows differ", d)
		}
	}
}

func TestBFloat16RoundsHalfToEven(t *testing.T) {
	inf := float32(math.Inf(1))
	given := []float32{1 + 0x1p-8, 1 + 0x3p-8, 1 + 0x1.01p-8, -3, math.MaxFloat32, math.Float32frombits(0x7f800001)}
	got := tensor.Data[float32](tensor.Of(given).Cast(tensor.BFloat16).Cast(tensor.Float32))
	if want := []float32{1, 1 + 0x1p-6, 1 + 0x1p-7, -3, inf}; !slices.Equal(got[:5], want) || got[5] == got[5] {
		t.Errorf("got %v, want %v and NaN", got, want)
	}
}
