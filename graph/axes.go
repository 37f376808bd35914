package graph

import "slices"

// An AxisUse says which axes of its data a node works along. The node treats the positions along every other axis
// alike and apart, and its results have the data's axes in the data's order. So a pass may reorder those axes, as long
// as it tells the node where the ones that it works along have gone.
type AxisUse struct {
	// Data lists the inputs that have the axes. The default is input 0 alone.
	Data []int
	// Along lists the axes that the node works along. An operator may count them from the end; [Node.AxisUse] counts
	// them from the start. For an [Op.ShapeOnly] operator, they are those whose sizes it returns.
	Along []int
	// Attr is the attribute that names the axes in Along, as an int or a list. Input, if not 0, is the input that does.
	// With neither, the node can work along no others.
	Attr  string
	Input int
	// Drops says that the results lack the axes in Along.
	Drops bool
	// PrefersLast says that the kernel is much faster along the last axis than along any other.
	PrefersLast bool
	// ChannelsLast names the operator that does the same, with the same attributes and other inputs, to data whose
	// second axis has been moved to the end.
	ChannelsLast string
}

// AxisUse returns what n's operator declares of its axes, if n is not nil and they are known before a run.
func (n *Node) AxisUse() (AxisUse, bool) {
	if n == nil || n.op.Axes == nil || n.Input(0).Type().Unranked {
		return AxisUse{}, false
	}
	use, known := n.op.Axes(n)
	if !known {
		return AxisUse{}, false
	}
	if use.Data == nil {
		use.Data = []int{0}
	}
	var err error
	use.Along, err = Axes(use.Along, n.Input(0).Type().Rank())
	return use, err == nil
}

// AlongLastAxis reports whether n works along the last axis of its data, and along no other.
func (n *Node) AlongLastAxis() bool {
	use, known := n.AxisUse()
	return known && slices.Equal(use.Along, []int{n.Input(0).Type().Rank() - 1})
}
