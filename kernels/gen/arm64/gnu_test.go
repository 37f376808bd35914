//go:build shared

package arm64

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// TestWordsMatchGNU assembles the comment of every WORD in the kernels. It needs binutils-aarch64-linux-gnu.
func TestWordsMatchGNU(t *testing.T) {
	paths, err := filepath.Glob("../../*/*_arm64.s")
	if err != nil {
		t.Fatal(err)
	}
	var words, texts []string
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`WORD \$(0x\w+) // (.*)`).FindAllStringSubmatch(string(source), -1) {
			words, texts = append(words, match[1]), append(texts, match[2])
		}
	}
	code := assemble(t, strings.Join(texts, "\n")+"\n")
	if len(words) == 0 || len(code) != 4*len(words) {
		t.Fatalf("%d instructions gave %d bytes", len(words), len(code))
	}
	for i, got := range words {
		if want := fmt.Sprintf("0x%08x", binary.LittleEndian.Uint32(code[4*i:])); got != want {
			t.Fatalf("%s is %s, want %s", texts[i], got, want)
		}
	}
}

func assemble(t *testing.T, source string) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "words.o")
	as := exec.Command("aarch64-linux-gnu-as", "-march=armv8.2-a+dotprod", "-o", path)
	as.Stdin = strings.NewReader(source)
	if output, err := as.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	object, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = object.Close() }()
	code, err := object.Section(".text").Data()
	if err != nil {
		t.Fatal(err)
	}
	return code
}
