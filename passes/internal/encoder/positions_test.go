package encoder_test

import (
	"testing"

	"github.com/qcompile/qcompile/passes/internal/encoder"
	"github.com/qcompile/qcompile/passes/passtest"
)

func TestSharePositions(t *testing.T) {
	passtest.RunFile(t, "testdata/positions.txt", passtest.Case{}, encoder.SharePositions)
}
