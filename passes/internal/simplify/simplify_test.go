package simplify_test

import (
	"testing"

	"github.com/qcompile/qcompile/passes/internal/simplify"
	"github.com/qcompile/qcompile/passes/passtest"
)

func TestIdentities(t *testing.T) {
	passtest.RunFile(t, "testdata/identities.txt", passtest.Case{}, simplify.Identities)
}

func TestSpellings(t *testing.T) {
	passtest.RunFile(t, "testdata/spellings.txt", passtest.Case{}, simplify.Spellings)
}
