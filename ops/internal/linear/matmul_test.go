package linear_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/ops/opstest"
)

func TestProducts(t *testing.T) {
	const a, b = `float32[2,2] {1, 2, 3, 4}`, `float32[2,3] {1, 0, 2, 0, 1, 3}`
	opstest.Check(t, []opstest.Case{
		{Node: `MatMul(` + a + `, ` + b + `)`, Want: `float32[2,3] {1, 2, 8, 3, 4, 18}`},
		{Node: `MatMul([1, 2], [3, 4])`, Want: `int64[] {11}`},
		{Node: `MatMul(float32[2] {1, 2}, float32[2,2,1] {1, 2, 3, 4})`, Want: `float32[2,1] {5, 11}`},
		{Node: `MatMul(float32[1,0] {}, float32[0,2] {})`, Want: `float32[1,2] {0, 0}`},
		{Node: `MatMul(` + b + `, ` + a + `)`, Err: "can't multiply"},
		{
			Node: `Gemm(` + a + `, ` + b + `, float32[2,1] {10, 20}) {transA: 1, alpha: 2, beta: 0.5}`,
			Want: `float32[2,3] {7, 11, 27, 14, 18, 42}`,
		},
		{Node: `Gemm(int32[1,2] {1, 2}, int32[2,2] {1, 2, 3, 4}, int32[] {1}) {transB: 1}`, Want: `int32[1,2] {6, 12}`},
		{Node: `Gemm(` + a + `, ` + b + `, ` + a + `)`, Err: "does not broadcast"},
		{
			Node: `qcompile.Linear(` + a + `, ` + b + `, float32[3] {1, 1, 2})`,
			Want: `float32[2,3] {2, 3, 10, 4, 5, 20}`,
		},
		{Node: `qcompile.Linear(float32[2] {1, 2}, ` + b + `, float32[3] {1, 1, 2})`, Want: `float32[3] {2, 3, 10}`},
		{Node: `qcompile.Linear(` + a + `, ` + b + `, float32[2] {1, 1})`, Err: "the bias"},
		{
			Node: `MatMulInteger(uint8[1,2] {255, 255}, int8[2,2] {127, -128, 127, -128})`,
			Want: `int32[1,2] {64770, -65280}`,
		},
		{
			Node: `MatMulInteger(int8[2,1] {-128, 5}, uint8[1,2] {0, 9}, int8[2] {127, 1}, uint8[2] {255, 1})`,
			Want: `int32[2,2] {65025, -2040, -1020, 32}`,
		},
		{Node: `MatMulInteger(uint8[2,1] {1, 5}, uint8[1,1] {3}, uint8[3] {1, 2, 3})`, Err: "zero points"},
	})
}

func TestEinsum(t *testing.T) {
	const a, v = `float32[2,2] {1, 2, 3, 4}`, `float32[2] {1, 10}`
	einsum := func(equation string, operands ...string) string {
		return fmt.Sprintf("Einsum(%s) {equation: %q}", strings.Join(operands, ", "), equation)
	}
	opstest.Check(t, []opstest.Case{
		{Node: einsum("ji", a), Want: `float32[2,2] {1, 3, 2, 4}`},
		{Node: einsum("ii", a), Want: `5`},
		{Node: einsum("...i, i -> ...", a, v), Want: `float32[2] {21, 43}`},
		{Node: einsum("i,j", v, v), Want: `float32[2,2] {1, 10, 10, 100}`},
		{Node: einsum("ij,ij->", a, a), Want: `30`},
		{Node: einsum("i,ij,jk->k", v, a, a), Want: `float32[2] {157, 230}`},
		{Node: einsum("ij,jik->k", a, `float32[2,2,2] {1, 0, 0, 1, 10, 0, 0, 10}`), Want: `float32[2] {21, 43}`},
		{Node: einsum("i,jik->kj", v, `float32[2,2,1] {1, 2, 3, 4}`), Want: `float32[1,2] {21, 43}`},
		{Node: einsum("hd,hde->eh", a, `float32[2,2,1] {1, 10, 100, 1000}`), Want: `float32[1,2] {21, 4300}`},
		{Node: einsum("ij->k", a), Err: "in no operand"},
		{Node: einsum("i", a), Err: "does not fit"},
	})
}

func TestEinsumBroadcastsSummedAxis(t *testing.T) {
	got, err := opstest.Run(opstest.Parse(t, `graph() {
		square = float32[2,2] {1, 2, 3, 4}
		row = float32[1,2] {1, 10}
		column = float32[2,1] {1, 10}
		byRow = Einsum(square, row) {equation: "ij,jk->ik"}
		wantByRow = float32[2,2] {3, 30, 7, 70}
		byColumn = Einsum(column, square) {equation: "ij,jk->ik"}
		wantByColumn = float32[2,2] {4, 6, 40, 60}
		return byRow, wantByRow, byColumn, wantByColumn
	}`))
	for i := 0; i < len(got) && err == nil; i += 2 {
		err = near.Compare(got[i], got[i+1])
	}
	if err != nil {
		t.Error(err)
	}
}

// TestBatchedProducts holds the kernels to the plain loop that other element types take.
func TestBatchedProducts(t *testing.T) {
	for _, shapes := range [][2]string{
		{"3,1,7,33", "2,33,70"}, {"2,5,40", "40,19"}, {"9,40", "3,40,19"}, {"130,300", "300,70"},
	} {
		for _, c := range []struct{ op, from, wide string }{{"MatMul", "float32", "11"},
			{"MatMulInteger", "int8", "6"}} {
			got, err := opstest.Run(opstest.Parse(t, fmt.Sprintf(`graph() {
				a = %[1]s[%[2]s] {...}
				b = %[1]s[%[3]s] {...}
				packed = %[4]s(a, b)
				unknown = Identity(b)
				late = %[4]s(a, unknown)
				wideA = Cast(a) {to: %[5]s}
				wideB = Cast(b) {to: %[5]s}
				plain = MatMul(wideA, wideB)
				want = CastLike(plain, packed)
				return packed, late, want
			}`, c.from, shapes[0], shapes[1], c.op, c.wide)))
			for i := 0; i < 2 && err == nil; i++ {
				err = near.Compare(got[i], got[2])
			}
			if err != nil {
				t.Errorf("%s of %v: %v", c.op, shapes, err)
			}
		}
	}
}
