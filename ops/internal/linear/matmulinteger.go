package linear

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"unsafe"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/broadcast"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

// matMulInteger takes the zero points from both operands and multiplies in 16 bits, which suits any operands.
// Lowering gives those with a constant matrix to IntLinear.
var matMulInteger = &graph.Op{
	Name: "MatMulInteger", Since: 10, Inputs: rule.Between(2, 4), Outputs: rule.Exactly(1),
	Infer: inferWordProduct(tensor.Int32),
	Prepare: func(*graph.Node) (graph.Kernel, error) {
		return func(c *graph.Call) (graph.Step, error) {
			return multiplyWords(c, func(at, stride int) gemm.Output {
				return gemm.Output{Int32: gemm.Matrix[int32]{Data: tensor.Data[int32](c.Out[0])[at:], Stride: stride}}
			})
		}, nil
	},
}

var intMatMul = &graph.Op{
	Name: dialect.IntMatMul, Inputs: rule.Exactly(4), Outputs: rule.Exactly(1), Attrs: graph.Attrs{"scale": float32(1)},
	Infer: func(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		if in[0].DType != tensor.Uint8 || in[1].DType != tensor.Uint8 || in[2].Rank() != 0 || in[3].Rank() != 0 {
			return nil, errors.New("its operands must be uint8, with scalar zero points")
		}
		return inferWordProduct(tensor.Float32)(n, in)
	},
	Prepare: func(n *graph.Node) (graph.Kernel, error) {
		scale := n.Float("scale")
		return func(c *graph.Call) (graph.Step, error) {
			if a := c.In[0].Shape(); a[len(a)-1] > math.MaxInt32/(math.MaxUint8*math.MaxUint8) {
				left, widenLeft := dequantized(c, 0, scale)
				right, widenRight := dequantized(c, 1, 1)
				return split.Sequence(widenLeft, widenRight, floatMatMul(nil, gemm.KN)(c, left, right)), nil
			}
			y := tensor.Data[float32](c.Out[0])
			return multiplyWords(c, func(at, stride int) gemm.Output {
				return gemm.Output{Float32: gemm.Matrix[float32]{Data: y[at:], Stride: stride}, Alpha: scale}
			})
		}, nil
	},
}

// dequantized returns an operand of an IntMatMul as float32, and the step that makes that.
func dequantized(c *graph.Call, operand int, scale float32) (*tensor.Tensor, graph.Step) {
	codes, zero := c.In[operand], c.In[2+operand].Bytes()
	real := split.Tensor(c, tensor.Float32, codes.Shape()...)
	return real, func() error {
		vec.Dequantize(tensor.Data[float32](real), codes.Bytes(), vec.Scalar(scale), zero[0])
		return nil
	}
}

func inferWordProduct(result tensor.DType) func(*graph.Node, []graph.Operand) ([]graph.Type, error) {
	return func(_ *graph.Node, in []graph.Operand) ([]graph.Type, error) {
		t, err := matMulType(in[0].Type, in[1].Type)
		return []graph.Type{t.As(result)}, cmp.Or(err,
			rule.DType("A", in[0], tensor.Uint8, tensor.Int8), rule.DType("A's zero point", in[2], in[0].DType),
			rule.DType("B", in[1], tensor.Uint8, tensor.Int8), rule.DType("B's zero point", in[3], in[1].DType))
	}
}

// multiplyWords returns the step of a MatMulInteger. output gives the place of the matrix that starts at an element.
func multiplyWords(c *graph.Call, output func(at, stride int) gemm.Output) (graph.Step, error) {
	left := c.In[0].Shape()
	p := batchOf(left, c.In[1].Shape(), gemm.KN)
	columns := split.Tensor(c, c.In[1].DType(), c.In[1].Shape()...)
	transpose := transposeEach(c, columns.Bytes(), c.In[1].Bytes(), p.k, p.n)
	a, widenA, errA := widened(c, c.In[0], c.In[2], left[max(0, len(left)-2):len(left)-1].Len(), p.k)
	b, widenB, errB := widened(c, columns, c.In[3], p.n, p.k)
	if err := cmp.Or(errA, errB); err != nil {
		return nil, err
	}
	right := rightSide[int16]{layout: gemm.WordLayout(p.n, p.k, nil), order: gemm.NK, data: b}
	multiply := multiplyBatch(c, p, a, right, func(at int) gemm.Output { return output(at, p.n) })
	c.Work.Integer = true
	return split.Sequence(transpose, widenA, widenB, multiply), nil
}

// widened returns the matrices of t, which are n rows of k each, less their zero points, and the step that makes them.
// There may be one zero point, one for each of the n rows, or one for each row of each matrix.
func widened(c *graph.Call, t, zeroPoints *tensor.Tensor, n, k int) ([]int16, graph.Step, error) {
	wide, rows, zeros := split.Scratch[int16](c, t.Len()), t.Len()/max(k, 1), []uint8{0}
	if zeroPoints != nil {
		zeros = zeroPoints.Bytes()
	}
	if len(zeros) != 1 && len(zeros) != n && len(zeros) != rows {
		return nil, nil, fmt.Errorf("zero points %v do not suit %v", zeroPoints, t)
	}
	var flip uint8
	if t.DType() == tensor.Int8 {
		flip = 0x80
	}
	src := t.Bytes()
	return wide, split.Range(c, rows, k, func(start, end, _ int) {
		if len(zeros) == 1 {
			center(wide[start*k:end*k], src[start*k:end*k], zeros[0], flip)
			return
		}
		for row := start; row < end; row++ {
			center(wide[row*k:][:k], src[row*k:][:k], zeros[row%len(zeros)], flip)
		}
	}), nil
}

// center sets dst to (src ^ flip) - (zero ^ flip), four at a time in a 64-bit word.
func center(dst []int16, src []uint8, zero, flip uint8) {
	const ones, signs = 0x0001000100010001, 0x8000800080008000
	flips, zeros := uint64(flip)*ones|signs, uint64(zero^flip)*ones
	words := broadcast.As[[8]byte](unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(dst))), 2*len(dst)))
	for i, four := range broadcast.As[[4]byte](src)[:len(words)] {
		w := uint64(binary.LittleEndian.Uint32(four[:]))
		w = (w | w<<16) & 0x0000ffff0000ffff
		w = (w | w<<8) & 0x00ff00ff00ff00ff
		binary.LittleEndian.PutUint64(words[i][:], ((w^flips)-zeros)^signs) // the signs keep a borrow in its lane
	}
	for i := 4 * len(words); i < len(dst); i++ {
		dst[i] = int16(src[i]^flip) - int16(zero^flip)
	}
}
