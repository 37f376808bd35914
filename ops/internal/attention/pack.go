package attention

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

var packOp = &graph.Op{
	Name: dialect.Pack, Inputs: rule.Between(2, graph.Many), Outputs: rule.Exactly(dialect.PackPlaces + 1),
	Attrs: graph.Attrs{"hidden": float32(dialect.AbsorbingMask)},
	Infer: func(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		x, one, count := in[0], graph.Fixed(1), graph.Dim{}
		err := cmp.Or(checkRows(x), checkMask(in[1], x.Dim(0), one, one, x.Dim(1)))
		for _, weights := range in[2:] {
			asMask := graph.Type{DType: weights.DType, Dims: append([]graph.Dim{one}, weights.Dims...)}
			err = cmp.Or(err, checkMask(graph.Operand{Type: asMask}, x.Dim(0), x.Dim(1), one))
		}
		return []graph.Type{
			dialect.PackTokens: {DType: x.DType, Dims: []graph.Dim{one, count, x.Dim(2)}},
			dialect.PackMask:   {DType: tensor.Float32, Dims: []graph.Dim{one, one, one, count}},
			dialect.PackStarts: {DType: tensor.Int64, Dims: []graph.Dim{x.Dim(0), one}},
			dialect.PackPlaces: {DType: tensor.Int64, Dims: []graph.Dim{count}},
		}, err
	},
	Prepare: func(n *graph.Node) (graph.Kernel, error) {
		return func(c *graph.Call) (graph.Step, error) { return pack(c, n.Float("hidden")) }, nil
	},
}

func checkRows(x graph.Operand) error {
	if !x.Unranked && x.Rank() != 3 {
		return fmt.Errorf("the rows are %v, want rank 3", x.Type)
	}
	return nil
}

// A packer finds the rows that one call keeps.
type packer struct {
	length  int
	hidden  float32
	mask    mask
	weights []mask // each has its positions as keys
	starts  []int64
	places  []int64
}

func (p *packer) find() {
	p.places = p.places[:0]
	for s := range p.starts {
		p.starts[s] = int64(len(p.places))
		_, peak := vec.MinMax(p.mask.keys(s, p.length)) // a row that masks all its keys alike hides none
		floor := max(peak+p.hidden, -math.MaxFloat32)
		for i := range p.length {
			weighted := func(w mask) bool { return w.at(s, i) != 0 }
			if i == 0 || !(p.mask.at(s, i) < floor) || slices.ContainsFunc(p.weights, weighted) {
				p.places = append(p.places, int64(s*p.length+i))
			}
		}
	}
}

func pack(c *graph.Call, hidden float32) (graph.Step, error) {
	x := c.In[0]
	batch, length, width := x.Shape()[0], x.Shape()[1], x.Shape()[2]
	if batch > 0 && length == 0 {
		return nil, fmt.Errorf("the sequences of %v are empty", x)
	}
	p := &packer{
		length: length, hidden: hidden, mask: maskOf(c.In[1]),
		starts: tensor.Data[int64](c.Out[dialect.PackStarts]), places: split.Scratch[int64](c, batch*length),
	}
	for _, w := range c.In[2:] {
		p.weights = append(p.weights, maskOf(w.Reshape(w.Shape()[0], 1, 1, w.Shape()[1])))
	}
	shapes := [...]tensor.Shape{
		dialect.PackTokens: {1, 0, width}, dialect.PackMask: {1, 1, 1, 0}, dialect.PackPlaces: {0},
	}
	size := width * x.DType().Size()
	return func() error {
		p.find()
		count := len(p.places)
		shapes[dialect.PackTokens][1], shapes[dialect.PackMask][3], shapes[dialect.PackPlaces][0] = count, count, count
		tokens, err1 := c.Output(dialect.PackTokens, x.DType(), shapes[dialect.PackTokens])
		masks, err2 := c.Output(dialect.PackMask, tensor.Float32, shapes[dialect.PackMask])
		places, err3 := c.Output(dialect.PackPlaces, tensor.Int64, shapes[dialect.PackPlaces])
		if err := cmp.Or(err1, err2, err3); err != nil {
			return err
		}
		copy(tensor.Data[int64](places), p.places)
		added := tensor.Data[float32](masks)
		for i, place := range p.places {
			copy(tokens.Bytes()[i*size:][:size], x.Bytes()[int(place)*size:])
			added[i] = p.mask.at(int(place)/length, int(place)%length)
		}
		return nil
	}, nil
}

var unpackOp = &graph.Op{
	Name: dialect.Unpack, Inputs: rule.Between(3, 4), Outputs: rule.Exactly(1),
	Infer: func(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		tokens, x := in[0], in[2]
		return []graph.Type{{DType: tokens.DType, Dims: []graph.Dim{x.Dim(0), x.Dim(1), tokens.Dim(2)}}},
			cmp.Or(checkRows(tokens), rule.DType("a place", in[1], tensor.Int64), checkRows(x), checkMask(in[3]))
	},
	Prepare: func(*graph.Node) (graph.Kernel, error) { return unpack, nil },
}

func unpack(c *graph.Call) (graph.Step, error) {
	tokens, places, mask, y := c.In[0].Bytes(), tensor.Data[int64](c.In[1]), maskOf(c.In[3]), c.Out[0].Bytes()
	size := c.Out[0].Shape()[2] * c.Out[0].DType().Size()
	return func() error {
		done := 0
		for i, place := range places {
			if at := int(place) * size; mask.data == nil || !(mask.at(0, i) < dialect.PaddingMask) {
				clear(y[done:at])
				done = at + copy(y[at:][:size], tokens[i*size:])
			}
		}
		clear(y[done:])
		return nil
	}, nil
}
