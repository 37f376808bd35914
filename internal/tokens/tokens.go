// Package tokens tells the real positions of a padded batch from its padding, so that padding can be left out of
// statistics and of measurements.
package tokens

import (
	"context"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

// A Finder reads the padding of a model's samples off the mask that its attention gets, which is right whatever the
// input is called and whichever way round it marks padding. A nil Finder finds none.
type Finder struct{ session *runtime.Session }

// NewFinder returns the finder for a canonical graph, or nil if that has no attention whose mask varies.
func NewFinder(ctx context.Context, g *graph.Graph, options runtime.Options) (*Finder, error) {
	g = g.Clone()
	for n := range g.Nodes() {
		if mask := n.Input(dialect.AttentionMask); n.Is(dialect.Attention) && mask != nil && mask.Const() == nil {
			for i := range g.Outputs() {
				graph.Use{Graph: g, Index: i}.Set(mask)
			}
			g.Prune()
			session, err := runtime.NewSession(ctx, g, options)
			return &Finder{session}, err
		}
	}
	return nil, nil
}

// A Mask marks the real positions of one sample. A nil Mask has no padding.
type Mask struct {
	batch, length int
	real          []bool
}

// Find returns a sample's mask: a position is real if any query attends to it.
func (f *Finder) Find(ctx context.Context, inputs map[string]*tensor.Tensor) (*Mask, error) {
	if f == nil {
		return nil, nil
	}
	outputs, err := f.session.Run(ctx, inputs)
	if err != nil {
		return nil, err
	}
	t := outputs[f.session.Outputs()[0].Name]
	if t.Rank() != 4 || t.Len() == 0 {
		return nil, nil
	}
	m := &Mask{batch: t.Shape()[0], length: t.Shape()[3]}
	m.real = make([]bool, m.batch*m.length)
	for i, v := range tensor.Data[float32](t) {
		if v >= dialect.PaddingMask {
			m.real[i/(t.Len()/m.batch)*m.length+i%m.length] = true
		}
	}
	if !slices.Contains(m.real, false) {
		return nil, nil
	}
	return m, nil
}

// Real returns the rows of t at real positions, as [1, tokens, width], if t is [batch, length, width]. It returns any
// other t as it is.
func (m *Mask) Real(t *tensor.Tensor) *tensor.Tensor {
	if m == nil || t == nil || t.Rank() != 3 || t.Shape()[0] != m.batch || t.Shape()[1] != m.length {
		return t
	}
	count := 0
	for _, real := range m.real {
		if real {
			count++
		}
	}
	rows := tensor.New(t.DType(), 1, count, t.Shape()[2])
	dst, size := rows.Bytes(), len(t.Bytes())/len(m.real)
	for i, real := range m.real {
		if real {
			dst = dst[copy(dst, t.Bytes()[i*size:][:size]):]
		}
	}
	return rows
}
