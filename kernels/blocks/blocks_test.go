package blocks

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/qcompile/qcompile/kernels/guard"
	"github.com/qcompile/qcompile/kernels/isa"
	"github.com/qcompile/qcompile/kernels/pages"
)

func eachTier(t *testing.T, test func(*testing.T, *routines)) {
	for _, r := range append([]*routines{goRoutines}, assemblyRoutines...) {
		if slices.Contains(isa.Supported(), r.tier) {
			t.Run(r.tier.String(), func(t *testing.T) { test(t, r) })
		}
	}
}

func fill[T any](n int, next func() T) []T {
	all := make([]T, n)
	for i := range all {
		all[i] = next()
	}
	return all
}

func normal(rng *rand.Rand, n int) []float32 {
	return fill(n, func() float32 { return float32(rng.NormFloat64()) })
}

// fenced puts data against a guard page, at its end or at its start.
func fenced[T any](t *testing.T, data []T, atEnd bool) []T {
	if atEnd {
		return guard.After(t, data)
	}
	return guard.Before(t, data)
}

func randomMatrix(rng *rand.Rand, f format, inputs, outputs, span int) Matrix {
	codes := func(n int) []byte { return fill((n*f.bits()+7)/8, func() byte { return byte(rng.Uint32()) }) }
	heads := (inputs + span - 1) / span * outputs
	m := Matrix{Inputs: inputs, Outputs: outputs, Bits: f.bits(), Codes: codes(inputs * outputs), Span: span}
	m.Scales = fill(heads, func() float32 { return float32(rng.IntN(2000)-1000) / (1 << 14) })
	if f&fullHead != 0 {
		m.Scales, m.ZeroPoints = normal(rng, heads), codes(heads)
		m.Unsigned = rng.IntN(2) == 0
		if m.Unsigned && rng.IntN(2) == 0 {
			m.ZeroPoints = nil
		}
	}
	return m
}

// element returns one of m's codes or zero points.
func element(m Matrix, codes []byte, i int) float64 {
	top := codes[i*m.Bits/8] >> (i * m.Bits % 8) << (8 - m.Bits)
	if m.Unsigned {
		return float64(top >> (8 - m.Bits))
	}
	return float64(int8(top) >> (8 - m.Bits))
}

// checkProduct holds a tier to the definition, which knows nothing of the packed layout.
func checkProduct(t *testing.T, r *routines, m Matrix, values []float32, atEnd bool) {
	t.Helper()
	w, rows := Pack(m, new(pages.Slab)), len(values)/m.Inputs
	w.data = fenced(t, w.data, atEnd)
	p := Product{
		Weights: w, X: fenced(t, make([]Block, rows*w.blocks), atEnd),
		Bias: fenced(t, normal(rand.New(rand.NewPCG(2, 2)), w.Panels()*PanelColumns), atEnd),
		Dst:  fenced(t, slices.Repeat([]float32{float32(math.NaN())}, rows*m.Outputs), atEnd),
	}
	for row := range rows {
		r.quantizeRow(p.X[row*w.blocks:], values[row*m.Inputs:][:m.Inputs])
	}
	p.run(r, Range{End: rows}, Range{End: w.Panels()}, new(Edge))
	for i, got := range p.Dst {
		row, output := i/m.Outputs, i%m.Outputs
		want, magnitude := float64(p.Bias[output]), 1.0
		for k := range m.Inputs {
			x, head, code := p.X[row*w.blocks+k/Size], k/m.Span*m.Outputs+output, element(m, m.Codes, k*m.Outputs+output)
			if m.ZeroPoints != nil {
				code -= element(m, m.ZeroPoints, head)
			}
			term := float64(x.codes[k%Size]) * float64(x.scale) * code * float64(m.Scales[head])
			want, magnitude = want+term, magnitude+math.Abs(term)
		}
		if !(math.Abs(float64(got)-want) <= 1e-6*magnitude) {
			t.Fatalf("format %d, %d×%d×%d: element %d is %g, want %g",
				w.format, rows, m.Inputs, m.Outputs, i, got, want)
		}
	}
	whole := slices.Clone(p.Dst)
	for row := range rows {
		p.run(r, Range{row, row + 1}, Range{End: w.Panels()}, new(Edge))
	}
	if !slices.Equal(p.Dst, whole) {
		t.Errorf("format %d: a row alone gives other results than in a tile", w.format)
	}
}

