package qcompile

import (
	"slices"

	"github.com/qcompile/qcompile/internal/quantize"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/canonical"
)

// forWaveform returns o with the target and the pipeline that suit a model of raw sound, if it is one.
//
// Sound is loud and quiet by turns, and such a model normalizes each frame after its convolutions. So one range for a
// whole clip leaves the quiet frames as noise. The convolutions become dense layers, all of which take blocks, with a
// range for each block of each frame. Balancing is for a range that all channels share, and here adds noise.
func (o QuantizeOptions) forWaveform(model *models.Model) QuantizeOptions {
	if !slices.ContainsFunc(model.Graph.Inputs(), quantize.IsWaveform) {
		return o
	}
	target, err := o.target(true)
	if err != nil || target.BlockBits == 0 {
		return o
	}
	o.Target = &target
	o.Balance = pipeline(o.Balance, func() passes.Pipeline { return passes.Pipeline{} })
	o.Canonical = append(slices.Clip(pipeline(o.Canonical, canonical.Pipeline)), canonical.UnfoldConvolutions)
	return o
}
