package lower

import (
	"bytes"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/layer"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// makeTables rewrites
//
//	Q(f(DQ(q)))  to  Table(q), or to q if the table changes nothing
//
// where f is any number of pointwise nodes whose other operands are scalar constants. The table is what those very
// nodes give for each of the 256 codes.
var makeTables = passes.Rewrite("make-tables", "Replace functions of one 8-bit value by tables.",
	passes.Rule{Name: "make-table", Match: q + "(...)", Rewrite: tabulate})

// clampsToTables deals with the uint8 Clip nodes that no producer took in.
var clampsToTables = passes.Rewrite("clamps-to-tables", "Replace clamps of 8-bit values by tables.",
	passes.Rule{Name: "clamp-to-table", Match: "Clip(...)", Rewrite: tabulate})

// maxChain bounds the nodes behind one table, and so the time that each search takes.
const maxChain = 32

// A chain is the nodes that compute a value from one source of codes, in an order in which they can run.
type chain struct {
	source  *graph.Value
	nodes   []*graph.Node
	entered int
	rank    int // the greatest of any constant
}

// elementwise reports whether each element of n's result depends only on the same element of its inputs.
func elementwise(n *graph.Node) bool { return n.Op().Pointwise || quant.ConvertsPerTensor(n) }

// include adds n and the nodes that it depends on, and reports whether they make a chain.
func (c *chain) include(n *graph.Node) bool {
	if slices.Contains(c.nodes, n) {
		return true
	}
	c.entered++
	if n == nil || c.entered > maxChain || len(n.Outputs()) > 1 || !elementwise(n) {
		return false
	}
	for i, v := range n.Inputs() {
		switch {
		case v == nil:
		case v.Const() != nil && single(v):
			if i == 0 || n.Op().Pointwise {
				c.rank = max(c.rank, v.Type().Rank())
			}
		case v.Type().DType == tensor.Uint8 && v.Const() == nil && !v.Producer().Is(dialect.Table):
			if c.source != nil && c.source != v {
				return false
			}
			c.source = v
		case !c.include(v.Producer()):
			return false
		}
	}
	c.nodes = append(c.nodes, n)
	return true
}

func tabulate(m *passes.Match) (*graph.Value, error) {
	var c chain
	if m.Root.Output(0).Type().DType != tensor.Uint8 || !c.include(m.Root) || c.source == nil ||
		c.rank > max(0, c.source.Type().Rank()) {
		return nil, nil
	}
	codes := make([]uint8, 256)
	for i := range codes {
		codes[i] = uint8(i)
	}
	table, err := evaluate(m, c.nodes, c.source, tensor.Of(codes))
	switch {
	case err != nil:
		return nil, err
	case bytes.Equal(table.Bytes(), codes):
		return c.source, nil
	}
	function := c.nodes[max(0, len(c.nodes)-2)]
	return m.Named(function.Name()).With(graph.Attrs{"table": table}).Op(dialect.Table, c.source), nil
}

// swapArithmetic rewrites
//
//	Q(Op(DQ(a), ...))  to  IntOp(a, ...)
//
// for each operator whose [graph.Quantization] names an integer operator.
var swapArithmetic = passes.Rewrite("swap-arithmetic", "Swap cheap operators for integer ones.", passes.Rule{
	Name:  "arithmetic",
	Match: q + "(y:*(...), ...)",
	Rewrite: func(m *passes.Match) (*graph.Value, error) {
		n := m.Producer("y")
		to, ok := quantizesBy(m.Root)
		role := layer.Rule(n)
		if !ok || role.Role != graph.Arithmetic || role.Twin == "" || len(n.Outputs()) > 1 {
			return nil, nil
		}
		var inputs []*graph.Value
		for _, i := range role.Inputs {
			codes, from, ok := codesOf(m.Builder, n.Input(i))
			if !ok {
				return nil, passes.Decline("input %d of %v is not in 8 bits, with one constant scale", i, n)
			}
			inputs = append(inputs, withParams(from, codes)...)
		}
		inputs = withParams(to, inputs...)
		for i, v := range n.Inputs() {
			if !slices.Contains(role.Inputs, i) {
				inputs = append(inputs, v)
			}
		}
		return m.Named(n.Name()).With(n.Attrs()).Op(role.Twin, inputs...), nil
	},
})
