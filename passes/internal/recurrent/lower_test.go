package recurrent_test

import (
	"testing"

	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/internal/recurrent"
	"github.com/qcompile/qcompile/passes/passtest"
)

var lowering = passes.Pipeline{recurrent.SwapLayers, recurrent.HandOverCodes}

func TestLayersBecomeIntegerAndHandOverCodes(t *testing.T) {
	passtest.RunFile(t, "testdata/lower.txt", passtest.Case{MinSQNR: 40}, lowering...)
}

func TestOtherFormsStayInFloat(t *testing.T) {
	passtest.RunFile(t, "testdata/stays_float.txt", passtest.Case{}, lowering...)
}
