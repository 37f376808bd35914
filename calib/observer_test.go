package calib

import (
	"math"
	"slices"
	"testing"
)

var observers = []Observer{MinMax(), Percentile(99.9), Entropy(), MSE(), Auto()}

// measuredNoise quantizes each element.
func measuredNoise(data []float32, r Range) (total float64) {
	step := float64(r.Max-r.Min) / 255
	zeroPoint := math.RoundToEven(-float64(r.Min) / step)
	for _, v := range data {
		q := min(max(math.RoundToEven(float64(v)/step)+zeroPoint, 0), 255)
		e := (q-zeroPoint)*step - float64(v)
		total += e * e
	}
	return total / float64(len(data))
}

func near(a, b, tolerance float64) bool { return math.Abs(a-b) <= tolerance*math.Abs(b) }

func TestNoiseAndPowerMatchMeasurement(t *testing.T) {
	for name, d := range distributions {
		data := draw(d, 100_000)
		s, power := statsOf(data...), 0.0
		for _, v := range data {
			power += float64(v*v) / float64(len(data))
		}
		if !near(s.Power(), power, 0.002) {
			t.Errorf("%s: power is %g, measured %g", name, s.Power(), power)
		}
		for _, factor := range []float32{0.3, 0.8, 1, 4, 1000} {
			r := Range{s.Range().Min * factor, s.Range().Max * factor}
			if got, want := s.Noise(r), measuredNoise(data, r.withZero()); !near(got, want, 0.05) {
				t.Errorf("%s: noise over %v is %g, measured %g", name, r, got, want)
			}
		}
	}
}

func TestMSEIsNearTheBestRange(t *testing.T) {
	for name, d := range distributions {
		data := draw(d, 30_000)
		s := statsOf(data...)
		full, got := s.Range().withZero(), measuredNoise(data, MSE().Range("", s))
		for lo := float32(1); lo > 0.5; lo -= 0.06 {
			for hi := float32(1); hi > 0.5; hi -= 0.06 {
				if r := (Range{full.Min * lo, full.Max * hi}); got > 1.04*measuredNoise(data, r) {
					t.Fatalf("%s: noise is %g, but %v gives %g", name, got, r, measuredNoise(data, r))
				}
			}
		}
	}
}

func TestAutoIsMoreCautiousThanMSE(t *testing.T) {
	s := statsOf(draw(skewed, 2_000_000)...)
	if auto, mse := Auto().Range("", s), MSE().Range("", s); auto.Max <= mse.Max || auto == s.Range() {
		t.Errorf("auto chose %v, mse %v, of %v", auto, mse, s.Range())
	}
}

func TestAutoLeavesRoomAfterFewElements(t *testing.T) {
	for count, room := range map[int]float64{10: 2, 1000: 4.0 / 3, 9999: 1} {
		s := statsOf(draw(normal, count)...)
		got, seen := Auto().Range("", s), s.Range()
		if !near(float64(got.Min/seen.Min), room, 0.001) || !near(float64(got.Max/seen.Max), room, 0.001) {
			t.Errorf("auto chose %v for %d elements that span %v", got, count, seen)
		}
	}
}

func TestPercentileTakesEachSideAlone(t *testing.T) {
	data := draw(skewed, 200_000)
	r := Percentile(99).Range("", statsOf(data...))
	slices.Sort(data)
	negatives, _ := slices.BinarySearch(data, 0)
	lo, hi := data[negatives/100], data[len(data)-(len(data)-negatives)/100]
	if !near(float64(r.Min), float64(lo), 0.01) || !near(float64(r.Max), float64(hi), 0.01) {
		t.Errorf("got %v, want %v", r, Range{lo, hi})
	}
}

func TestEntropyDropsOutliersAndKeepsTheBulk(t *testing.T) {
	r := Entropy().Range("", statsOf(append(draw(normal, 500_000), 40, -30)...))
	if r.Min < -6 || r.Min > -3 || r.Max < 3 || r.Max > 6 {
		t.Errorf("got %v for a unit normal with two outliers", r)
	}
	if r := Entropy().Range("", statsOf(draw(distributions["uniform"], 100_000)...)); r.Max < 3.95 {
		t.Errorf("got %v for values from 3 to 4", r)
	}
}

// checkObservers checks that every built-in range is finite, holds zero, and is no wider than the data, or for Auto
// than twice that.
func checkObservers(t *testing.T, s *Stats) {
	t.Helper()
	for _, o := range observers {
		r, full := o.Range("", s), s.Range().withZero()
		if o.Name == "auto" {
			full = Range{max(2*full.Min, -math.MaxFloat32), min(2*full.Max, math.MaxFloat32)}
		}
		if ok := full.Min <= r.Min && r.Min <= 0 && 0 <= r.Max && r.Max <= full.Max && s.Noise(r) >= 0; !ok {
			t.Errorf("%s chose %v within %v, with noise %g", o.Name, r, full, s.Noise(r))
		}
	}
}

func TestObserversOnDegenerateData(t *testing.T) {
	for _, data := range [][]float32{
		{}, {0}, {nan}, {1e-44}, {2e-38}, {math.MaxFloat32, -math.MaxFloat32}, draw(anyBits, 50_000),
	} {
		checkObservers(t, statsOf(data...))
	}
	for _, o := range observers {
		if r := o.Range("", statsOf(slices.Repeat([]float32{-2.7}, 20_000)...)); r != (Range{-2.7, 0}) {
			t.Errorf("%s chose %v for a constant", o.Name, r)
		}
	}
}

func BenchmarkRange(b *testing.B) {
	s := statsOf(draw(skewed, 2_000_000)...)
	for _, o := range observers {
		b.Run(o.Name, func(b *testing.B) {
			for b.Loop() {
				o.Range("", s)
			}
		})
	}
}
