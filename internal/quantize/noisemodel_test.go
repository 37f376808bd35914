package quantize

import "testing"

func TestOnlyAClearLeadOfTheSteadyGaugeIsSure(t *testing.T) {
	for steadyHalf, want := range map[float64]bool{0.5: true, 0.31: false} {
		var m noiseModel
		for range 8 { // by the plain gauge, two halves make 60% of the whole
			half := reading{plain: 0.3, steady: steadyHalf}
			m.learn(half, half, reading{1, 1})
		}
		if !m.tips() || m.surelyTips() != want {
			t.Errorf("halves of %g gave %+v, which surely tips: %v", steadyHalf, m, m.surelyTips())
		}
	}
}
