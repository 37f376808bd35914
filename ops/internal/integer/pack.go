package integer

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

// A packing says how Pack stores codes along an axis. Each group of codes is one number, whose digits they are, and the
// numbers follow each other in a stream of bits. Lower digits and bits come first.
type packing struct {
	radix        uint64
	group, width int // the codes of a number, and its bits
}

func packingOf(n *graph.Node) (packing, error) {
	radix, group := n.Int("radix"), n.Int("group_size")
	if n.Has("bits") == n.Has("radix") || n.Has("radix") != n.Has("group_size") {
		return packing{}, errors.New("it must have either bits, or radix and group_size")
	}
	if n.Has("bits") {
		if n.Int("bits") < 1 || n.Int("bits") > 8 {
			return packing{}, fmt.Errorf("bits is %d, want 1 to 8", n.Int("bits"))
		}
		radix, group = 1<<n.Int("bits"), 1
	}
	if radix < 2 || radix > 256 || group < 1 {
		return packing{}, fmt.Errorf("radix is %d and group_size %d, want 2 to 256 and at least 1", radix, group)
	}
	numbers := uint64(1)
	for range group {
		if numbers > math.MaxInt64/uint64(radix) {
			return packing{}, fmt.Errorf("%d digits of radix %d don't fit 63 bits", group, radix)
		}
		numbers *= uint64(radix)
	}
	return packing{uint64(radix), group, bits.Len64(numbers - 1)}, nil
}

// words returns the length of a row of type d that holds so many codes.
func (p packing) words(codes int, d tensor.DType) int {
	groups := (codes + p.group - 1) / p.group
	return groups/d.Bits()*p.width + (groups%d.Bits()*p.width+d.Bits()-1)/d.Bits() // which can't overflow
}

var wordTypes = []tensor.DType{tensor.Uint8, tensor.Uint32}

var packOp = &graph.Op{
	Name: "Pack", Since: 29, Inputs: rule.Exactly(1), Outputs: rule.Exactly(1),
	Attrs: graph.Attrs{"axis": -1, "bits": 0, "radix": 0, "group_size": 0, "output_type": int(tensor.Uint8)},
	Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		p, err := packingOf(n)
		d := tensor.DType(n.Int("output_type"))
		if int(d) != n.Int("output_type") || !slices.Contains(wordTypes, d) {
			err = fmt.Errorf("output_type is %d, want uint8 or uint32", n.Int("output_type"))
		}
		if err := cmp.Or(err, rule.DType("the data", in[0], tensor.Uint8)); err != nil {
			return nil, err
		}
		var length graph.Dim
		if codes, ok := in[0].Dim(n.Int("axis")).Size(); ok {
			length = graph.Fixed(p.words(codes, d))
		}
		return withLength(n, in[0].As(d), length)
	},
	Prepare: byRows(func(p packing, in, out row) {
		for first := 0; first < in.length; first += p.group {
			var number uint64
			for i := min(first+p.group, in.length) - 1; i >= first; i-- {
				number = number*p.radix + uint64(*in.byte(i))
			}
			for i := range p.width {
				bit := first/p.group*p.width + i
				*out.byte(bit / 8) |= byte(number>>i&1) << (bit % 8)
			}
		}
	}),
}

var unpackOp = &graph.Op{
	Name: "Unpack", Since: 29, Inputs: rule.Exactly(2), Outputs: rule.Exactly(1), Static: []int{1},
	Attrs: graph.Attrs{"axis": -1, "bits": 0, "radix": 0, "group_size": 0},
	Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		p, err := packingOf(n)
		err = cmp.Or(err, rule.DType("the data", in[0], wordTypes...), rule.DType("the count", in[1], tensor.Int64))
		if err != nil {
			return nil, err
		}
		count, known := in[1].Ints()
		if !known {
			return withLength(n, in[0].As(tensor.Uint8), graph.Dim{})
		}
		if len(count) != 1 || count[0] < 0 || count[0] > math.MaxInt/16 {
			return nil, fmt.Errorf("the count is %v, want one size", count)
		}
		want := p.words(count[0], in[0].DType)
		if _, ok := graph.Unify(in[0].Dim(n.Int("axis")), graph.Fixed(want)); !ok {
			return nil, fmt.Errorf("the data is %v, but %d codes take %d words", in[0].Type, count[0], want)
		}
		return withLength(n, in[0].As(tensor.Uint8), graph.Fixed(count[0]))
	},
	Prepare: byRows(func(p packing, in, out row) {
		for first := 0; first < out.length; first += p.group {
			var number uint64
			for i := range p.width {
				bit := first/p.group*p.width + i
				number |= uint64(*in.byte(bit / 8)>>(bit%8)&1) << i
			}
			for i := first; i < min(first+p.group, out.length); i++ {
				*out.byte(i), number = byte(number%p.radix), number/p.radix
			}
		}
	}),
}

// withLength returns t with another size along n's axis.
func withLength(n *graph.Node, t graph.Type, length graph.Dim) ([]graph.Type, error) {
	if t.Unranked {
		return []graph.Type{t}, nil
	}
	axis, err := graph.Axis(n.Int("axis"), t.Rank())
	if err != nil {
		return nil, err
	}
	t.Dims = slices.Clone(t.Dims)
	t.Dims[axis] = length
	return []graph.Type{t}, nil
}

// A row is the elements of a tensor that differ only along one axis.
type row struct {
	data                 []byte // from the first element on
	length, size, stride int    // the last two in bytes
}

func rowOf(t *tensor.Tensor, axis, index int) row {
	length, inner, size := t.Shape()[axis], t.Shape()[axis+1:].Len(), t.DType().Size()
	return row{t.Bytes()[(index/inner*length*inner+index%inner)*size:], length, size, inner * size}
}

// byte returns one of the bytes of r's elements, taken in order.
func (r row) byte(i int) *byte { return &r.data[i/r.size*r.stride+i%r.size] }

// byRows returns the evaluation that applies f to each row of the input and of the output, which starts as zeros.
func byRows(f func(p packing, in, out row)) func(*graph.Node) (graph.Kernel, error) {
	return func(n *graph.Node) (graph.Kernel, error) {
		p, err := packingOf(n)
		return func(c *graph.Call) (graph.Step, error) {
			x, y := c.In[0], c.Out[0]
			axis, _ := graph.Axis(n.Int("axis"), x.Rank()) // the shape rule has checked it
			length := y.Shape()[axis]
			zero := func() error {
				clear(y.Bytes())
				return nil
			}
			return split.Sequence(zero, split.Range(c, y.Len()/length, 8*length, func(start, end, _ int) {
				for i := start; i < end; i++ {
					f(p, rowOf(x, axis, i), rowOf(y, axis, i))
				}
			})), nil
		}, err
	}
}
