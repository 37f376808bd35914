package runtime_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

func wantInputError(t *testing.T, s *runtime.Session, inputs tensors, name, part string) {
	t.Helper()
	_, err := s.Run(t.Context(), inputs)
	if bad, ok := errors.AsType[*runtime.InputError](err); !ok || bad.Name != name || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an InputError for %q with %q", err, name, part)
	}
}

func TestWhatANodeRefusesIsTheCallersFault(t *testing.T) {
	s := open(t, `graph(ids: int64[b,s], mask: float32[b,s]) {
		words = Gather(float32[10] {...}, ids)
		length = Shape(ids) {start: 1}
		positions = Slice(float32[4] {...}, [0], length)
		sum = Add(words, positions)
		y = Mul(sum, mask)
		return y }`, runtime.Options{})
	given := func(masked int, ids ...int64) tensors {
		return tensors{"ids": tensor.Of(ids, 1, len(ids)), "mask": tensor.New(tensor.Float32, 1, masked)}
	}
	wantInputError(t, s, given(2, 1, 10), "ids", "index 10 is out of range")
	wantInputError(t, s, given(5, 1, 2, 3, 4, 5), "ids", "int64[1,5]")
	wantInputError(t, s, given(3, 1, 2), "mask", `has 3 for s, but input "ids" has 2`)
	run(t, s, given(1, 1, 2)) // sizes that share a symbol may differ, if the model can take that
}

func TestNaNIsNeverQuantized(t *testing.T) {
	s := open(t, `graph(x: float32[2], z: float32[2]) {
		missing = IsNaN(z)  filled = Where(missing, 0, z)
		zero = Sub(x, x)  sum = Add(zero, filled)
		y = QuantizeLinear(sum, 0.5)
		return y }`, runtime.Options{})
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	wantInputError(t, s, tensors{"x": floats(1, nan), "z": floats(1, 2)}, "x", "NaN")
	wantInputError(t, s, tensors{"x": floats(inf, 1), "z": floats(1, 2)}, "x", "NaN")
	wantTensor(t, run(t, s, tensors{"x": floats(1, 1), "z": floats(nan, 2)})["y"], tensor.Of([]uint8{0, 4}))
}
