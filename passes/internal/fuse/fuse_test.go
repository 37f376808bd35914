package fuse_test

import (
	"testing"

	"github.com/qcompile/qcompile/passes/internal/fold"
	"github.com/qcompile/qcompile/passes/internal/fuse"
	"github.com/qcompile/qcompile/passes/passtest"
	"github.com/qcompile/qcompile/tensor"
)

func TestLinear(t *testing.T) {
	passtest.RunFile(t, "testdata/linear.txt", passtest.Case{}, fuse.Linear, fold.Constants)
}

func TestAffine(t *testing.T) {
	c := passtest.Case{HideFloats: true}
	passtest.RunFile(t, "testdata/affine.txt", c, fold.Expand, fold.Constants, fuse.Affine)
}

func TestPad(t *testing.T) {
	passtest.RunFile(t, "testdata/pad.txt", passtest.Case{}, fuse.Pad)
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
