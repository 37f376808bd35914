package decoder_test

import (
	"testing"

	"github.com/qcompile/qcompile/passes/internal/decoder"
	"github.com/qcompile/qcompile/passes/passtest"
)

func TestRecognizeRotary(t *testing.T) {
	passtest.RunFile(t, "testdata/rotary.txt", passtest.Case{HideFloats: true}, decoder.RecognizeRotary)
}

func TestFuseGates(t *testing.T) {
	passtest.RunFile(t, "testdata/gate.txt", passtest.Case{}, decoder.FuseGates)
}
