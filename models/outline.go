package models

import (
	"fmt"

	"github.com/qcompile/qcompile/models/internal/onnxpb"
	"github.com/qcompile/qcompile/models/internal/reader"
)

// An Outline is what a file says about its model, whether or not qcompile can run that.
type Outline struct {
	Opset           int
	Producer        string
	Inputs, Outputs []Port
	Operators       map[string]int // the number of nodes of each; a call of a function counts as one node
	ConstantBytes   int64
}

// A Port is an input or an output, with its declared type, as in "float32[batch,3]".
type Port struct{ Name, Type string }

// ReadOutline describes an ONNX file without building its graph, so it serves a model that [Read] refuses with an error
// that wraps [errors.ErrUnsupported].
func ReadOutline(path string) (*Outline, error) {
	f, info, err := openRegular(disk{}, path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	message, _, err := decodeMessage(f, info.Size())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	o := &Outline{
		Opset: onnxpb.Version(message.Imports, ""), Producer: message.GetProducerName(), Operators: map[string]int{},
	}
	o.ConstantBytes = reader.Census(message.Graph, o.Operators)
	constant := map[string]bool{}
	for _, t := range message.Graph.Initializers {
		constant[t.GetName()] = true
	}
	for _, p := range message.Graph.Inputs {
		if !constant[p.GetName()] {
			o.Inputs = append(o.Inputs, Port{p.GetName(), reader.TypeName(p.Type)})
		}
	}
	for _, p := range message.Graph.Outputs {
		o.Outputs = append(o.Outputs, Port{p.GetName(), reader.TypeName(p.Type)})
	}
	return o, nil
}
