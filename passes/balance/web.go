package balance

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/layer"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// A web is values whose channels can only be rescaled together, such as the whole stream of a residual stage.
type web struct {
	members  []*member
	sources  []*graph.Node // the layers and normalizations that compute members from other values
	width    int           // the number of channels
	trailing int           // the axes that follow the channels
}

// start returns a web with no members, for the channels of a layer's input.
func start(n *graph.Node) (*web, error) {
	x := n.Input(0)
	_, trailing, _ := layer.Outputs(n)
	w := &web{width: layer.Inputs(n), trailing: trailing}
	if x.Graph() != n.Graph() {
		return nil, fmt.Errorf("%q is not computed in the layer's graph", x.Name())
	}
	return w, nil
}

// strand returns the web of just a layer's input, with all the layers that read it.
func (b *balancer) strand(n *graph.Node) (*web, error) {
	w, err := start(n)
	if err != nil {
		return nil, err
	}
	m := &member{Value: n.Input(0)}
	w.members, b.seen[m.Value] = []*member{m}, true
	for _, u := range m.Uses() {
		if u.Index == 0 && u.Graph == m.Graph() && layer.Is(u.Node) {
			if err := w.checkReader(u.Node); err != nil {
				return nil, err
			}
			m.readers = append(m.readers, u.Node)
		}
	}
	return w, b.describe(w, m)
}

// spin returns the whole web of a layer's input, or why that can't be rescaled. Either way, all of it has been seen.
func (b *balancer) spin(n *graph.Node) (*web, error) {
	w, err := start(n)
	if err != nil {
		return nil, err
	}
	joined := map[*graph.Value]bool{}
	join := func(values ...*graph.Value) {
		for _, v := range values {
			if !joined[v] {
				w.members, joined[v], b.seen[v] = append(w.members, &member{Value: v}), true, true
			}
		}
	}
	join(n.Input(0))
	for i := 0; i < len(w.members); i++ {
		m := w.members[i]
		if carried := w.carried(m.Producer()); carried != nil {
			join(carried...)
		} else {
			w.sources, err = append(w.sources, m.Producer()), cmp.Or(err, w.checkSource(m.Value))
		}
		for _, u := range m.Uses() {
			switch {
			case u.Node == nil || u.Graph != m.Graph():
				err = cmp.Or(err, fmt.Errorf("%q leaves its graph", m.Name()))
			case u.Node.Is("Shape", "Size"):
			case u.Index == 0 && layer.Is(u.Node):
				m.readers, err = append(m.readers, u.Node), cmp.Or(err, w.checkReader(u.Node))
			case slices.Contains(w.carried(u.Node), m.Value):
				join(u.Node.Output(0))
			default:
				err = cmp.Or(err, fmt.Errorf("%v would not pass a factor on", u.Node))
			}
		}
	}
	for i := 0; i < len(w.members) && err == nil; i++ {
		err = b.describe(w, w.members[i])
	}
	if err == nil {
		w.trim()
	}
	return w, err
}

// carried returns the inputs of n such that a positive factor on a channel of them all is one on its result's.
func (w *web) carried(n *graph.Node) []*graph.Value {
	if n == nil || len(n.Outputs()) > 1 {
		return nil
	}
	x, y := n.Input(0), n.Output(0)
	alike := func(v *graph.Value) bool {
		return v.Const() == nil && w.fits(v) && (w.trailing == 0 || v.Type().Rank() == y.Type().Rank())
	}
	switch {
	case x == nil || !w.fits(y):
		return nil
	case n.Is("Mul") && isGate(n.Input(0)) && alike(n.Input(1)):
		return []*graph.Value{n.Input(1)}
	case !alike(x):
		return nil
	case n.Is("Add", "Sub") && alike(n.Input(1)):
		return n.Inputs()
	case n.Is("Identity", "Relu", "LeakyRelu"),
		n.Is("PRelu") && n.Input(1).Const() != nil,
		n.Is("Mul") && isGate(n.Input(1)),
		w.trailing > 0 && n.Is("MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool"),
		w.trailing > 0 && n.Is("Resize") && resizesOnlySpace(n),
		n.Is("Pad") && (n.Input(2) == nil || isZero(n.Input(2).Const())) && w.keepsChannels(n):
		return []*graph.Value{x}
	}
	return nil
}

