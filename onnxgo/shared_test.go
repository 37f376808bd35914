//go:build shared

package onnxgo_test

import (
	"os"
	"slices"
	"testing"

	"github.com/owulveryck/onnx-go/backend/x/gorgonnx"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/onnxgo"
)

func TestClassifiesDigitsAsGorgoniaDoes(t *testing.T) {
	const folder = "../../shared/data/wild/mnist_cntk/"
	file, err := os.ReadFile(folder + "model.onnx")
	check(t, err)
	g := onnxgo.NewGraph()
	ours, theirs := load(t, g, file), load(t, gorgonnx.NewGraph(), file)
	model, err := g.Model(ours.model)
	check(t, err)
	digits, err := calib.Open(folder+"eval", model.Graph.Inputs(), calib.Options{})
	check(t, err)

	seen := map[int]bool{}
	for digit, err := range digits.All() {
		check(t, err)
		want := floats(theirs.run(t, digit.Inputs["Input3"])[0])
		agree(t, ours.run(t, digit.Inputs["Input3"])[0], want, 1, 10)
		seen[slices.Index(want, slices.Max(want))] = true
	}
	if len(seen) < 8 {
		t.Errorf("only %d different digits were compared", len(seen))
	}

	result, err := qcompile.Quantize(t.Context(), model, digits.All(), qcompile.QuantizeOptions{})
	check(t, err)
	if s := result.Summary; *s.SQNR < qcompile.DefaultMinSQNR || *s.Int8MACPercent < 80 {
		t.Errorf("%.1f dB, with %.0f%% of multiply-adds in int8", *s.SQNR, *s.Int8MACPercent)
	}
}
