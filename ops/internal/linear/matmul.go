package linear

import (
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

var matMul = &graph.Op{
	Name: "MatMul", Since: 1, Inputs: rule.Exactly(2), Outputs: rule.Exactly(1),
	Infer: func(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		if err := rule.SameDType(in...); err != nil {
			return nil, err
		}
		t, err := matMulType(in[0].Type, in[1].Type)
		return []graph.Type{t}, err
	},
	Prepare: func(n *graph.Node) (graph.Kernel, error) {
		kernel, err := prepareMatMul(n.Input(1), gemm.KN)
		return func(c *graph.Call) (graph.Step, error) { return kernel(c, c.In[0], c.In[1]), nil }, err
	},
	Packs: packsFloatMatrix,
}

func matMulType(a, b graph.Type) (graph.Type, error) {
	if a.Unranked || b.Unranked {
		return graph.Type{DType: a.DType, Unranked: true}, nil
	}
	aBatch, bBatch := max(0, a.Rank()-2), max(0, b.Rank()-2)
	t, err := rule.Broadcast(graph.Type{DType: a.DType, Dims: a.Dims[:aBatch]}, graph.Type{Dims: b.Dims[:bBatch]})
	if _, ok := graph.Unify(a.Dim(-1), b.Dim(bBatch)); !ok || err != nil || a.Rank() == 0 || b.Rank() == 0 {
		return graph.Type{}, fmt.Errorf("can't multiply %v by %v", a, b)
	}
	t.Dims = slices.Concat(t.Dims, a.Dims[aBatch:a.Rank()-1], b.Dims[bBatch+1:])
	return t, nil
}

// A batch is a list of products of an m×k matrix of A by a k×n matrix of B.
type batch struct {
	m, k, n int
	a, b    []int // which matrix each product takes
}

// matrices returns the batch axes of B, and the size of its matrices, which are stored in the given order.
func matrices(b tensor.Shape, order gemm.Order) (axes tensor.Shape, k, n int) {
	if len(b) == 1 {
		return nil, b[0], 1
	}
	axes, k, n = b[:len(b)-2], b[len(b)-2], b[len(b)-1]
	if order == gemm.NK {
		k, n = n, k
	}
	return axes, k, n
}

func batchOf(a, b tensor.Shape, order gemm.Order) batch {
	bAxes, k, n := matrices(b, order)
	if bAxes.Len() == 1 {
		return batch{a[:len(a)-1].Len(), k, n, []int{0}, []int{0}}
	}
	aAxes := a[:max(0, len(a)-2)]
	t, _ := rule.Broadcast(graph.Type{Dims: graph.Dims(aAxes...)}, graph.Type{Dims: graph.Dims(bAxes...)})
	axes, _ := t.Shape()
	return batch{a[len(aAxes) : len(a)-1].Len(), k, n, broadcastIndex(aAxes, axes), broadcastIndex(bAxes, axes)}
}

func (p batch) macs() int64 { return int64(len(p.a)*p.m*p.n) * int64(p.k) }

// broadcastIndex returns, for each element of a tensor of shape to, the element of shape from that is broadcast to it.
func broadcastIndex(from, to tensor.Shape) []int {
	index, stride := make([]int, 1, to.Len()+1), 1
	for back := 1; back <= len(to); back++ {
		step := 0
		if back <= len(from) && from[len(from)-back] > 1 {
			step, stride = stride, stride*from[len(from)-back]
		}
		inner := len(index)
		for i := range (to[len(to)-back] - 1) * inner {
			index = append(index, index[i]+step)
		}
	}
	return index
}

// A matMulKernel returns the step that fills c's output with a·b.
type matMulKernel func(c *graph.Call, a, b *tensor.Tensor) graph.Step

func prepareMatMul(b *graph.Value, order gemm.Order) (matMulKernel, error) {
	if t := b.Const(); t != nil && t.Rank() == 0 { // the shape rule can't tell while the other operand has no rank
		return nil, fmt.Errorf("an operand is %v, want at least a vector", t)
	}
	switch d := b.Type().DType; d {
	case tensor.Float32:
		return floatMatMul(b.Const(), order), nil
	case tensor.Float64:
		return plainMatMul[float64](order), nil
	case tensor.Int32:
		return plainMatMul[int32](order), nil
	case tensor.Int64:
		return plainMatMul[int64](order), nil
	case tensor.Uint32:
		return plainMatMul[uint32](order), nil
	case tensor.Uint64:
		return plainMatMul[uint64](order), nil
	default:
		return nil, fmt.Errorf("products of %v are not supported", d)
	}
}

func plainMatMul[T tensor.Number](order gemm.Order) matMulKernel {
	return func(c *graph.Call, left, right *tensor.Tensor) graph.Step {
		p := batchOf(left.Shape(), right.Shape(), order)
		a, b, y := tensor.Data[T](left), tensor.Data[T](right), tensor.Data[T](c.Out[0])
		down, across := p.n, 1
		if order == gemm.NK {
			down, across = 1, p.k
		}
		c.Work = graph.Work{Kernel: "plain", MACs: p.macs()}
		return split.Range(c, len(p.a)*p.m, p.k*p.n, func(start, end, _ int) {
			for row := start; row < end; row++ {
				sums, weights := y[row*p.n:][:p.n], b[p.b[row/p.m]*p.k*p.n:]
				clear(sums)
				for k, v := range a[(p.a[row/p.m]*p.m+row%p.m)*p.k:][:p.k] {
					for j := range sums {
						sums[j] += v * weights[k*down+j*across]
					}
				}
			}
		})
	}
}

// A rightSide is the matrices of B, as the product kernels take them.
type rightSide[T int16 | float32] struct {
	layout gemm.Layout[T]
	order  gemm.Order
	data   []T
	packed []gemm.Weights[T] // of a constant
}

func (r rightSide[T]) pack(memory []byte, i int) gemm.Weights[T] {
	if r.packed != nil {
		return r.packed[i]
	}
	n, k := r.layout.Shape()
	b := gemm.Matrix[T]{Data: r.data[i*n*k:], Stride: n}
	if r.order == gemm.NK {
		b.Stride = k
	}
	return gemm.PackInto(memory, r.layout, b, r.order)
}

func floatMatMul(constant *tensor.Tensor, order gemm.Order) matMulKernel {
	side := func(b *tensor.Tensor) rightSide[float32] {
		_, k, n := matrices(b.Shape(), order)
		return rightSide[float32]{layout: gemm.FloatLayout(n, k, nil), order: order, data: tensor.Data[float32](b)}
	}
	var packed []gemm.Weights[float32]
	if constant != nil && constant.Len() > 0 {
		axes, _, _ := matrices(constant.Shape(), order)
		for i, r := 0, side(constant); i < axes.Len(); i++ {
			packed = append(packed, r.pack(make([]byte, r.layout.Bytes()), i))
		}
	}
	return func(c *graph.Call, a, b *tensor.Tensor) graph.Step {
		p, r, y := batchOf(a.Shape(), b.Shape(), order), side(b), tensor.Data[float32](c.Out[0])
		r.packed = packed
		return multiplyBatch(c, p, tensor.Data[float32](a), r, func(at int) gemm.Output {
			return gemm.Output{Float32: gemm.Matrix[float32]{Data: y[at:], Stride: p.n}}
		})
	}
}

// multiplyBatch returns the step that computes a batch. output gives the place of the result that starts at an element.
// Workers share out the products or, if there is only one, its parts.
func multiplyBatch[T int16 | float32](
	c *graph.Call, p batch, a []T, b rightSide[T], output func(at int) gemm.Output,
) graph.Step {
	c.Work = graph.Work{Kernel: b.layout.Name(), MACs: p.macs()}
	room := 0
	if b.packed == nil {
		room = b.layout.Bytes()
	}
	if len(p.a) == 1 {
		w, memory := &gemm.Weights[T]{Layout: b.layout}, c.Scratch(room)
		return split.Sequence(func() error {
			*w = b.pack(memory, 0)
			return nil
		}, multiplyRows(c, gemm.Matrix[T]{Data: a, Stride: p.k}, p.m, w, new(output(0))))
	}
	scratch := split.PerWorker[byte](c, room+b.layout.ScratchBytes(p.m))
	weights, outputs := make([]gemm.Weights[T], c.Workers()), make([]gemm.Output, c.Workers())
	return split.Range(c, len(p.a), p.m*b.layout.Work(), func(start, end, worker int) {
		w, out := &weights[worker], &outputs[worker]
		for i := start; i < end; i++ {
			if i == start || p.b[i] != p.b[i-1] {
				*w = b.pack(scratch[worker][:room], p.b[i])
			}
			*out = output(i * p.m * p.n)
			w.Multiply(gemm.Matrix[T]{Data: a[p.a[i]*p.m*p.k:], Stride: p.k}, p.m, out, scratch[worker][room:])
		}
	})
}
