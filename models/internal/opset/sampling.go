package opset

import (
	"errors"
	"fmt"
	"strings"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// unshiftedBoxes is the only way in which RoiAlign read its boxes before opset 16.
const unshiftedBoxes = "output_half_pixel"

// oldHamming has the coefficients that HammingWindow had before they were attributes.
var oldHamming = graph.Attrs{"alpha": float32(25.0 / 46), "beta": float32(21.0 / 46)}

// oldSpellings lists the operators that older opsets say in other words. A row's error names what they can't say.
var oldSpellings = []struct {
	change
	apply func(n *graph.Node, f *Form) error
}{
	{at(16, "RoiAlign"), dropBoxShift},
	{at(20, "DFT"), dftAxisToAttr},
	{at(20, "GridSample"), addBiPrefix},
}

// defaults returns the rule for attributes whose defaults changed, from the old ones.
func defaults(old graph.Attrs) func(*edit) {
	return func(e *edit) {
		for name, value := range old {
			if _, given := e.Attrs[name]; !given {
				e.Attrs[name] = value
			}
		}
	}
}

func dropBoxShift(n *graph.Node, f *Form) error {
	if mode := n.Text(coordinates); mode != unshiftedBoxes {
		return fmt.Errorf("%s=%q", coordinates, mode)
	}
	delete(f.Attrs, coordinates)
	return nil
}

func dftAxisToInput(e *edit) { e.setInput(2, e.b.Const(tensor.Scalar(int64(take(e, "axis", 1))))) }

func dftAxisToAttr(n *graph.Node, f *Form) error {
	axis, known := []int{-2}, true
	if n.Input(2) != nil {
		axis, known = n.Input(2).Operand().Ints()
	}
	if !known {
		return errors.New("an axis that is not constant")
	}
	f.Attrs["axis"], f.Inputs = axis[0], f.Inputs[:1]
	if n.Input(1) != nil {
		f.setInput(1, n.Input(1))
	}
	return nil
}

// addAxisOfParts mends a real signal of two axes, which PyTorch exports and ONNX Runtime takes, but the standard
// does not.
func addAxisOfParts(e *edit) {
	if e.Inputs[0].Type().Rank() <= 2 { // or unknown
		e.Inputs[0] = e.b.Op("Reshape", e.Inputs[0], e.b.Ints(0, 0, -1))
	}
}

// dropBiPrefix renames GridSample's modes from the time when it had only two axes.
func dropBiPrefix(e *edit) { e.Attrs["mode"] = strings.TrimPrefix(take(e, "mode", "bilinear"), "bi") }

func addBiPrefix(n *graph.Node, f *Form) error {
	if rank := n.Input(0).Type().Rank(); rank >= 0 && rank != 4 {
		return fmt.Errorf("an input of %d axes", rank)
	}
	if mode := n.Text("mode"); mode != "nearest" {
		f.Attrs["mode"] = "bi" + mode
	}
	return nil
}
