package qcompile

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/evaluate"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

// State maps each output of a streaming model to the input that takes it in the next frame.
type State map[string]string

// A Stream runs a model on consecutive frames, and carries its state from one to the next. It is for one goroutine;
// many streams can share a session.
type Stream struct {
	session         *runtime.Session
	state           State
	carried         map[string]*graph.Value // the inputs that take state
	inputs, outputs map[string]*tensor.Tensor
	started         bool
}

// NewStream returns a stream that stands before its first frame.
func NewStream(session *runtime.Session, state State) (*Stream, error) {
	s := &Stream{
		session: session, state: maps.Clone(state), carried: map[string]*graph.Value{},
		inputs: map[string]*tensor.Tensor{}, outputs: map[string]*tensor.Tensor{},
	}
	inputs, outputs := session.Inputs(), session.Outputs()
	for _, output := range slices.Sorted(maps.Keys(state)) {
		input := state[output]
		i := slices.IndexFunc(inputs, func(v *graph.Value) bool { return v.Name() == input })
		switch {
		case !slices.ContainsFunc(outputs, func(o graph.Output) bool { return o.Name == output }):
			return nil, fmt.Errorf("state %q=%q: the model has no output %q", output, input, output)
		case i < 0:
			return nil, fmt.Errorf("state %q=%q: the model has no input %q", output, input, input)
		case s.carried[input] != nil:
			return nil, fmt.Errorf("state %q=%q: another output feeds that input too", output, input)
		}
		s.carried[input] = inputs[i]
	}
	return s, nil
}

// Run runs the next frame. The results are valid until the next call.
//
// The first frame may give the initial state, and state in later frames is ignored. What it doesn't give is zeros. Of
// those, an axis whose size neither the model nor the frame fixes starts empty if the model appends to it, as to a cache.
func (s *Stream) Run(ctx context.Context, frame map[string]*tensor.Tensor) (map[string]*tensor.Tensor, error) {
	if err := s.complete(ctx, frame); err != nil {
		return nil, err
	}
	return s.advance(ctx)
}

func (s *Stream) advance(ctx context.Context) (map[string]*tensor.Tensor, error) {
	if err := s.session.RunInto(ctx, s.inputs, s.outputs); err != nil {
		return nil, err
	}
	s.started = true
	return s.outputs, nil
}

// Reset makes the next frame a first one.
func (s *Stream) Reset() { s.started = false }

// complete gathers all the inputs for a frame.
func (s *Stream) complete(ctx context.Context, frame map[string]*tensor.Tensor) error {
	clear(s.inputs)
	maps.Copy(s.inputs, frame)
	if !s.started {
		return s.addInitialState(ctx, frame)
	}
	for output, input := range s.state {
		s.inputs[input] = s.outputs[output]
	}
	return nil
}

// fit returns the samples, adapted to the model's inputs. With state, they are frames, and each gets the state that the
// model reached on those before it.
func fit(
	ctx context.Context, model *models.Model, samples calib.Samples, state State, o Options,
) (calib.Samples, error) {
	samples = calib.Fit(samples, model.Graph.Inputs(), calib.Options{Optional: slices.Collect(maps.Values(state))})
	if len(state) == 0 {
		return samples, nil
	}
	o.Watch, o.Trace = passes.Watch{}, nil
	session, err := Compile(ctx, model, o)
	if err != nil {
		return nil, err
	}
	stream, err := NewStream(session, state)
	return func(yield func(calib.Sample, error) bool) {
		stream.Reset()
		index := 0
		for frame, err := range samples {
			if err == nil {
				frame.Inputs, err = stream.record(evaluate.Seeded(ctx, index), frame)
			}
			index++
			if !yield(frame, err) || err != nil {
				return
			}
		}
	}, err
}

// record runs a frame, and returns the inputs that it ran on.
func (s *Stream) record(ctx context.Context, frame calib.Sample) (map[string]*tensor.Tensor, error) {
	if frame.Start {
		s.Reset()
	}
	if err := s.complete(ctx, frame.Inputs); err != nil {
		return nil, fmt.Errorf("%s: %w", frame.Name, err)
	}
	inputs := maps.Clone(s.inputs)
	for name := range s.carried {
		inputs[name] = inputs[name].Clone()
	}
	if _, err := s.advance(ctx); err != nil {
		return nil, fmt.Errorf("%s: %w", frame.Name, err)
	}
	return inputs, nil
}
