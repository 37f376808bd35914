package rule

import "github.com/qcompile/qcompile/graph"

// Misfit returns the error of a nested node's shape rule. Inference leaves that for a run that reaches the node to
// report, so until then its operands must not be rewritten or packed.
func Misfit(n *graph.Node) error {
	if n.Graph().Owner() == nil {
		return nil
	}
	var in []graph.Operand
	for _, v := range n.Inputs() {
		in = append(in, v.Operand())
	}
	_, err := n.Infer(in)
	return err
}
