package graph

// A Motion is a way to make outputs of copies of input elements, with no arithmetic. It works on quantized codes as it
// does on the real values that they stand for.
type Motion uint8

// The motions. All but Joins copy from input 0 alone.
const (
	// Rearranges gives each element exactly once, in one output: Reshape, Transpose.
	Rearranges Motion = iota + 1
	// Selects gives some of the elements in each output: Slice, Split, Gather.
	Selects
	// Repeats broadcasts or tiles the input, so that it changes nothing unless it changes the shape: Expand, Tile.
	Repeats
	// Pads adds or removes elements at the edges. Those that it adds are copies, or the value of input [Op.Fill].
	Pads
	// Joins puts all its inputs side by side: Concat.
	Joins
	// Maximizes gives the greatest element of each window: MaxPool.
	Maximizes
)

// Moves returns the motion of n, which may be nil, or 0 if it has none.
func (n *Node) Moves() Motion {
	if n == nil {
		return 0
	}
	return n.op.Moves
}

// ReadsElements reports whether u needs more of its value than the shape.
func (u Use) ReadsElements() bool { return u.Node == nil || !u.Node.op.ShapeOnly }

// A Scaling says how positive factors on a node's inputs pass through to its first output. The factors may differ along
// any axis that is not in Mixed, and line up as the inputs broadcast. The zero Scaling passes none.
type Scaling struct {
	// Through lists sets of inputs. To multiply all the inputs of any one set is to multiply the result: {{0, 1}} for a
	// sum, and {{0}, {1}} for a product.
	Through [][]int
	// Mixed lists the axes, counted from the start, along which the node moves or combines elements.
	Mixed []int
	// Affine lists the gain and the bias that a normalization applies last. They are such a set too.
	Affine []int
}

// Scaling returns what the operator of n, which may be nil, declares of factors.
func (n *Node) Scaling() Scaling {
	if n == nil || n.op.Scaling == nil {
		return Scaling{}
	}
	return n.op.Scaling(n)
}

// A Filter describes a convolution or a dense layer: input 0 is its data, input 1 its weights, and any input 2 a bias
// for each output channel. The first two axes of the weights count channels, and the others taps. The data and the
// result have as many axes after their channels as the weights have for taps.
type Filter struct {
	// OutputsFirst says that the weights' first axis counts output channels, and the second the input channels of one
	// group. Otherwise the first counts input channels, and the second the output channels of one group.
	OutputsFirst bool
	// Groups is at least 1.
	Groups int
}
