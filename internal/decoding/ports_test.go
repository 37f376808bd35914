package decoding

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

var (
	rows  = graph.Type{DType: tensor.Int32, Dims: make([]graph.Dim, 2)}
	cache = graph.Type{DType: tensor.Float32, Dims: []graph.Dim{{}, graph.Fixed(2), {}, graph.Fixed(8)}}
)

func portsOf(inputs, outputs string) (*Ports, error) {
	g := graph.New(nil)
	for name := range strings.FieldsSeq(inputs) {
		if strings.HasPrefix(name, "past") {
			g.AddInput(name, cache)
		} else {
			g.AddInput(name, rows)
		}
	}
	for name := range strings.FieldsSeq(outputs) {
		g.AddOutput(graph.Output{Name: name, Value: g.Inputs()[0]})
	}
	return Find(g.Inputs(), g.Outputs())
}

func TestInputsFollowThePast(t *testing.T) {
	p, err := portsOf("input_ids attention_mask position_ids past_key_values.0.key", "logits present.0.key")
	if err != nil {
		t.Fatal(err)
	}
	if got := p.Inputs([]int{7}, nil)["past_key_values.0.key"].String(); got != "float32[1,2,0,8]" {
		t.Errorf("the first past is %s", got)
	}
	past, err := p.Carry(nil, map[string]*tensor.Tensor{"present.0.key": tensor.New(tensor.Float32, 1, 2, 3, 8)})
	if err != nil {
		t.Fatal(err)
	}
	inputs := p.Inputs([]int{7, 9}, past)
	for name, want := range map[string][]int{IDs: {7, 9}, Mask: {1, 1, 1, 1, 1}, Positions: {3, 4}} {
		if got := inputs[name]; !rows.Admits(got) || !slices.Equal(got.Ints(), want) {
			t.Errorf("%s is %v %v, want %v", name, got, got.Ints(), want)
		}
	}
}

func TestOtherModelsAreRefused(t *testing.T) {
	for _, c := range []struct{ inputs, outputs, want string }{
		{"image", "logits", `no input "input_ids"`},
		{"input_ids attention_mask", "logits", "text-generation-with-past"},
		{"input_ids past.0", "hidden present.0", `no output "logits"`},
		{"input_ids past.0", "logits", `no output "present.0"`},
		{"input_ids past.0 encoder_states", "logits present.0", `"encoder_states" can't be made from text`},
	} {
		if _, err := portsOf(c.inputs, c.outputs); !errors.Is(err, ErrNotDecoder) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.inputs, err, c.want)
		}
	}
}
