package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	generated, err := files()
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range generated {
		if got, err := os.ReadFile(filepath.Join("../..", path)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is out of date (read error: %v): run go generate", path, err)
		}
	}
}
