package quantize

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/rounding"
	"github.com/qcompile/qcompile/tensor"
)

// A matrix is a constant that layers use as weights. Those that use it alike share it, so it is stored once.
type matrix struct {
	source        *graph.Value
	layout        graph.Weight // as its first user has it
	rows, columns int
	users         []user
}

type user struct {
	site   *site
	weight graph.Weight
}

type matrixKey struct {
	source *graph.Value
	layout string
}

// rounded is a matrix of codes, laid out as its source is.
type rounded struct {
	weights, scales *tensor.Tensor
	shift           []float32 // to add to the bias; may be nil
	mean            []float32 // of the inputs of a layer in blocks, if that has most of their power
	noise           float64
}

type roundingKey struct {
	matrix    *matrix
	group     int
	blockBits int // 0 for a scale by channel
}

func useMatrix(shared map[matrixKey]*matrix, s *site, w graph.Weight) *matrix {
	key := matrixKey{s.node.Input(w.Input), fmt.Sprint(w.Order, w.Lead, w.Groups, w.Unpaired, w.Operand < 0)}
	m := shared[key]
	if m == nil {
		m = &matrix{source: key.source, layout: w}
		m.rows, m.columns = m.ordered()[:w.Lead].Len(), m.ordered()[w.Lead:].Len()
		shared[key] = m
	}
	m.users = append(m.users, user{s, w})
	return m
}

// ordered returns the source's shape with its axes in the matrix's order.
func (m *matrix) ordered() tensor.Shape {
	shape := make(tensor.Shape, len(m.layout.Order))
	for i, axis := range m.layout.Order {
		shape[i] = m.source.Const().Shape()[axis]
	}
	return shape
}

// round returns m in int8, with safe groups of the given size.
func (b *Builder) round(ctx context.Context, m *matrix, group int) (*rounded, error) {
	if m.layout.Unpaired {
		group = 0
	}
	if r := b.rounded[roundingKey{matrix: m, group: group}]; r != nil {
		return r, nil
	}
	weights := m.source.Const()
	if !slices.IsSorted(m.layout.Order) {
		weights = weights.Transpose(m.layout.Order...)
	}
	solution := rounding.Round(ctx, b.pool, rounding.Problem{
		Weights: tensor.Data[float32](weights), Rows: m.rows, Columns: m.columns,
		Group: group, MinScales: b.minScales(m), Moments: b.profile.moments[m],
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	back := make([]int, len(m.layout.Order))
	for i, axis := range m.layout.Order {
		back[axis] = i
	}
	r := &rounded{
		weights: tensor.Of(solution.Weights, m.ordered()...).Transpose(back...),
		scales:  tensor.Of(solution.Scales),
		noise:   solution.Noise,
	}
	if len(m.users) == 1 { // the mean over several users is right for none of them
		r.shift = solution.Shift
	}
	b.rounded[roundingKey{matrix: m, group: group}] = r
	return r, nil
}

// maxColumns is the longest row whose sum of products leaves half of int32 for the bias.
const maxColumns = 1 << 30 / (255 * 128)

// minScales returns, for each row, the least scale at which every user's bias fits int32 beside any sum of products.
// Half of the room is kept for correcting the bias.
func (b *Builder) minScales(m *matrix) []float32 {
	scales := slices.Repeat([]float32{minScale}, m.rows)
	for _, u := range m.users {
		bias := biasOf(u.site.node, u.weight)
		if bias == nil || b.target.FloatBias {
			continue
		}
		// A range that reaches the layer through other nodes may be wider than its own, which only helps.
		if p, err := b.ownParams(u.site, u.weight.Operand); err == nil {
			for i, v := range tensor.Data[float32](bias.Const()) {
				least := math.Abs(float64(v)) / float64(p.Scale) / (1 << 29)
				scales[i%m.rows] = max(scales[i%m.rows], float32(min(least, maxScale)))
			}
		}
	}
	return scales
}
