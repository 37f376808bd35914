package writer

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models/internal/onnxpb"
)

func byName(ports []*onnxpb.Port) map[string]*onnxpb.Port {
	named := make(map[string]*onnxpb.Port, len(ports))
	for _, p := range ports {
		named[p.GetName()] = p
	}
	return named
}

// port describes an input or output. From source, which may be nil, it takes what the IR has no place for: notes, and
// the spelling of unknown sizes.
func port(name string, t graph.Type, source *onnxpb.Port) *onnxpb.Port {
	p := &onnxpb.Port{Name: &name, Type: &onnxpb.Type{Tensor: &onnxpb.TensorType{Dtype: new(int32(t.DType))}}}
	if source.GetType() != nil {
		p.Doc, p.Metadata, p.Type.Denotation = source.Doc, source.Metadata, source.Type.Denotation
	}
	if t.Unranked {
		return p
	}
	spelled := source.GetType().GetTensor().GetShape().GetDims()
	p.Type.Tensor.Shape = &onnxpb.Shape{}
	for axis, d := range t.Dims {
		dim := &onnxpb.Dim{}
		if len(spelled) == len(t.Dims) {
			dim.Denotation = spelled[axis].Denotation
		}
		switch size, fixed := d.Size(); {
		case fixed:
			dim.Size = new(int64(size))
		case d.Symbol() != "":
			dim.Symbol = new(d.Symbol())
		case len(spelled) == len(t.Dims) && spelled[axis].Anonymous():
			dim = spelled[axis]
		}
		p.Type.Tensor.Shape.Dims = append(p.Type.Tensor.Shape.Dims, dim)
	}
	return p
}

// outputType returns o's declared type. Where that is missing, or provably wrong so that ONNX's checker would refuse
// it, the inferred type stands in.
func outputType(o graph.Output) graph.Type {
	declared, inferred := o.Type, o.Value.Type()
	switch {
	case declared.DType != inferred.DType:
		return inferred
	case inferred.Unranked:
		return declared
	case declared.Rank() != inferred.Rank():
		return inferred
	}
	declared.Dims = slices.Clone(declared.Dims)
	for axis, d := range inferred.Dims {
		if _, ok := graph.Unify(declared.Dims[axis], d); !ok {
			declared.Dims[axis] = d
		}
	}
	return declared
}

// withoutSymbols keeps only t's fixed sizes. Other runtimes share buffers on the strength of equal symbols, and inside
// a nested graph the model's author has vouched for none.
func withoutSymbols(t graph.Type) graph.Type {
	t.Dims = slices.Clone(t.Dims)
	for axis, d := range t.Dims {
		if d.Symbol() != "" {
			t.Dims[axis] = graph.Dim{}
		}
	}
	return t
}
