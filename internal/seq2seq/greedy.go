package seq2seq

import (
	"context"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/internal/decoding"
	"github.com/qcompile/qcompile/internal/textmodel"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
	"github.com/qcompile/qcompile/tokenizer"
)

// MaxTokens is the most tokens that are decoded from one sample. Later ones would show little more, and a text that
// repeats itself would outweigh all the others.
const MaxTokens = 64

// Settings are what a model's folder says about decoding.
type Settings struct {
	task      *decoding.Task
	stops     []int
	tokenizer *tokenizer.Tokenizer
}

// ReadSettings reads a folder's tokenizer and configuration.
func ReadSettings(folder string) (*Settings, error) {
	task, err := decoding.ReadTask(folder)
	if err != nil {
		return nil, err
	}
	config, err := textmodel.ReadConfig(folder)
	if err != nil {
		return nil, err
	}
	generation, err := config.Generation()
	if err != nil {
		return nil, err
	}
	return &Settings{task, generation.StopTokens, config.Tokenizer}, nil
}

// A Greedy takes the likeliest token each time. It runs the parts as they are, and so as any other runtime would.
type Greedy struct {
	*Settings
	encoder      *runtime.Session
	encoderPorts *decoding.Encoder
	first, step  decoder
}

type decoder struct {
	session *runtime.Session
	*decoding.Ports
}

// NewGreedy compiles the parts.
func NewGreedy(
	s *Settings, parts *decoding.Parts, compile func(*models.Model) (*runtime.Session, error),
) (g *Greedy, err error) {
	g = &Greedy{Settings: s}
	if g.encoder, err = compile(parts.Encoder); err != nil {
		return nil, err
	}
	if g.encoderPorts, err = decoding.FindEncoder(g.encoder.Inputs(), g.encoder.Outputs()); err != nil {
		return nil, err
	}
	open := func(model *models.Model) (d decoder, err error) {
		if d.session, err = compile(model); err == nil {
			d.Ports, err = decoding.FindPart(d.session.Inputs(), d.session.Outputs())
		}
		return d, err
	}
	if g.first, err = open(parts.First); err != nil {
		return nil, err
	}
	g.step, err = open(parts.Step)
	return g, err
}

// A Text is what a model made of one source.
type Text struct {
	// Sample has the inputs of the [Chain] that predict each of the text's tokens, and the end after them.
	calib.Sample
	Text string

	source   *tensor.Tensor
	language string
}

// Decode returns the text of a sample that has one row of the encoder's inputs. Whisper detects its language.
func (g *Greedy) Decode(ctx context.Context, sample calib.Sample) (*Text, error) {
	if err := sample.CheckFinite(); err != nil {
		return nil, err
	}
	source := sample.Inputs[g.encoderPorts.Source].Clone()
	if mask := sample.Inputs[decoding.Mask]; mask != nil && g.encoderPorts.Source == decoding.IDs {
		source = unpadded(source, mask)
	}
	return g.Redo(ctx, &Text{Sample: calib.Sample{Name: sample.Name}, source: source})
}

func unpadded(ids, mask *tensor.Tensor) *tensor.Tensor {
	var kept []int64
	marks := tensor.Data[float32](mask.Cast(tensor.Float32))
	for i, id := range tensor.Data[int64](ids.Cast(tensor.Int64)) {
		if i >= len(marks) || marks[i] != 0 {
			kept = append(kept, id)
		}
	}
	return tensor.Of(kept, 1, len(kept))
}

// Redo decodes the source of another model's text, in the same language.
func (g *Greedy) Redo(ctx context.Context, other *Text) (*Text, error) {
	t := *other
	if err := g.decode(ctx, &t); err != nil {
		return nil, fmt.Errorf("%s: %w", t.Name, err)
	}
	return &t, nil
}

func (g *Greedy) decode(ctx context.Context, t *Text) error {
	t.Inputs = g.encoderPorts.Inputs(t.source)
	encoded, err := g.encoder.Run(ctx, t.Inputs)
	if err != nil {
		return err
	}
	start := decoding.Start(encoded[decoding.Encoded])
	s := &sequence{Greedy: g, past: start}
	if err := s.read(ctx, g.task.Start); err != nil {
		return err
	}
	if t.language == "" {
		t.language = g.task.Detect(s.logits)
	}
	prompt, err := g.task.Prompt(t.language)
	if err == nil {
		err = s.read(ctx, prompt[1:]...)
	}
	if err == nil {
		err = s.finish(ctx)
	}
	if err != nil {
		return err
	}
	for name, input := range g.first.Inputs(s.ids, start) {
		if name != decoding.EncoderStates {
			t.Inputs[decoderPrefix+name] = input
		}
	}
	t.Text, err = g.tokenizer.Decode(slices.DeleteFunc(s.ids[len(prompt):], g.task.IsTimestamp), tokenizer.DecodeOptions{})
	return err
}

// A sequence is the tokens that the decoders have read, and the logits for the next one.
type sequence struct {
	*Greedy
	ids    []int
	past   decoding.Past
	logits []float32
}

func (s *sequence) read(ctx context.Context, ids ...int) error {
	for _, id := range ids {
		d := s.step
		if len(s.ids) == 0 {
			d = s.first
		}
		outputs, err := d.session.Run(ctx, d.Inputs([]int{id}, s.past))
		if err == nil {
			s.past, err = s.step.Carry(s.past, outputs)
		}
		if err != nil {
			return err
		}
		s.ids = append(s.ids, id)
		s.logits = tensor.Data[float32](outputs[decoding.Logits].Cast(tensor.Float32))
		if len(s.logits) == 0 {
			return fmt.Errorf("output %q is empty", decoding.Logits)
		}
	}
	return nil
}

// finish reads the likeliest tokens, up to one that stops the text.
func (s *sequence) finish(ctx context.Context) error {
	for made := range MaxTokens {
		s.task.Suppress(s.logits, made)
		_, peak := vec.MinMax(s.logits)
		id := max(slices.Index(s.logits, peak), 0)
		if slices.Contains(s.stops, id) || len(s.ids) == s.task.Context {
			break
		}
		if err := s.read(ctx, id); err != nil {
			return err
		}
	}
	return nil
}
