package quantize

import (
	"errors"

	"github.com/qcompile/qcompile/graph"
)

// IsWaveform reports whether v is raw sound: an input of [batch, samples], with the name that transformers gives it.
func IsWaveform(v *graph.Value) bool { return v.Name() == "input_values" && v.Type().Rank() == 2 }

// refuseSound returns an error if n is a layer that reads raw sound.
func refuseSound(n *graph.Node, rule graph.Quantization) error {
	if rule.Role != graph.Layer {
		return nil
	}
	v := n.Input(0)
	for v.Producer() != nil && v.Producer().Op().View {
		v = v.Producer().Input(0)
	}
	if IsWaveform(v) {
		return errors.New("it reads sound, whose quiet parts need more than 8 bits")
	}
	return nil
}
