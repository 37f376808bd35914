package decoder

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/tensor"
)

// The inputs of LinearAttention.
const (
	query = iota
	key
	value
	pastState
	decay
	beta
)

var linearAttentionOp = &graph.Op{
	Name: "LinearAttention", Since: 27, Inputs: rule.Between(3, 6), Outputs: rule.Between(1, 3),
	Attrs: graph.Attrs{
		"q_num_heads": 0, "kv_num_heads": 0, "v_num_heads": 0, "update_rule": "gated_delta", "scale": float32(0),
		"chunk_size": 64, // a hint, which changes no result
	},
	Required: []string{"q_num_heads", "kv_num_heads"},
	Infer:    inferLinearAttention, Expand: expandLinearAttention,
}

// heads counts the heads of a LinearAttention. Each value head has a state.
type heads struct{ query, key, value, output int }

func headsOf(n *graph.Node) (heads, error) {
	q, k, v := n.Int("q_num_heads"), n.Int("kv_num_heads"), n.Int("v_num_heads")
	if q < 1 || k < 1 || q%k != 0 || v < 0 || v > 0 && (q != k || v%k != 0) {
		return heads{}, fmt.Errorf("%d query heads, %d key heads and v_num_heads of %d can't be grouped", q, k, v)
	}
	return heads{query: q, key: k, value: cmp.Or(v, k), output: cmp.Or(v, q)}, nil
}

func inferLinearAttention(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	h, err := headsOf(n)
	if err != nil {
		return nil, err
	}
	keySize, badQuery := perHead("the query", in[query].Dim(2), h.query)
	valueSize, badValue := perHead("the value", in[value].Dim(2), h.value)
	batch, length := in[query].Dim(0), in[query].Dim(1)
	state := []graph.Dim{batch, graph.Fixed(h.value), keySize, valueSize}
	// perToken checks an input that may have any of the given widths.
	perToken := func(what string, o graph.Operand, widths ...graph.Dim) (err error) {
		for _, width := range widths {
			if err = rule.Shaped(what, o, batch, length, width); err == nil {
				break
			}
		}
		return err
	}
	stateType := cmp.Or(in[pastState].DType, in[query].DType)
	types := []graph.Type{
		{DType: in[query].DType, Dims: []graph.Dim{batch, length, graph.Product(graph.Fixed(h.output), valueSize)}},
		{DType: stateType, Dims: state},
		{DType: stateType, Dims: slices.Concat([]graph.Dim{batch, length}, state[1:])},
	}
	return types, cmp.Or(
		badQuery, badValue, checkUpdateRule(n, in),
		rule.Floating(in[query], in[key], in[value], in[decay], in[beta]),
		perToken("the query", in[query], graph.Dim{}),
		perToken("the key", in[key], graph.Product(graph.Fixed(h.key), keySize)),
		perToken("the value", in[value], graph.Dim{}),
		perToken("decay", in[decay], graph.Product(graph.Fixed(h.value), keySize), graph.Fixed(h.value)),
		perToken("beta", in[beta], graph.Fixed(1), graph.Fixed(h.value)),
		rule.Shaped("past_state", in[pastState], state...),
	)
}

func checkUpdateRule(n *graph.Node, in []graph.Operand) error {
	update := n.Text("update_rule")
	gated, delta := strings.HasPrefix(update, "gated"), strings.HasSuffix(update, "delta")
	if err := rule.Choice(n, "update_rule", "linear", "gated", "delta", "gated_delta"); err != nil {
		return err
	}
	if in[decay].Present() != gated || in[beta].Present() != delta {
		return fmt.Errorf("update_rule is %q: gated rules take decay, delta rules beta, and no others do", update)
	}
	return nil
}

