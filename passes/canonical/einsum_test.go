package canonical_test

import (
	"testing"

	"github.com/qcompile/qcompile/passes/canonical"
	"github.com/qcompile/qcompile/passes/passtest"
)

func TestEinsumWithWeightsIsLinear(t *testing.T) {
	passtest.RunFile(t, "testdata/einsum.txt", passtest.Case{HideFloats: true}, canonical.Pipeline()...)
}
