//go:build shared

package x86

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// An instruction is a line of GNU objdump's listing.
type instruction struct{ bytes, text string }

// disassemble returns the instructions of those functions in an object file whose names match a pattern.
func disassemble(t *testing.T, path, pattern string) []instruction {
	var all []instruction
	header := regexp.MustCompile(`^\w+ <` + pattern + `>:`)
	for function := range strings.SplitSeq(run(t, "objdump", "-d", "--insn-width=16", path), "\n\n") {
		if !header.MatchString(function) {
			continue
		}
		for line := range strings.Lines(function) {
			if fields := strings.Split(line, "\t"); len(fields) == 3 {
				all = append(all, instruction{strings.TrimSpace(fields[1]), strings.TrimSpace(fields[2])})
			}
		}
	}
	if len(all) == 0 {
		t.Fatalf("%s has no function that matches %s", path, pattern)
	}
	return all
}

// avx2Instructions returns the machine code of the AVX2 kernels of gemm, conv and blocks.
func avx2Instructions(t *testing.T) []instruction {
	t.Setenv("GOOS", "linux")
	t.Setenv("GOARCH", "amd64")
	var all []instruction
	for _, pkg := range []string{"conv", "blocks"} {
		binary := filepath.Join(t.TempDir(), pkg+".test")
		run(t, "go", "test", "-c", "-o", binary, "./"+pkg)
		all = append(all, disassemble(t, binary, `.*/(gemm|conv|blocks)\.\w+AVX2\.abi0`)...)
	}
	return all
}

func TestAVX2KernelsHaveNoEVEX(t *testing.T) {
	for _, in := range avx2Instructions(t) {
		if strings.HasPrefix(in.bytes, "62") {
			t.Errorf("%s is encoded with EVEX", in.text)
		}
	}
}

func TestAVXVNNIMatchesGNUAssembler(t *testing.T) {
	comments := regexp.MustCompile(`\{vex\} .*\n`).FindAllString(body(t, "../../gemm/kernels_amd64.s"), -1)
	source, object := filepath.Join(t.TempDir(), "vnni.s"), filepath.Join(t.TempDir(), "vnni.o")
	if err := os.WriteFile(source, []byte("vnni:\n"+strings.Join(comments, "")), 0o666); err != nil {
		t.Fatal(err)
	}
	run(t, "as", "-o", object, source)
	got := slices.DeleteFunc(avx2Instructions(t), func(in instruction) bool {
		return !strings.Contains(in.text, "vpdp")
	})
	if want := disassemble(t, object, "vnni"); !slices.Equal(got, want) {
		t.Errorf("the kernels have\n%v\nand GNU as gives\n%v", got, want)
	}
}
