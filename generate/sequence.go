package generate

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/decoding"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

// chunk is the most tokens of a prompt in one run, which bounds its memory.
const chunk = 512

type tensors = map[string]*tensor.Tensor

// A sequence is the tokens that a model has read.
type sequence struct {
	runner
	chunk int
}

// A runner holds a sequence's keys and values.
type runner interface {
	// restart forgets all tokens, and takes the output of an encoder for those to come.
	restart(states *tensor.Tensor)
	// run reads some more, and returns the logits.
	run(ctx context.Context, ids []int) (*tensor.Tensor, error)
}

// newSequence returns an empty sequence that expects about so many tokens.
func (m *Model) newSequence(capacity int) sequence {
	s, inputs := sequence{chunk: chunk}, m.session.Inputs()
	if m.CachesInPlace() {
		s.runner = &inPlace{state: m.session.NewState(capacity), ports: inputs, inputs: tensors{}, outputs: tensors{}}
	} else {
		s.runner = &copying{session: m.session, ports: m.ports}
	}
	for _, v := range inputs {
		if v.Name() == decoding.UseCache { // the branch that has a past may expect a single token
			s.chunk = math.MaxInt
		}
		if v.Name() == decoding.IDs && v.Type().Dim(1) == graph.Fixed(1) {
			s.chunk = 1
			break
		}
	}
	return s
}

// read adds tokens, and returns the logits for the one after them. The caller may change those, until the next call.
func (s sequence) read(ctx context.Context, ids []int) (_ []float32, err error) {
	var logits *tensor.Tensor
	for part := range slices.Chunk(ids, s.chunk) {
		logits, err = s.run(ctx, part)
		if err != nil {
			return nil, err
		}
	}
	if logits.Rank() == 0 || logits.Len() == 0 || !logits.DType().IsFloat() {
		return nil, fmt.Errorf("output %q is %v, want a float for each token of the vocabulary", decoding.Logits, logits)
	}
	all := tensor.Data[float32](logits.Cast(tensor.Float32))
	return all[len(all)-logits.Shape()[logits.Rank()-1]:], nil
}

// inPlace runs a session that keeps the caches. From one single token to the next it allocates nothing.
type inPlace struct {
	state           *runtime.State
	ports           []*graph.Value
	inputs, outputs tensors
	length          int // in tokens
	crossLength     int // in rows of the encoder's output
}

func (s *inPlace) restart(states *tensor.Tensor) {
	s.length, s.crossLength = 0, 0
	s.inputs[decoding.NewStates] = states
}

func (s *inPlace) run(ctx context.Context, ids []int) (*tensor.Tensor, error) {
	for _, v := range s.ports {
		switch v.Name() {
		case decoding.IDs:
			s.fill(v, len(ids), func(i int) int { return ids[i] })
		case decoding.PastLength:
			s.fill(v, 1, func(int) int { return s.length })
		case decoding.CrossLength:
			s.fill(v, 1, func(int) int { return s.crossLength })
		case decoding.NewStates:
			s.inputs[v.Name()] = s.inputs[v.Name()].Cast(v.Type().DType)
		default:
			s.fill(v, len(ids), func(i int) int { return s.length + i })
		}
	}
	err := s.state.RunInto(ctx, s.inputs, s.outputs)
	s.length += len(ids)
	if states := s.inputs[decoding.NewStates]; states != nil && states.Len() > 0 {
		s.crossLength = states.Shape()[1]
		s.inputs[decoding.NewStates] = tensor.New(states.DType(), 1, 0, states.Shape()[2])
	}
	return s.outputs[decoding.Logits], err
}

// fill sets an input to a row of integers.
func (s *inPlace) fill(v *graph.Value, count int, element func(i int) int) {
	t := s.inputs[v.Name()]
	if t == nil || t.Len() != count {
		t = tensor.New(v.Type().DType, append(slices.Repeat([]int{1}, max(v.Type().Rank()-1, 0)), count)...)
		s.inputs[v.Name()] = t
	}
	for i := range count {
		if t.DType() == tensor.Int32 {
			tensor.Data[int32](t)[i] = int32(element(i))
		} else {
			tensor.Data[int64](t)[i] = int64(element(i))
		}
	}
}

// copying runs a session that has the caches as inputs and outputs.
type copying struct {
	session *runtime.Session
	ports   *decoding.Ports
	past    decoding.Past
}

func (s *copying) restart(states *tensor.Tensor) { s.past = decoding.Start(states) }

func (s *copying) run(ctx context.Context, ids []int) (*tensor.Tensor, error) {
	outputs, err := s.session.Run(ctx, s.ports.Inputs(ids, s.past))
	if err == nil {
		s.past, err = s.ports.Carry(s.past, outputs)
	}
	return outputs[decoding.Logits], err
}
