package x86

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The packages that are generated with this one, and their files.
var (
	packages       = []string{"gemm", "conv", "blocks"}
	generatedFiles = []string{"kernels_amd64.go", "kernels_amd64.s"}
)

// run returns the output of a command that is started in the directory of all kernels.
func run(t *testing.T, name string, args ...string) string {
	t.Helper()
	cmd := exec.Command(name, args...)
	cmd.Dir = "../.."
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
	return string(out)
}

// generate runs a package's generator, and returns the directory that it wrote to.
func generate(t *testing.T, pkg string, flags ...string) string {
	dir := t.TempDir()
	run(t, "go", append([]string{"run", "-C", "gen", "./" + pkg, "-dir", dir}, flags...)...)
	return dir
}

// body returns a generated file without its first line, which has the generator's flags.
func body(t *testing.T, path ...string) string {
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(data), "\n")
	return rest
}

func TestGeneratedFilesAreCurrent(t *testing.T) {
	for _, pkg := range packages {
		dir := generate(t, pkg)
		for _, name := range generatedFiles {
			if body(t, dir, name) != body(t, "../..", pkg, name) {
				t.Errorf("%s/%s is out of date: run go generate", pkg, name)
			}
		}
	}
}

// Most CPUs lack one of the VNNI tiers or both. This runs the packages' own tests on those kernels, with each dot
// product replaced by older instructions that give the same result.
func TestEmulatedVNNI(t *testing.T) {
	replace := map[string]string{}
	for _, pkg := range []string{"gemm", "blocks"} {
		dir := generate(t, pkg, "-emulate")
		for _, name := range generatedFiles {
			replace[filepath.Join(pkg, name)] = filepath.Join(dir, name)
		}
	}
	data, err := json.Marshal(map[string]any{"Replace": replace})
	if err != nil {
		t.Fatal(err)
	}
	overlay := filepath.Join(t.TempDir(), "overlay.json")
	if err := os.WriteFile(overlay, data, 0o666); err != nil {
		t.Fatal(err)
	}
	run(t, "go", "test", "-overlay", overlay, "-run", "Int8|Packer|Winograd|Trial", "./gemm", "./conv", "./blocks")
}
