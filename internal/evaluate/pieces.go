package evaluate

import (
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// joinsPieces reports whether n is only the test of a function that is written in pieces, such as Where(x > 0, x, x/10)
// or a spline: all that depends on it ends where the pieces are put together again. The function's error shows in its
// result, and a replay could evaluate a piece outside its domain.
func joinsPieces(n *graph.Node) bool {
	if n.Output(0).Type().DType != tensor.Bool {
		return false
	}
	seen := map[*graph.Node]bool{}
	for work := slices.Clone(n.Output(0).Uses()); len(work) > 0; work = work[1:] {
		u := work[0]
		switch {
		case u.Node == nil || u.Graph != n.Graph() || u.Node.Is("TopK", "ArgMax", "ArgMin", "NonMaxSuppression"):
			return false
		case assembles(u):
			if u.Node.Is("Where") && jumps(n, u.Node) {
				return false
			}
		case !seen[u.Node]:
			seen[u.Node] = true
			for _, v := range u.Node.Outputs() {
				work = append(work, v.Uses()...)
			}
		}
	}
	return true
}

// assembles reports whether a use serves to put computed pieces in their places.
func assembles(u graph.Use) bool {
	n := u.Node
	chooses := n.Is("Where") && u.Index == 0 && (n.Input(1).Const() == nil || n.Input(2).Const() == nil)
	return n.Output(0).Type().DType.IsFloat() && (chooses || n.Is("ScatterND") && u.Index > 0)
}

// jumps reports whether a Where keeps or drops values by a test, as Where(score > 0.5, score, 0) does. Neither of its
// branches is then a function of what is tested, and they don't meet at the threshold.
//
// A test for one number, or for NaN, guards the arithmetic after it, and is never taken for that.
func jumps(test, where *graph.Node) bool {
	constant := func(v *graph.Value) bool { return v.Const() != nil }
	compared, branches := test.Inputs(), where.Inputs()[1:]
	if len(compared) != 2 || test.Is("Equal") && slices.ContainsFunc(compared, constant) {
		return false
	}
	same := func(a, b *graph.Value) bool {
		return a == b || constant(a) && constant(b) && a.Const().Equal(b.Const())
	}
	if same(compared[0], branches[0]) && same(compared[1], branches[1]) ||
		same(compared[0], branches[1]) && same(compared[1], branches[0]) {
		return false
	}
	derived := descendants(test.Graph(), arguments(compared))
	return !derived[branches[0].Producer()] && !derived[branches[1].Producer()]
}

// arguments returns the values that are not constants, each without the functions of one element around it, such as Abs.
func arguments(values []*graph.Value) (found []*graph.Value) {
	for _, v := range values {
		for n := v.Producer(); n != nil && n.Op().Pointwise && len(n.Inputs()) == 1; n = v.Producer() {
			v = n.Input(0)
		}
		if v.Const() == nil {
			found = append(found, v)
		}
	}
	return found
}
