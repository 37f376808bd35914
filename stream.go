package qcompile

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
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

// Run runs the next frame. The first frame may give the initial state; what it doesn't give is zeros. State in later
// frames is ignored. The results are valid until the next call.
func (s *Stream) Run(ctx context.Context, frame map[string]*tensor.Tensor) (map[string]*tensor.Tensor, error) {
	if err := s.session.RunInto(ctx, s.complete(frame), s.outputs); err != nil {
		return nil, err
	}
	s.started = true
	return s.outputs, nil
}

// Reset makes the next frame a first one.
func (s *Stream) Reset() { s.started = false }

// complete returns all the inputs for a frame.
func (s *Stream) complete(frame map[string]*tensor.Tensor) map[string]*tensor.Tensor {
	clear(s.inputs)
	maps.Copy(s.inputs, frame)
	for output, input := range s.state {
		if s.started {
			s.inputs[input] = s.outputs[output]
		} else if frame[input] == nil {
			s.inputs[input] = s.zeros(s.carried[input].Type(), frame)
		}
	}
	return s.inputs
}

// zeros returns an initial state. A size that isn't fixed is the one that its symbol has in the frame, or else 1.
func (s *Stream) zeros(t graph.Type, frame map[string]*tensor.Tensor) *tensor.Tensor {
	sizes := map[graph.Dim]int{}
	for _, v := range s.session.Inputs() {
		if x := frame[v.Name()]; x != nil && v.Type().Admits(x) {
			for axis, d := range v.Type().Dims {
				sizes[d] = x.Shape()[axis]
			}
		}
	}
	shape := slices.Repeat([]int{1}, len(t.Dims))
	for axis, d := range t.Dims {
		if size, fixed := d.Size(); fixed {
			shape[axis] = size
		} else if size, ok := sizes[d]; ok && d.Symbol() != "" {
			shape[axis] = size
		}
	}
	return tensor.New(t.DType, shape...)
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
		for frame, err := range samples {
			if err == nil {
				frame.Inputs, err = stream.record(ctx, frame)
			}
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
	inputs := maps.Clone(s.complete(frame.Inputs))
	for name := range s.carried {
		inputs[name] = inputs[name].Clone()
	}
	if _, err := s.Run(ctx, frame.Inputs); err != nil {
		return nil, fmt.Errorf("%s: %w", frame.Name, err)
	}
	return inputs, nil
}
