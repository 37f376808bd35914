package qcompile

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/passes/canonical"
)

// waveformInput is what transformers calls the input of a model that takes raw sound, as [batch, samples].
const waveformInput = "input_values"

// forWaveform returns o with the target and the pipeline that suit a model of raw sound, if it is one.
//
// Sound is loud and quiet by turns, and such a model normalizes each frame after its convolutions. So one range for a
// whole clip leaves the quiet frames as noise. The convolutions become dense layers, all of which take blocks, with a
// range for each block of each frame. Those that can't stay in float, such as the first, which reads the sound itself.
func (o QuantizeOptions) forWaveform(model *models.Model) QuantizeOptions {
	isWaveform := func(v *graph.Value) bool { return v.Name() == waveformInput && v.Type().Rank() == 2 }
	if !slices.ContainsFunc(model.Graph.Inputs(), isWaveform) {
		return o
	}
	target, err := o.target(true)
	if err != nil || target.BlockBits == 0 || target.Layers != nil {
		return o
	}
	target.Layers = []string{"Gemm", "MatMul"}
	o.Target = &target
	o.Canonical = append(slices.Clip(pipeline(o.Canonical, canonical.Pipeline)), canonical.UnfoldConvolutions)
	return o
}
