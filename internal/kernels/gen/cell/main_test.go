package main

import (
	"testing"

	"github.com/qcompile/qcompile/internal/kernels/gen/lanes"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	if err := lanes.Check("../../cell", definitions); err != nil {
		t.Error(err)
	}
}
