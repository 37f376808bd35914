package repotest

import (
	"log"
	"os"
	"testing"
)

// TestMain runs the tests from the root of the repository.
func TestMain(m *testing.M) {
	if err := os.Chdir("../.."); err != nil {
		log.Fatal(err)
	}
	m.Run()
}
