package measure

import (
	"math"
	"slices"
	"testing"

	"github.com/qcompile/qcompile/tensor"
)

func TestSQNR(t *testing.T) {
	inf, nan := math.Inf(1), math.NaN()
	for _, c := range []struct {
		want, got []float64
		db        float64
	}{
		{[]float64{1, -1}, []float64{1.1, -0.9}, 20},
		{[]float64{1e9 + 10, 1e9 - 10}, []float64{1e9 + 11, 1e9 - 9}, 20},
		{[]float64{10, 10}, []float64{11, 9}, 20},
		{[]float64{1, inf, nan}, []float64{1, inf, nan}, Ceiling},
		{nil, nil, Ceiling},
		{[]float64{1, 2}, []float64{1, nan}, -Ceiling},
		{[]float64{1, inf}, []float64{1, -inf}, -Ceiling},
		{[]float64{1, -inf}, []float64{1, nan}, -Ceiling},
	} {
		var e Error
		if err := e.Add(tensor.Of(c.want), tensor.Of(c.got)); err != nil || !(math.Abs(e.SQNR()-c.db) < 1e-6) {
			t.Errorf("%v against %v is %v dB, want %v: %v", c.got, c.want, e.SQNR(), c.db, err)
		}
	}
	var e Error
	if err := e.Add(tensor.New(tensor.Int8, 2), tensor.New(tensor.Int8, 3)); err == nil || e.SQNR() > -Ceiling+1 {
		t.Errorf("other shapes give %v dB and %v", e.SQNR(), err)
	}
}

func TestSeriesShowsWhereErrorGrows(t *testing.T) {
	var s Series
	for frame := range 64 {
		off := []float64{0.01, 0.1}[frame/32]
		if err := s.Add(tensor.Of([]float64{1, -1}), tensor.Of([]float64{1 + off, -1 + off})); err != nil {
			t.Fatal(err)
		}
	}
	want := []float64{40, 40, 40, 40, 20, 20, 20, 20}
	if got := s.Parts(); !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-6 }) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestClasses(t *testing.T) {
	got := Classes(tensor.Of([]int8{1, 5, 5, -1, -2, -3}, 2, 3))
	if !slices.Equal(got, []int{1, 0}) || Agreeing(got, []int{1, 2, 0}) != 1 {
		t.Errorf("got %v", got)
	}
	if got := Classes(tensor.Of([]int64{7, 2}, 2)); !slices.Equal(got, []int{7, 2}) {
		t.Errorf("class numbers gave %v", got)
	}
}
