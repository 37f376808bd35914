package models_test

import (
	"encoding/binary"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/qcompile/qcompile/models/internal/onnxpb"
)

var (
	edgeInts = []int64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 13, 16, 17, 33, 64, 255, -1, -2, -3, -4, -100, 1 << 16,
		1 << 24, math.MaxInt32, 1 << 31, 1 << 32, 1 << 62, math.MaxInt64, math.MinInt32, math.MinInt64}
	edgeWords = []string{"SAME_UPPER", "SAME_LOWER", "VALID", "reflect", "edge", "wrap", "linear", "cubic", "reverse",
		"bidirectional", "align_corners", "tf_crop_and_resize", "not_smaller", "ii->i", "...a,a...", "max"}
	// inert are the fields whose changes teach nothing.
	inert      = []protoreflect.Name{"name", "doc", "producer_name", "ir_version", "domain"}
	edgeFloats = []float64{0, 1, -1, 0.5, 3, 1e-45, 1e-20, 1e9, 3e38, -3e38, math.Inf(1), math.Inf(-1), math.NaN()}
)

// damage returns the file with one field changed for each three bytes of edits, and nested if one is left over.
// Flipping bytes nearly always breaks the framing, whereas these files reach the shape rules, passes and kernels.
func damage(file, edits []byte) []byte {
	var m onnxpb.Model
	if len(edits) < 3 || proto.Unmarshal(file, &m) != nil {
		return file
	}
	if len(edits)%3 == 1 && m.Graph != nil {
		nest(m.Graph)
	}
	var s sites
	s.collect(m.ProtoReflect())
	for n := 0; n < 6 && len(edits) >= 3 && len(s.edits) > 0; n, edits = n+1, edits[3:] {
		s.edits[int(binary.LittleEndian.Uint16(edits))%len(s.edits)](int(edits[2]))
	}
	file, _ = proto.Marshal(&m)
	return file
}

// nest moves g's nodes into the branches of an If, where a mismatch of shapes doesn't stop the reader.
func nest(g *onnxpb.Graph) {
	branch := &onnxpb.Graph{Nodes: g.Nodes}
	node := &onnxpb.Node{OpType: new("If"), Inputs: []string{"taken"}}
	for _, output := range g.Outputs {
		branch.Outputs = append(branch.Outputs, &onnxpb.Port{Name: output.Name})
		output.Name = new("outer " + output.GetName())
		node.Outputs = append(node.Outputs, output.GetName())
	}
	for _, name := range []string{"then_branch", "else_branch"} {
		node.Attributes = append(node.Attributes,
			&onnxpb.Attribute{Name: &name, Kind: new(onnxpb.Attribute_GRAPH), Graph: branch})
	}
	flag := &onnxpb.TensorType{Dtype: new(int32(9)), Shape: &onnxpb.Shape{}}
	g.Inputs = append(g.Inputs, &onnxpb.Port{Name: new("taken"), Type: &onnxpb.Type{Tensor: flag}})
	g.Nodes = []*onnxpb.Node{node}
}

// sites lists the ways to change a file. Each takes a number that chooses the new value.
type sites struct {
	edits []func(choice int)
	words []string
}

func (s *sites) collect(m protoreflect.Message) {
	switch m := m.Interface().(type) {
	case *onnxpb.Tensor:
		s.edits = append(s.edits, func(choice int) { setElement(m, choice) }, func(choice int) { resize(m, choice) })
		return
	case *onnxpb.Attribute:
		if m.Text != nil {
			s.edits = append(s.edits, func(choice int) { m.Text = new(pick(edgeWords, choice)) })
		}
	case *onnxpb.Shape:
		if len(m.Dims) > 1 { // no elements, but a long way to go through them
			s.edits = append(s.edits, func(choice int) {
				pick(m.Dims, choice).Size, pick(m.Dims, choice/8).Size = new(int64(1<<40)), new(int64(0))
			})
		}
	}
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		switch field := fields.Get(i); {
		case !m.Has(field) || slices.Contains(inert, field.Name()):
		case field.IsList():
			s.list(m.Mutable(field).List())
		default:
			s.value(m.Get(field), func(v protoreflect.Value) { m.Set(field, v) })
		}
	}
}

func (s *sites) list(l protoreflect.List) {
	for i := range l.Len() {
		s.value(l.Get(i), func(v protoreflect.Value) { l.Set(min(i, l.Len()-1), v) })
	}
	s.edits = append(s.edits, func(choice int) {
		if choice%2 == 0 && l.Len() > 1 {
			l.Truncate(l.Len() - 1)
		} else {
			l.Append(l.Get(choice % l.Len()))
		}
	})
}

func (s *sites) value(v protoreflect.Value, set func(protoreflect.Value)) {
	var choose func(choice int) any
	switch v := v.Interface().(type) {
	case protoreflect.Message:
		s.collect(v)
		return
	case int32:
		choose = func(choice int) any { return int32(choice % 14) }
	case int64:
		choose = func(choice int) any { return pick(edgeInts, choice) }
	case float32:
		choose = func(choice int) any { return float32(pick(edgeFloats, choice)) }
	case string:
		s.words = append(s.words, v)
		here := len(s.words)
		choose = func(choice int) any { return pick(append(s.words[max(here-40, 0):here:here], ""), choice) }
	default:
		return
	}
	s.edits = append(s.edits, func(choice int) { set(protoreflect.ValueOf(choose(choice))) })
}

func pick[T any](from []T, choice int) T { return from[choice%len(from)] }

// setElement changes one of a tensor's first elements.
func setElement(t *onnxpb.Tensor, choice int) {
	element := binary.LittleEndian.AppendUint64(nil, uint64(pick(edgeInts, choice)))
	if t.GetDtype() == 1 {
		element = binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(pick(edgeFloats, choice))))
	}
	if count := len(t.Raw) / len(element); count > 0 {
		copy(t.Raw[choice/len(edgeInts)%count*len(element):], element)
	} else {
		copy(t.Raw, element)
	}
}

// resize changes, adds or drops an axis of a tensor, and repeats its elements to suit.
func resize(t *onnxpb.Tensor, choice int) {
	count := func() int64 {
		n := int64(1)
		for _, size := range t.Dims {
			n *= size
		}
		return n
	}
	before, axis, size := count(), choice/8%(len(t.Dims)+1), int64(choice%8)
	switch {
	case axis == len(t.Dims):
		t.Dims = slices.Insert(t.Dims, choice/128*axis, size%4)
	case size == 6:
		t.Dims[axis] = 65
	case size == 7:
		t.Dims = slices.Delete(t.Dims, axis, axis+1)
	default:
		t.Dims[axis] = size
	}
	if after := count(); before > 0 && after >= 0 && after < 1<<12 {
		t.Raw = slices.Repeat(t.Raw, int(after/before)+1)[:int64(len(t.Raw))/before*after]
	}
}
