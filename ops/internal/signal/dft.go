package signal

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

var dftOp = &graph.Op{
	Name: "DFT", Since: 17, Inputs: rule.Between(1, 3), Outputs: rule.Exactly(1), Static: []int{1, 2},
	Attrs: graph.Attrs{"inverse": 0, "onesided": 0},
	Infer: inferDFT, Prepare: split.ByPrecision(dft[float32], dft[float64]),
}

func inferDFT(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	x, inverse, onesided := in[0], n.Int("inverse") != 0, n.Int("onesided") != 0
	takes, gives := []int{1, 2}, 2
	if onesided && inverse {
		takes, gives = []int{2}, 1
	} else if onesided {
		takes = []int{1}
	}
	length, badLength := rule.Count("dft_length", in[1], 1)
	stated, badAxis := rule.Count("the axis", in[2], math.MinInt)
	if err := cmp.Or(rule.Floating(x), badLength, badAxis, checkParts(x.Type, takes...)); err != nil || x.Unranked {
		return []graph.Type{x.Type}, err
	}
	if x.Rank() < 2 {
		return nil, fmt.Errorf("the input is %v, want an axis of samples and one of their parts", x.Type)
	}
	axis, known := stated.Size()
	if !in[2].Present() {
		axis = -2
	} else if !known {
		return rule.One(x.DType, append(make([]graph.Dim, x.Rank()-1), graph.Fixed(gives)))
	}
	axis, err := graph.Axis(axis, x.Rank())
	if err != nil {
		return nil, err
	}
	if axis == x.Rank()-1 {
		return nil, errors.New("the axis is the last, which has the real and imaginary parts")
	}
	if !in[1].Present() {
		length = impliedLength(x.Dims[axis], onesided && inverse)
	}
	if size, known := length.Size(); known && size < 1 {
		return nil, fmt.Errorf("the input is %v, which is too short along axis %d", x.Type, axis)
	}
	dims := slices.Clone(x.Dims)
	dims[axis], dims[len(dims)-1] = length, graph.Fixed(gives)
	if onesided && !inverse {
		dims[axis] = oneSide(length)
	}
	return rule.One(x.DType, dims)
}

// impliedLength returns the length of a transform of so many elements, which may be one side of a spectrum.
func impliedLength(given graph.Dim, halved bool) graph.Dim {
	if !halved {
		return given
	}
	if bins, known := given.Size(); known {
		return graph.Fixed(2 * (bins - 1))
	}
	return graph.Dim{}
}

func dft[T split.Float](n *graph.Node, c *graph.Call) (graph.Step, error) {
	rank := c.In[0].Rank()
	axis := rank - 2
	if c.In[2] != nil {
		axis = (c.In[2].Ints()[0] + rank) % rank
	}
	t := transform[T]{in: along(c.In[0].Shape(), axis), out: along(c.Out[0].Shape(), axis)}
	t.inverse = n.Int("inverse") != 0
	t.length = max(t.in.length, t.out.length) // only one of the two can be halved
	if c.In[1] != nil {
		t.length = c.In[1].Ints()[0]
	}
	if t.in.length == 0 {
		t.in.start = func(int) int { return 0 }
	}
	return t.step(c), nil
}

// The inputs of STFT after the signal.
const (
	frameStep = 1 + iota
	frameWindow
	frameLength
)

var stftOp = &graph.Op{
	Name: "STFT", Since: 17, Inputs: rule.Between(2, 4), Outputs: rule.Exactly(1),
	Static: []int{frameStep, frameLength}, Attrs: graph.Attrs{"onesided": 1},
	Infer: inferSTFT, Prepare: split.ByPrecision(stft[float32], stft[float64]),
}

func inferSTFT(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	x, window, onesided := in[0], in[frameWindow], n.Int("onesided") != 0
	hop, badHop := rule.Count("frame_step", in[frameStep], 1)
	length, badLength := rule.Count("frame_length", in[frameLength], 1)
	takes := []int{1, 2}
	if onesided {
		takes = []int{1}
	}
	err := cmp.Or(
		rule.Floating(x, window), badHop, badLength, rule.Shaped("the window", window, length),
		rule.Shaped("the signal", x, make([]graph.Dim, 3)...), checkParts(x.Type, takes...),
	)
	if err != nil {
		return nil, err
	}
	if window.Present() {
		length, _ = graph.Unify(length, window.Dim(0))
	} else if !in[frameLength].Present() {
		length = x.Dim(1)
	}
	var frames graph.Dim
	samples, samplesKnown := x.Dim(1).Size()
	if size, known := length.Size(); known && samplesKnown {
		if size < 1 || size > samples {
			return nil, fmt.Errorf("a frame of %d samples doesn't fit in a signal of %d", size, samples)
		}
		if step, known := hop.Size(); known {
			frames = graph.Fixed((samples-size)/step + 1)
		}
	}
	if onesided {
		length = oneSide(length)
	}
	return rule.One(x.DType, []graph.Dim{x.Dim(0), frames, length, graph.Fixed(2)})
}

func stft[T split.Float](_ *graph.Node, c *graph.Call) (graph.Step, error) {
	shape, hop, frames := c.In[0].Shape(), c.In[frameStep].Ints()[0], c.Out[0].Shape()[1]
	samples, parts := shape[1], shape[2]
	t := transform[T]{length: samples, out: along(c.Out[0].Shape(), 2)}
	if window := c.In[frameWindow]; window != nil {
		t.window, t.length = tensor.Data[T](window), window.Len()
	} else if c.In[frameLength] != nil {
		t.length = c.In[frameLength].Ints()[0]
	}
	start := func(frame int) int { return (frame/frames*samples + frame%frames*hop) * parts }
	t.in = lanes{start: start, length: t.length, stride: parts, parts: parts}
	return t.step(c), nil
}
