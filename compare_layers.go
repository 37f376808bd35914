package qcompile

import (
	"context"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/internal/diagnose"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/lower"
	"github.com/qcompile/qcompile/plan"
)

// A Layer is a node of the reference model that has weights, and what the other model made of it. Its result is taken
// after the ReLU or Clip that follows it, if any, and after rounding to 8 bits. What could not be measured is nil.
type Layer struct {
	Node string `json:"node"`
	Op   string `json:"op"`
	// Precision is nil if no layer of the other model has this one's name or that of its result.
	Precision *plan.Precision `json:"precision"`
	// Accumulated is the SQNR, in dB, of the layer's result in the other model: its own error and all before it.
	Accumulated *float64 `json:"accumulated_db"`
	// Alone is the SQNR of that result when the layer is given the reference model's input.
	Alone *float64 `json:"alone_db"`
	// ClippedPercent is the share of a static layer's input elements that lay outside its range.
	ClippedPercent *float64 `json:"clipped_percent,omitempty"`
	// MS is the layer's time in one run of the lowered graph, with all that was folded into it. It is 0 if the
	// layer was itself merged into another.
	MS     float64 `json:"ms"`
	Kernel string  `json:"kernel,omitempty"`

	// Input is the name of the layer's input in a calibration table, and Range is what a static layer's codes span.
	Input string       `json:"-"`
	Range *calib.Range `json:"-"`
	// Balanced is nil unless the layer's channels were rescaled. Then Range applies to these statistics of its input,
	// and not to a table's.
	Balanced *calib.Stats `json:"-"`
}

// maxLayerSamples bounds the samples that layers are measured on.
const maxLayerSamples = 16

// A selection keeps evenly spaced samples from a stream of unknown length.
type selection struct {
	kept         []diagnose.Inputs
	seen, halved int
}

func (s *selection) add(inputs diagnose.Inputs) {
	s.seen++
	if (s.seen-1)%(1<<s.halved) != 0 {
		return
	}
	if len(s.kept) == maxLayerSamples {
		for i := range maxLayerSamples / 2 {
			s.kept[i] = s.kept[2*i]
		}
		s.kept, s.halved = s.kept[:maxLayerSamples/2], s.halved+1
	}
	kept := diagnose.Inputs{}
	for name, t := range inputs {
		kept[name] = t.Clone() // a caller's iterator may fill the same tensors again
	}
	s.kept = append(s.kept, kept)
}

// addLayers completes c with the view by layer.
func (c *Comparison) addLayers(ctx context.Context, reference, other *models.Model, s selection, o Options) error {
	o.Watch = passes.Watch{}
	float, err := o.canonicalize(ctx, reference.Graph)
	if err != nil {
		return err
	}
	quantized, err := o.canonicalize(ctx, other.Graph)
	if err != nil {
		return err
	}
	config := diagnose.Config{Lower: pipeline(o.Lower, lower.Pipeline), Runtime: o.runtime()}
	if config.Padding, err = o.ignorablePadding(ctx, float); err != nil {
		return err
	}
	layers, total, err := diagnose.Layers(ctx, float, quantized, s.kept, config)
	if err != nil {
		return err
	}
	decibels := func(e measure.Error) *float64 {
		if e.Count() == 0 {
			return nil
		}
		return new(e.SQNR())
	}
	c.LayerSamples, c.MS = len(s.kept), milliseconds(total)
	var clipped, inputs int
	for _, l := range layers {
		layer := Layer{
			Node: l.Node.Name(), Op: l.Node.Op().Name, Accumulated: decibels(l.Accumulated), Alone: decibels(l.Alone),
			MS: milliseconds(l.Time), Kernel: l.Kernel, Input: l.Input, Range: l.Range, Balanced: l.Balanced,
		}
		if l.Matched {
			layer.Precision = new(l.Precision)
		}
		if l.Elements > 0 {
			layer.ClippedPercent = new(100 * float64(l.Clipped) / float64(l.Elements))
			clipped, inputs = clipped+l.Clipped, inputs+l.Elements
		}
		c.Layers = append(c.Layers, layer)
	}
	if inputs > 0 {
		c.ClippedPercent = new(100 * float64(clipped) / float64(inputs))
	}
	return nil
}