func TestInt8AndInt4ProductsAtTileEdges(t *testing.T) {
	depths := []struct{ inputs, span int }{{1, 1}, {31, 32}, {32, 32}, {33, 32}, {100, 100}, {160, 64}}
	eachTier(t, func(t *testing.T, r *routines) {
		rng := rand.New(rand.NewPCG(1, 1))
		for f := range formats {
			for _, c := range depths {
				for _, outputs := range []int{1, 15, 16, 17, 48, bandPanels*PanelColumns + 3} {
					for _, rows := range []int{1, 3, 4, 5, 8} {
						m := randomMatrix(rng, f, c.inputs, outputs, c.span)
						checkProduct(t, r, m, normal(rng, rows*c.inputs), rng.IntN(2) == 0)
					}
				}
			}
		}
	})
}

func TestInt8AndInt4ExtremesDoNotSaturate(t *testing.T) {
	eachTier(t, func(t *testing.T, r *routines) {
		for f := range formats {
			least := map[int]byte{4: 0x88, 8: 0x80}[f.bits()]
			for _, code := range []byte{least, ^least} {
				m := randomMatrix(rand.New(rand.NewPCG(1, 1)), f, Size, PanelColumns, Size)
				m.Codes, m.Unsigned = slices.Repeat([]byte{code}, len(m.Codes)), false
				if f&fullHead != 0 {
					m.ZeroPoints = slices.Repeat([]byte{^code}, PanelColumns)
				}
				for _, x := range []float32{1, -1} {
					checkProduct(t, r, m, slices.Repeat([]float32{x}, (TileRows+1)*Size), true)
				}
			}
		}
	})
}

func TestQuantizeMatchesTheReference(t *testing.T) {
	eachTier(t, func(t *testing.T, r *routines) {
		rng := rand.New(rand.NewPCG(1, 1))
		for i, factor := range []float32{1, 1e30, 1e-35, 1e-42, 0, 3} {
			row := normal(rng, 3*Size+i)
			for k := range row {
				row[k] *= factor
			}
			row[0], row[1], row[2], row[Size] = 127, 2.5, -3.5, -math.MaxFloat32 // ties, and the largest
			got, want := fenced(t, make([]Block, Count(len(row))), i%2 == 0), make([]Block, Count(len(row)))
			r.quantizeRow(got, fenced(t, row, i%2 == 0))
			goRoutines.quantizeRow(want, row)
			if !slices.Equal(got, want) {
				t.Errorf("times %g: got %v, want %v", factor, got, want)
			}
		}
	})
}

func TestAHugeActivationHarmsOnlyItsBlock(t *testing.T) {
	row := normal(rand.New(rand.NewPCG(1, 1)), 2*Size)
	row[0] = 1e6
	x := make([]Block, 2)
	Quantize(x, row)
	for i, want := range row[Size:] {
		if got := float32(x[1].codes[i]) * x[1].scale; math.Abs(float64(got-want)) > 0.02 {
			t.Errorf("%g became %g", want, got)
		}
	}
}

func TestWhatIsNotFiniteStaysSo(t *testing.T) {
	eachTier(t, func(t *testing.T, r *routines) {
		rng := rand.New(rand.NewPCG(1, 1))
		w := Pack(randomMatrix(rng, narrow, Size, PanelColumns, Size), new(pages.Slab))
		for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
			for at := range Size {
				row := normal(rng, Size)
				row[at] = float32(bad)
				p := Product{w, make([]Block, 1), make([]float32, PanelColumns), make([]float32, PanelColumns)}
				r.quantizeRow(p.X, row)
				p.run(r, Range{End: 1}, Range{End: 1}, nil)
				if slices.ContainsFunc(p.Dst, func(v float32) bool { return v*0 == 0 }) {
					t.Fatalf("%g at %d gave %v", bad, at, p.Dst)
				}
			}
		}
	})
}

func TestTrialPasses(t *testing.T) {
	eachTier(t, func(t *testing.T, r *routines) {
		if !slices.Equal(r.trial(), goRoutines.trial()) {
			t.Error("the trial would rule this tier out")
		}
	})
}

func BenchmarkProduct(b *testing.B) {
	const inputs = 576
	for _, f := range []format{narrow, 0} {
		for _, c := range []struct{ rows, outputs int }{{1, 1 << 17}, {64, 1536}} {
			b.Run(fmt.Sprintf("bits=%d/rows=%d", f.bits(), c.rows), func(b *testing.B) {
				rng := rand.New(rand.NewPCG(1, 1))
				w := Pack(randomMatrix(rng, f, inputs, c.outputs, Size), new(pages.Slab))
				x, dst := make([]Block, c.rows*w.blocks), make([]float32, c.rows*c.outputs)
				p := Product{w, x, normal(rng, c.outputs), dst}
				Quantize(p.X, normal(rng, c.rows*inputs))
				b.SetBytes(int64(len(w.data)))
				for b.Loop() {
					p.Run(Range{End: c.rows}, Range{End: w.Panels()}, nil)
				}
				b.ReportMetric(float64(b.N*c.rows*inputs*c.outputs)/float64(b.Elapsed()), "GMAC/s")
			})
		}
	}
}
