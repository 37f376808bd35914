package reader

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models/internal/onnxpb"
	"github.com/qcompile/qcompile/models/internal/sequence"
	"github.com/qcompile/qcompile/tensor"
)

// maxRank is the most axes that a tensor may have, as in NumPy.
const maxRank = 64

// foreignTypes names the element types that ONNX has and package tensor lacks.
var foreignTypes = map[int64]string{
	0: "undefined", 8: "string", 14: "complex64", 15: "complex128", 17: "float8e4m3fn",
	18: "float8e4m3fnuz", 19: "float8e5m2", 20: "float8e5m2fnuz", 23: "float4e2m1",
	24: "float8e8m0", 25: "uint2", 26: "int2", 27: "float6e2m3", 28: "float6e3m2",
}

func dtypeName(code int64) string {
	if name, ok := foreignTypes[code]; ok {
		return name
	}
	return strconv.FormatInt(code, 10)
}

func dtypeOf(code int64) (tensor.DType, error) {
	if d := tensor.DType(code); int64(d) == code && d.Valid() {
		return d, nil
	}
	return 0, fmt.Errorf("element type %s: %w", dtypeName(code), errors.ErrUnsupported)
}

func ints(wide []int64) []int {
	narrow := make([]int, len(wide))
	for i, v := range wide {
		narrow[i] = int(v)
	}
	return narrow
}

// sizeOf checks a shape from a file, and returns the bytes that it needs.
func sizeOf(d tensor.DType, shape tensor.Shape) (int, error) {
	if len(shape) > maxRank {
		return 0, fmt.Errorf("it has %d axes, want at most %d", len(shape), maxRank)
	}
	return shape.Bytes(d)
}

// typeOf returns a declared type. Its item is the zero Type if that has no element type.
func typeOf(declared *onnxpb.Type) (t sequence.Type, err error) {
	declared, t = unwrap(declared)
	t.Item, err = tensorType(declared.GetTensor())
	return t, err
}

// unwrap takes an optional, and then a sequence, off a declared type.
func unwrap(declared *onnxpb.Type) (item *onnxpb.Type, t sequence.Type) {
	if optional := declared.GetOptional(); optional != nil {
		declared, t.Optional = optional.Element, true
	}
	if list := declared.GetSequence(); list != nil {
		declared, t.Sequence = list.Element, true
	}
	return declared, t
}

func tensorType(declared *onnxpb.TensorType) (graph.Type, error) {
	if declared.GetDtype() == 0 {
		return graph.Type{}, nil
	}
	d, err := dtypeOf(int64(declared.GetDtype()))
	if err != nil {
		return graph.Type{}, err
	}
	t := graph.Type{DType: d, Unranked: declared.Shape == nil}
	var least tensor.Shape
	for _, given := range declared.GetShape().GetDims() {
		dim := dimOf(given)
		size, fixed := dim.Size()
		if !fixed {
			size = 1
		}
		t.Dims, least = append(t.Dims, dim), append(least, size)
	}
	_, err = sizeOf(d, least)
	return t, err
}

func (r *reader) tensor(t *onnxpb.Tensor) (data *tensor.Tensor, err error) {
	data = r.tensors[t]
	if data == nil {
		data, err = Tensor(t, r.limits, r.folder)
		r.tensors[t] = data
	}
	return data, err
}

// Tensor returns the tensor that t describes, sharing t's storage where it can.
func Tensor(t *onnxpb.Tensor, limits graph.Limits, folder *Folder) (*tensor.Tensor, error) {
	d, err := dtypeOf(int64(t.GetDtype()))
	if err != nil {
		return nil, err
	}
	shape := tensor.Shape(ints(t.Dims))
	size, err := sizeOf(d, shape)
	if err != nil {
		return nil, err
	}
	if limit := limits.WithDefaults().TensorBytes; int64(size) > limit {
		return nil, fmt.Errorf("%v%v needs %d bytes, and %d are allowed: %w", d, shape, size, limit, graph.ErrLimit)
	}
	data := t.Raw
	if t.GetLocation() == onnxpb.Tensor_EXTERNAL {
		if data, err = folder.read(t.External, int64(size)); err != nil {
			return nil, err
		}
	} else if len(data) == 0 {
		data = listed(t, d)
	}
	if d == tensor.Bool && slices.ContainsFunc(data, func(b byte) bool { return b > 1 }) {
		data = slices.Clone(data) // Go's bool is 0 or 1
		for i, b := range data {
			data[i] = min(b, 1)
		}
	}
	return tensor.FromBytes(d, shape, data)
}

// listed returns the bytes of a tensor whose elements are in a list of numbers. Narrow types share the list of a
// wider one, and are its elements' low bytes.
func listed(t *onnxpb.Tensor, d tensor.DType) []byte {
	var list *tensor.Tensor
	switch d {
	case tensor.Float32:
		list = tensor.Of(t.Floats)
	case tensor.Float64:
		list = tensor.Of(t.Doubles)
	case tensor.Int64:
		list = tensor.Of(t.Int64S)
	case tensor.Uint32, tensor.Uint64:
		list = tensor.Of(t.Uint64S)
	default:
		list = tensor.Of(t.Int32S)
	}
	if list.DType().Size() == d.Size() {
		return list.Bytes()
	}
	size := max(d.Size(), 1) // 4-bit elements are listed in pairs
	data := make([]byte, 0, list.Len()*size)
	for element := range slices.Chunk(list.Bytes(), list.DType().Size()) {
		data = append(data, element[:size]...)
	}
	return data
}