// expandLinearAttention scans the tokens in float32. Each operand is laid out as [batch, token, state head, rows,
// columns], so that a token's part multiplies the states as it is.
func expandLinearAttention(b graph.Builder, n *graph.Node) ([]*graph.Value, error) {
	h, err := headsOf(n)
	if err != nil {
		return nil, err
	}
	input := func(i int) *graph.Value { return cast(b, n.Input(i), tensor.Float32) }
	rows := func(x *graph.Value) *graph.Value { return b.Op("Unsqueeze", x, b.Ints(3)) }
	perState := func(x *graph.Value) *graph.Value { return repeatHeads(b, x, h.key, h.value/h.key) }

	q := splitHeads(b, input(query), h.query)
	k := splitHeads(b, input(key), h.key)
	v := splitHeads(b, input(value), h.value)
	keySize, valueSize := sizeOf(b, k, 3), sizeOf(b, v, 3)
	q = b.Op("Reshape", q, concat(b, 0, b.Ints(0, 0, h.key, h.query/h.key), keySize))
	scanned := map[int]*graph.Value{query: perState(q), key: perState(rows(k)), value: rows(v)}
	if n.Input(decay) != nil {
		scanned[decay] = b.Op("Unsqueeze", splitHeads(b, b.Op("Exp", input(decay)), h.value), b.Ints(4))
	}
	if n.Input(beta) != nil {
		scanned[beta] = b.Op("Unsqueeze", input(beta), b.Ints(3, 4))
	}
	stateType := n.Input(query).Type().DType
	var state *graph.Value
	if past := n.Input(pastState); past != nil {
		state, stateType = input(pastState), past.Type().DType
	} else {
		state = zeros(b, tensor.Float32, sizeOf(b, q, 0), b.Ints(h.value), keySize, valueSize)
	}

	results := scanTokens(b, state, scanned, len(n.Outputs()) == 3)
	scale := b.Float(n.Float("scale"))
	if n.Float("scale") == 0 {
		scale = b.Op("Reciprocal", b.Op("Sqrt", cast(b, keySize, tensor.Float32)))
	}
	y := b.Op("Reshape", results[1], concat(b, 0, b.Ints(0, 0), b.Op("Mul", valueSize, b.Ints(h.output))))
	y = cast(b, b.Op("Mul", y, scale), n.Input(query).Type().DType)
	outputs := []*graph.Value{y, cast(b, results[0], stateType)}
	for _, states := range results[2:] {
		outputs = append(outputs, cast(b, states, stateType))
	}
	return outputs, nil
}

// scanTokens runs the recurrence on the scanned inputs, which are keyed by their places in the operator. It returns the
// last state, what the queries read, and if asked, the state after each token.
func scanTokens(b graph.Builder, initial *graph.Value, scanned map[int]*graph.Value, history bool) []*graph.Value {
	step := b.Nest()
	parameter := func() *graph.Value {
		return step.Graph().AddInput("", graph.Type{DType: tensor.Float32, Dims: make([]graph.Dim, 4)})
	}
	state, token, inputs := parameter(), map[int]*graph.Value{}, []*graph.Value{initial}
	for _, i := range slices.Sorted(maps.Keys(scanned)) {
		token[i], inputs = parameter(), append(inputs, scanned[i])
	}

	update := token[value]
	if token[decay] != nil {
		state = step.Op("Mul", state, token[decay])
	}
	if token[beta] != nil {
		update = step.Op("Mul", token[beta], step.Op("Sub", update, step.Op("MatMul", token[key], state)))
	}
	state = step.Op("Add", state, step.Op("Mul", step.Transpose(token[key], 0, 1, 3, 2), update))
	results := []*graph.Value{state, step.Op("MatMul", token[query], state)}
	if history {
		results = append(results, step.Op("Identity", state))
	}
	step.Graph().Return(results...)

	return b.With(graph.Attrs{
		"body": step.Graph(), "num_scan_inputs": len(scanned),
		"scan_input_axes":  slices.Repeat([]int{1}, len(scanned)),
		"scan_output_axes": slices.Repeat([]int{1}, len(results)-1),
	}).Node("Scan", len(results), inputs...).Outputs()
}

// repeatHeads repeats each head of x, which has so many along axis 2.
func repeatHeads(b graph.Builder, x *graph.Value, count, times int) *graph.Value {
	if times == 1 {
		return x
	}
	head := b.Op("Div", b.Op("Range", scalar(b, 0), scalar(b, count*times), scalar(b, 1)), scalar(b, times))
	return b.With(graph.Attrs{"axis": 2}).Op("Gather", x, head)
}

func scalar(b graph.Builder, v int) *graph.Value { return b.Const(tensor.Scalar(int64(v))) }

func cast(b graph.Builder, x *graph.Value, to tensor.DType) *graph.Value {
	return b.With(graph.Attrs{"to": int(to)}).Op("Cast", x)
}
