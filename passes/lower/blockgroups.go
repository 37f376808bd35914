package lower

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
)

// fuseFeedForward rewrites, for layers in blocks,
//
//	down(SwishGate(gate(x), up(x)))  to  BlockFeedForward(x, gate, up, down)
var fuseFeedForward = passes.Rewrite("fuse-feed-forward", "Make a gated feed-forward layer one node.", passes.Rule{
	Name: "feed-forward",
	Match: dialect.BlockLinear + "(hidden:" + dialect.SwishGate + "(gate:" + dialect.BlockLinear + "(x, ...), up:" +
		dialect.BlockLinear + "(x, ...)), ...)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		layers := []*graph.Node{m.Producer("gate"), m.Producer("up"), m.Root}
		if slices.ContainsFunc(layers, func(n *graph.Node) bool { return !isBlockLayer(n) }) {
			return nil, passes.Decline("a product has other layers too")
		}
		inputs, attrs := joinLayers(m.Value("x"), layers)
		attrs["alpha"] = m.Producer("hidden").Float("alpha")
		return m.With(attrs).Op(dialect.BlockFeedForward, inputs...), nil
	},
})

// mergeBlocks makes one node of the layers in blocks that read one value, such as attention's queries, keys and values.
// They then round it once, and share one hand-off to other threads.
var mergeBlocks = passes.Rewrite("merge-blocks", "Multiply an input by all its layers in one loop.", passes.Rule{
	Name:  "merge-blocks",
	Match: dialect.BlockLinear + "(x, ...)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		x, layers := m.Value("x"), []*graph.Node{m.Root}
		for _, u := range x.Uses() {
			if u.Node != m.Root && u.Graph == m.Root.Graph() && u.Index == 0 && isBlockLayer(u.Node) {
				layers = append(layers, u.Node)
			}
		}
		if len(layers) == 1 || !isBlockLayer(m.Root) {
			return nil, nil
		}
		for n := m.Root.Prev(); n != nil && n != x.Producer(); n = n.Prev() {
			if slices.Contains(layers, n) {
				return nil, nil // the merged node must stand where the first does
			}
		}
		inputs, attrs := joinLayers(x, layers)
		merged := m.With(attrs).Node(dialect.BlockLinear, len(layers), inputs...)
		for i, n := range layers[1:] {
			m.Replace(n.Output(0), merged.Output(1+i))
		}
		return merged.Output(0), nil
	},
})

// isBlockLayer reports whether n is a product with just one layer in blocks, and is in use.
func isBlockLayer(n *graph.Node) bool {
	return n.Is(dialect.BlockLinear) && len(n.Outputs()) == 1 && !n.Unused()
}

// joinLayers returns the inputs and attributes of a node that reads x, and has the layer of each given node.
func joinLayers(x *graph.Value, layers []*graph.Node) ([]*graph.Value, graph.Attrs) {
	inputs, sizes := []*graph.Value{x}, []int{}
	for _, n := range layers {
		for slot := range dialect.BlockInputs {
			inputs = append(inputs, n.Input(1+slot))
		}
		sizes = append(sizes, n.Ints("block_sizes")...)
	}
	return inputs, graph.Attrs{"block_sizes": sizes}
}