func isZero(t *tensor.Tensor) bool {
	return t != nil && t.DType() == tensor.Float32 && vec.MaxAbs(tensor.Data[float32](t)) == 0
}

// resizesOnlySpace reports whether a Resize node that keeps the number of channels is known not to mix them, which a
// scale of slightly more than 1 does, nor to bring in a value of its own.
func resizesOnlySpace(n *graph.Node) bool {
	if n.Text("coordinate_transformation_mode") == "tf_crop_and_resize" {
		return false
	}
	at := 1 // of the channels, among the resized axes
	if axes := n.Ints("axes"); len(axes) > 0 {
		at = max(slices.Index(axes, 1), slices.Index(axes, 1-n.Input(0).Type().Rank()))
	}
	switch scales := n.Input(2).Const(); {
	case at < 0:
		return true
	case scales != nil && scales.Len() > 0:
		return tensor.Data[float32](scales.Cast(tensor.Float32))[at] == 1
	}
	return n.Input(3) != nil && n.Text("keep_aspect_ratio_policy") == "stretch"
}

// keepsChannels reports whether a Pad node is known to leave each channel in its place.
func (w *web) keepsChannels(n *graph.Node) bool {
	pads, ok := n.Input(1).Operand().Ints()
	axis := len(pads)/2 - 1 - w.trailing
	return ok && n.Input(3) == nil && axis >= 0 && pads[axis] == 0
}

// isGate reports whether v is a factor between 0 and 1, which has no scale of its own to change.
func isGate(v *graph.Value) bool { return v.Producer().Is("Sigmoid", "HardSigmoid") }

// fits reports whether v has the web's channels.
func (w *web) fits(v *graph.Value) bool {
	t := v.Type()
	if w.trailing > 0 {
		return t.Rank() == 2+w.trailing && t.Dim(1) == graph.Fixed(w.width)
	}
	return t.Dim(-1) == graph.Fixed(w.width)
}

// checkSource returns why the channels of v can't be rescaled in the constants that they are computed from.
func (w *web) checkSource(v *graph.Value) error {
	n := v.Producer()
	if layer.Is(n) {
		if channels, trailing, _ := layer.Outputs(n); channels != w.width || trailing != w.trailing {
			return fmt.Errorf("%v has its channels elsewhere", n)
		}
		return cmp.Or(checkLayer(n), w.checkVector(n, 2))
	}
	if n.Is("LayerNormalization", "RMSNormalization") && v == n.Output(0) && w.trailing == 0 {
		return cmp.Or(w.checkVector(n, 1), w.checkVector(n, 2))
	}
	return fmt.Errorf("%q does not come from a layer or a normalization", v.Name())
}

// checkVector returns why an input of n, if it has that, is not a constant with an element for each channel.
func (w *web) checkVector(n *graph.Node, input int) error {
	v := n.Input(input)
	if t := v.Const(); v != nil && (t == nil || t.Len() != w.width || !isVector(t) || !scalable(t)) {
		return fmt.Errorf("%q is not a constant for each channel", v.Name())
	}
	return nil
}

func isVector(t *tensor.Tensor) bool { return t.Rank() > 0 && t.Shape()[t.Rank()-1] == t.Len() }

func (w *web) checkReader(n *graph.Node) error {
	if _, trailing, _ := layer.Outputs(n); layer.Inputs(n) != w.width || trailing != w.trailing {
		return fmt.Errorf("%v has its channels elsewhere", n)
	}
	return checkLayer(n)
}

// checkLayer returns why a layer's weights are not to be changed.
func checkLayer(n *graph.Node) error {
	switch weights := n.Input(1); {
	case n.Input(0).Producer().Is(quant.DequantizeOp):
		return fmt.Errorf("the model's author quantized the input of %v", n)
	case len(weights.Uses()) > 1:
		return fmt.Errorf("the weights %q are shared", weights.Name())
	case !scalable(weights.Const()):
		return fmt.Errorf("the weights %q are too large", weights.Name())
	}
	return nil
}

// scalable reports whether t stays finite under any factor.
func scalable(t *tensor.Tensor) bool {
	return t.DType() == tensor.Float32 && vec.MaxAbs(tensor.Data[float32](t)) < 0x1p80
}
