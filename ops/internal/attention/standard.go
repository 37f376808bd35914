package attention

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/broadcast"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

// The inputs of ONNX's Attention that follow Q, K, V and Mask.
const (
	pastKey = iota + Mask + 1
	pastValue
	keyCounts
)

var floats = []tensor.DType{tensor.Float32, tensor.Float16, tensor.Float64}

// standardOp is ONNX's Attention. It expands to plain operators, which are then fused like any exporter's.
var standardOp = &graph.Op{
	Name: "Attention", Since: 23, Inputs: rule.Between(3, keyCounts+1), Outputs: rule.Between(1, 4),
	Attrs: graph.Attrs{
		"is_causal": 0, "q_num_heads": 0, "kv_num_heads": 0, "qk_matmul_output_mode": 0,
		"scale": float32(0), "softcap": float32(0), "softmax_precision": 0,
		"left_window_size": -1, "right_window_size": -1,
	},
	Infer: inferStandard, Expand: expandStandard,
}

func checkStandard(n *graph.Node, in []graph.Operand) error {
	precision := tensor.DType(n.Int("softmax_precision"))
	switch mode := n.Int("qk_matmul_output_mode"); {
	case mode < 0 || mode > 3:
		return fmt.Errorf("qk_matmul_output_mode is %d, want 0 to 3", mode)
	case precision != 0 && !precision.IsFloat():
		return fmt.Errorf("softmax_precision %d is not supported", int(precision))
	case in[pastKey].Present() != in[pastValue].Present():
		return errors.New("past_key and past_value must be given together")
	case in[pastKey].Present() && in[keyCounts].Present():
		return errors.New("nonpad_kv_seqlen can't be given with past_key")
	case min(n.Int("left_window_size"), n.Int("right_window_size")) < -1:
		return errors.New("the size of a window is below -1")
	}
	return cmp.Or(rule.DType("Q", in[Q], floats...), rule.DType("V", in[V], floats...),
		rule.SameDType(in[Q], in[K], in[pastKey]), rule.SameDType(in[V], in[pastValue]),
		rule.DType("nonpad_kv_seqlen", in[keyCounts], tensor.Int64))
}

func inferStandard(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	if err := checkStandard(n, in); err != nil {
		return nil, err
	}
	q, err1 := byHead("Q", in[Q].Type, n.Int("q_num_heads"))
	k, err2 := byHead("K", in[K].Type, n.Int("kv_num_heads"))
	v, err3 := byHead("V", in[V].Type, n.Int("kv_num_heads"))
	if err := cmp.Or(err1, err2, err3); err != nil {
		return nil, err
	}
	heads, _ := q[1].Size()
	if shared, ok := k[1].Size(); ok && (shared == 0 || heads%shared != 0) {
		return nil, fmt.Errorf("%d heads of Q can't share %d of K", heads, shared)
	}
	if in[pastKey].Present() {
		past, pastFixed := in[pastKey].Dim(2).Size()
		added, addedFixed := k[2].Size()
		k[2] = (graph.Dim{})
		if pastFixed && addedFixed {
			k[2] = graph.Fixed(past + added)
		}
	}
	y := graph.Type{DType: in[Q].DType, Unranked: true}
	switch in[Q].Rank() {
	case 3:
		y = graph.Type{DType: y.DType, Dims: []graph.Dim{q[0], q[2], graph.Product(q[1], v[3])}}
	case 4:
		y = graph.Type{DType: y.DType, Dims: []graph.Dim{q[0], q[1], q[2], v[3]}}
	}
	return []graph.Type{
		y, {DType: y.DType, Dims: k[:]}, {DType: in[V].DType, Dims: []graph.Dim{v[0], v[1], k[2], v[3]}},
		{DType: y.DType, Dims: []graph.Dim{q[0], q[1], q[2], k[2]}},
	}, nil
}

// byHead returns the dimensions of an operand as [batch, heads, length, size].
func byHead(what string, t graph.Type, heads int) (dims [4]graph.Dim, err error) {
	width, fixed := t.Dim(2).Size()
	switch {
	case t.Unranked:
		return dims, nil
	case t.Rank() == 4:
		return [4]graph.Dim(t.Dims), nil
	case t.Rank() != 3:
		return dims, fmt.Errorf("%s is %v, want rank 3 or 4", what, t)
	case heads <= 0 || width%heads != 0:
		return dims, fmt.Errorf("%s is %v, which does not divide into %d heads", what, t, heads)
	case fixed:
		dims[3] = graph.Fixed(width / heads)
	}
	dims[0], dims[1], dims[2] = t.Dim(0), graph.Fixed(heads), t.Dim(1)
	return dims, nil
}

// An expansion builds the plain form of one Attention node.
type expansion struct {
	graph.Builder
	n     *graph.Node
	dtype tensor.DType
}

