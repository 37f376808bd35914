package blocks

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/qcompile/qcompile/kernels/isa"
	"github.com/qcompile/qcompile/kernels/pages"
)

// routines are the kernels of one tier.
type routines struct {
	tier     isa.Tier
	quantize func(quantizeArgs)
	tiles    [formats]tiles
}

// tiles are the kernels of one format, for one row and for [TileRows].
type tiles struct{ single, tall func(tileArgs) }

var goRoutines = func() *routines {
	r := &routines{tier: isa.Go, quantize: quantizeGo}
	for f := range formats {
		r.tiles[f] = tiles{tileGo(f, 1), tileGo(f, TileRows)}
	}
	return r
}()

// best has the routines of the chosen tier.
var best = goRoutines

func init() {
	isa.Join(func(t isa.Tier) bool {
		best = goRoutines
		for _, r := range assemblyRoutines {
			if r.tier == t {
				best = r
				return slices.Equal(r.trial(), goRoutines.trial())
			}
		}
		return true
	})
}

// trial runs every routine on extreme codes. All scales are powers of two, so the results are exact.
func (r *routines) trial() (results []float32) {
	const rows, inputs = TileRows + 1, 2 * Size
	rng := rand.New(rand.NewPCG(1, 1))
	extreme := func(limit int) int { return min(max(rng.IntN(4*limit)-2*limit, -limit), limit-1) }
	values, x := make([]float32, rows*inputs), make([]Block, rows*inputs/Size)
	for i := range values {
		values[i] = float32(extreme(math.MaxInt8))
	}
	r.quantizeRow(x, values)
	for f := range formats {
		m := Matrix{
			Inputs: inputs, Outputs: PanelColumns, Bits: f.bits(), Codes: make([]byte, inputs*PanelColumns),
			Span: inputs, Scales: slices.Repeat([]float32{1, -2}, PanelColumns/2),
		}
		for i := range m.Codes {
			m.Codes[i] = byte(extreme(1 << 7))
		}
		if f&fullHead != 0 {
			m.ZeroPoints = m.Codes[:PanelColumns]
		}
		p := Product{Weights: Pack(m, new(pages.Slab)), X: x, Bias: values, Dst: make([]float32, rows*PanelColumns)}
		p.run(r, Range{End: rows}, Range{End: 1}, nil)
		results = append(results, p.Dst...)
	}
	return results
}
