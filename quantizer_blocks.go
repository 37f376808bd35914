package qcompile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/qcompile/qcompile/internal/decoding"
	"github.com/qcompile/qcompile/metric"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/plan"
)

const (
	// blocksOpset is the first that has scales by block.
	blocksOpset = 21
	// fittedTokens is how much text a decoder's weights are fitted to.
	fittedTokens = 6144
)

// withDefaults returns o with the target, the budget and the metrics that suit the model. decoder is nil for another
// kind of model.
func (o QuantizeOptions) withDefaults(decoder *decoding.Ports) (QuantizeOptions, error) {
	target, err := o.target(decoder != nil)
	o.Target = &target
	switch {
	case o.Labels != nil || o.MinSQNR != 0:
	case target.BlockBits != 4:
		o.MinSQNR = DefaultMinSQNR
	case decoder != nil:
		o.MinSQNR = DefaultMinSQNR4BitsDecoder
	default:
		o.MinSQNR = DefaultMinSQNR4Bits
	}
	if decoder != nil {
		// A cache matters only through the logits of later tokens, and each prompt has those.
		metrics := map[string]metric.Metric{decoding.Logits: metric.KL()}
		for _, c := range decoder.Caches {
			metrics[c.Present] = metric.None()
		}
		maps.Copy(metrics, o.Metrics)
		o.Metrics = metrics
	}
	return o, err
}

// target returns the given one, with the blocks that the options ask for. A decoder has blocks by default: its
// activations have a few huge elements, which would leave no precision for the rest of a row.
func (o QuantizeOptions) target(decoder bool) (plan.Target, error) {
	t := *cmp.Or(o.Target, new(plan.CPU()))
	oldOpset := o.Opset != 0 && o.Opset < blocksOpset
	byChannel := o.Table != nil || o.Plan.Has(plan.Static) || o.Plan.Has(plan.Dynamic)
	switch {
	case o.WeightBits == 4 || o.Plan.Has(plan.Blocks4):
		t.BlockBits = 4
	case o.Plan.Has(plan.Blocks8) || decoder && !t.InputsOnly && !oldOpset && !byChannel:
		t.BlockBits = cmp.Or(t.BlockBits, 8)
	}
	switch bits := []int{0, 4, 8}; {
	case !slices.Contains(bits, o.WeightBits) || !slices.Contains(bits, t.BlockBits):
		return t, fmt.Errorf("weights can have 4 or 8 bits, not %d", cmp.Or(o.WeightBits, t.BlockBits))
	case t.BlockBits != 0 && t.InputsOnly:
		return t, fmt.Errorf("target %q takes only 8-bit weights with a scale for each channel", t.Name)
	case t.BlockBits != 0 && oldOpset:
		return t, fmt.Errorf("weights in blocks need opset %d or later, not %d", blocksOpset, o.Opset)
	}
	return t, nil
}

// decoderPorts returns nil unless the model is a decoder.
func decoderPorts(model *models.Model) *decoding.Ports {
	ports, _ := decoding.Find(model.Graph.Inputs(), model.Graph.Outputs())
	return ports
}