func expandStandard(b graph.Builder, n *graph.Node) ([]*graph.Value, error) {
	e := expansion{b, n, n.Input(Q).Type().DType}
	var operands [3]*graph.Value
	for i, heads := range []string{"q_num_heads", "kv_num_heads", "kv_num_heads"} {
		x := n.Input(i)
		if x.Type().Unranked {
			return nil, rule.ErrUnranked
		} else if x.Type().Rank() == 3 {
			x = dialect.SplitHeads(b, x, n.Int(heads))
		}
		if past := n.Input(i - K + pastKey); i != Q && past != nil {
			x = e.concat(2, past, x)
		}
		operands[i] = x
	}
	q, k, v := operands[Q], operands[K], operands[V]

	var stages [4]*graph.Value // by qk_matmul_output_mode
	stages[0] = e.Op("Mul", e.Op("MatMul", q, b.Transpose(e.repeatHeads(k, q), 0, 1, 3, 2)), e.scale(q))
	stages[1] = stages[0]
	if limit := float64(n.Float("softcap")); limit > 0 {
		stages[1] = e.Op("Mul", e.Op("Tanh", e.Op("Div", stages[0], e.number(limit))), e.number(limit))
	}
	stages[2] = stages[1]
	mask := e.mask(q, k)
	if mask != nil {
		stages[2] = e.Op("Add", stages[1], mask)
	}
	precision := e.dtype
	if n.Int("softmax_precision") == int(tensor.Float64) { // anything narrower is computed in float32 anyway
		precision = tensor.Float64
	}
	stages[3] = e.cast(e.Op("Softmax", e.cast(stages[2], precision)), e.dtype)
	if n.Input(Mask) != nil || n.Input(keyCounts) != nil || n.Int("left_window_size") >= 0 { // else key 0 is seen
		stages[3] = zeroEmptyRows(b, stages[3], mask)
	}
	y := e.Op("MatMul", stages[3], e.cast(e.repeatHeads(v, q), e.dtype))
	if n.Input(Q).Type().Rank() == 3 {
		y = mergeHeads(b, y)
	}
	return []*graph.Value{y, k, v, stages[n.Int("qk_matmul_output_mode")]}, nil
}

func (e expansion) number(v float64) *graph.Value { return broadcast.Scalar(e.dtype, v) }

func (e expansion) cast(x *graph.Value, to tensor.DType) *graph.Value {
	if x.Type().DType == to {
		return x
	}
	return e.With(graph.Attrs{"to": int(to)}).Op("Cast", x)
}

func (e expansion) concat(axis int, parts ...*graph.Value) *graph.Value {
	return e.With(graph.Attrs{"axis": axis}).Op("Concat", parts...)
}

// size returns the size of one of x's axes, as a vector of one element.
func (e expansion) size(x *graph.Value, axis int) *graph.Value {
	if size, ok := x.Type().Dim(axis).Size(); ok {
		return e.Ints(size)
	}
	return e.Op("Gather", e.Op("Shape", x), e.Ints(axis))
}

// positions returns 0, 1 and so on, for the length of x.
func (e expansion) positions(x *graph.Value) *graph.Value {
	return e.Op("Range", broadcast.Scalar(tensor.Int64, 0), e.Op("Squeeze", e.size(x, 2)),
		broadcast.Scalar(tensor.Int64, 1))
}

func (e expansion) scale(q *graph.Value) *graph.Value {
	if e.n.Has("scale") {
		return e.number(float64(e.n.Float("scale")))
	}
	return e.Op("Reciprocal", e.Op("Sqrt", e.cast(e.size(q, 3), e.dtype)))
}

// repeatHeads gives x a head for each of q's, by repeating each in turn.
func (e expansion) repeatHeads(x, q *graph.Value) *graph.Value {
	if same(x.Type().Dim(1), q.Type().Dim(1)) {
		return x
	}
	times := e.concat(0, e.Op("Div", e.size(q, 1), e.size(x, 1)), e.Ints(1, 1))
	repeated := e.Op("Expand", e.Op("Unsqueeze", x, e.Ints(2)), times)
	return e.Op("Reshape", repeated, e.concat(0, e.size(x, 0), e.size(q, 1), e.size(x, 2), e.size(x, 3)))
}

func same(a, b graph.Dim) bool { return a == b && a != graph.Dim{} }

// mask returns the sum of all the masks that the node has, or nil.
func (e expansion) mask(q, k *graph.Value) (sum *graph.Value) {
	never := e.number(math.Inf(-1))
	sum = e.n.Input(Mask)
	if sum != nil {
		if sum.Type().DType == tensor.Bool {
			sum = e.Op("Where", sum, e.number(0), never)
		}
		sum = e.cast(sum, e.dtype)
		if sum.Type().Rank() != 0 && !same(sum.Type().Dim(-1), k.Type().Dim(2)) {
			missing := e.Op("Sub", e.size(k, 2), e.size(sum, -1))
			sum = e.Op("Pad", sum, e.concat(0, e.Ints(0), missing), never, e.Ints(-1))
		}
	}
	admit := func(allowed *graph.Value) { sum = e.Op("Where", allowed, cmp.Or(sum, e.number(0)), never) }
	ahead := e.n.Int("right_window_size")
	if e.n.Int("is_causal") != 0 {
		ahead = 0
	}
	if ahead >= 0 {
		admit(e.Op("LessOrEqual", e.positions(k), e.places(q, ahead)))
	}
	if behind := e.n.Int("left_window_size"); behind >= 0 {
		admit(e.Op("GreaterOrEqual", e.positions(k), e.places(q, -behind)))
	}
	if e.n.Input(keyCounts) != nil {
		admit(e.Op("Less", e.positions(k), e.keyCounts()))
	}
	return sum
}

// places returns, as a column, the position of each query among the keys, plus an offset. Queries follow the past, or
// else end where the valid keys do.
func (e expansion) places(q *graph.Value, offset int) *graph.Value {
	places := e.Op("Unsqueeze", e.positions(q), e.Ints(1))
	if past := e.n.Input(pastKey); past != nil {
		places = e.Op("Add", places, e.size(past, 2))
	} else if e.n.Input(keyCounts) != nil {
		places = e.Op("Add", places, e.Op("Sub", e.keyCounts(), e.size(q, 2)))
	}
	if offset != 0 {
		places = e.Op("Add", places, e.Ints(offset))
	}
	return places
}

func (e expansion) keyCounts() *graph.Value {
	return e.Op("Unsqueeze", e.n.Input(keyCounts), e.Ints(1, 2, 3))
}
