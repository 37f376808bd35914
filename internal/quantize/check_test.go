package quantize

import (
	"math"
	"testing"
)

func TestFewSamplesCountInAnOddOne(t *testing.T) {
	for _, c := range []struct {
		samples      int
		usual, noise float64
	}{
		{32, 1e-4, 1e-4},
		{12, 1e-4, (3*1e-4 + 1e-3) / 4},
		{12, 5e-3, (3*5e-3 + 1e-2) / 4}, // at the budget
		{12, 2e-2, 2e-2},
		{2, 1e-4, 1e-3},
	} {
		data := &Data{count: c.samples, holding: c.samples / 4}
		if got := (Check{expected: noise{c.usual}}).Expected(data, 20)[0]; math.Abs(got/c.noise-1) > 1e-9 {
			t.Errorf("%+v: got %g", c, got)
		}
	}
}
