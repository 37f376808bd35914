package fuse_test

import (
	"strings"
	"testing"

	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/internal/fold"
	"github.com/qcompile/qcompile/passes/internal/fuse"
	"github.com/qcompile/qcompile/passes/passtest"
	"github.com/qcompile/qcompile/tensor"
)

// check takes pairs of statements and the operators that they become, or "" if they stay.
func check(t *testing.T, pipeline passes.Pipeline, cases ...[2]string) {
	t.Helper()
	for _, c := range cases {
		passtest.Run(t, passtest.Case{
			Graph: `graph(x: float32[n,4,4,4], v: float32[n,4], k: float32[4,4,1,1]) {
				w = float32[4,4,3,3] {...}  m = float32[4,4] {...}  b = float32[4] {...}
				each = float32[4,1,1] {1, 2, -3, 4}
				` + c[0] + " return y }",
			WantOps: strings.ReplaceAll(c[1], "Linear", "qcompile.Linear"), Unchanged: c[1] == "",
		}, pipeline...)
	}
}

func TestLinear(t *testing.T) {
	check(t, passes.Pipeline{fuse.Linear, fold.Constants}, [][2]string{
		{"y = MatMul(x, m)", "Linear"},
		{"y = MatMul(x, b)", ""},
		{"y = MatMul(m, x)", ""},
		{"y = MatMul(float32[64,4] {...}, x)", "Transpose Linear Transpose"},
		{"y = MatMul(x, float32[1,4,5] {...})", "Linear"},
		{"y = MatMul(v, float32[1,4,5] {...})", ""},
		{"y = Gemm(v, m, b) {transB: 1}", "Linear"},
		{"y = Gemm(v, m, v) {beta: 0}", "Linear"},
		{"y = Gemm(v, float32[3,4] {...}, 1) {transA: 1, alpha: 2, beta: 3}", "Transpose Linear Mul Add"},
	}...)
	passtest.Run(t, passtest.Case{Graph: `graph(x: float32[n,4]) {
		w = DequantizeLinear(int8[2,4] {...}, float32[2] {0.5, 0.25}) {axis: -2}
		y = Gemm(x, w) {transB: 1}
		return y }`, WantOps: "DequantizeLinear qcompile.Linear"}, fuse.Linear, fold.Constants, fuse.Linear)
}

func TestAffine(t *testing.T) {
	const norm = " y = BatchNormalization(a, b, float32[4] {...}, float32[4] {...}, float32[4] {1, 2, 3, 0})"
	check(t, passes.Pipeline{fold.Expand, fold.Constants, fuse.Affine}, [][2]string{
		{"a = Conv(x, w, b)" + norm, "Conv"},
		{"a = Conv(x, float32[4,1,3,3] {...}) {group: 4}" + norm, "Conv"},
		{"a = ConvTranspose(x, float32[4,2,2,2] {...}, b) {group: 2}" + norm, "ConvTranspose"},
		{"a = qcompile.Linear(v, m)" + norm, "Linear"},
		{"a = qcompile.Linear(x, m)" + norm, "Linear Mul Add"},
		{"a = Conv(x, k)" + norm, "Conv Mul Add"},
		{"a = Conv(x, w, b)  p = Mul(each, a)  q = Sub(p, each)  r = Div(q, 3)  y = Add(r, each)", "Conv"},
		{"a = Conv(x, k)  y = Add(a, each)", "Conv"},
		{"a = qcompile.Linear(x, m)  y = Add(b, a)", "Linear"},
		{"a = Conv(x, w) {pads: [1, 1, 1, 1]}  y = Add(a, b)", ""},
		{"a = Conv(x, w)  y = Sub(each, a)", ""},
		{"a = Conv(x, w)  y = Div(a, 0)", ""},
		{"a = Conv(x, w)  y = Add(a, float32[1,1,1,1,1] {1})", ""},
		{"a = Conv(x, w)  p = Add(a, 1)  y = Mul(p, a)", ""},
		{"a = Conv(x, w)  p = Mul(a, 2)  q = Conv(x, w, b)  y = Add(p, q)", ""},
	}...)
}

func TestPad(t *testing.T) {
	const pad = "a = Pad(x, [0, 0, 1, 2, 0, 0, 3, 0]"
	check(t, passes.Pipeline{fuse.Pad}, [][2]string{
		{pad + ")  y = Conv(a, w, b) {pads: [1, 0, 0, 1], strides: [2, 2]}", "Conv"},
		{pad + `, 0)  y = Conv(a, w) {auto_pad: "VALID"}`, "Conv"},
		{pad + `)  y = Conv(a, w) {auto_pad: "VALID", pads: [1, 1, 1, 1]}`, ""},
		{pad + ", 1)  y = Conv(a, w)", ""},
		{pad + `) {mode: "edge"}  y = Conv(a, w)`, ""},
		{pad + `)  y = Conv(a, w) {auto_pad: "SAME_UPPER"}`, ""},
		{"a = Pad(x, [1, 0, 0, 0, 0, 0, 0, 0])  y = Conv(a, w)", ""},
		{"a = Pad(x, [0, 0, -1, 0, 0, 0, 0, 0])  y = Conv(a, w)", ""},
	}...)
}

func TestScalesFollowTheirAxisThroughAnyTranspose(t *testing.T) {
	for _, attrs := range []string{"", "{perm: [-1, -2]}"} {
		passtest.Run(t, passtest.Case{Graph: `graph(x: float32[n,2]) {
			w = DequantizeLinear(int8[2,2] {...}, float32[2] {0.5, 0.125}) {axis: 0}
			turned = Transpose(w) ` + attrs + `
			y = MatMul(x, turned)
			return y }`, WantOps: "DequantizeLinear qcompile.Linear"}, fuse.Linear, fold.Constants, fuse.Linear)
	}
}

func TestAffineKeepsConstantsFinite(t *testing.T) {
	passtest.Run(t, passtest.Case{
		Graph: `graph(x: float32[2,1]) {
			a = qcompile.Linear(x, float32[1,2] {1e20, 2e20})
			y = Mul(a, 1e20)
			return y }`,
		Inputs:   map[string]*tensor.Tensor{"x": tensor.Of([]float32{0, 1e-20}, 2, 1)},
		Declined: "would not be finite",
	}, fuse.Affine)
}
