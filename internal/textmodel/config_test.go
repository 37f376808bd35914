package textmodel

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/qcompile/qcompile/tokenizer"
)

func TestTheSideOfTruncationComesFromEitherFile(t *testing.T) {
	const cutsLeft = `{
		"truncation": {"direction": "Left", "max_length": 4, "strategy": "LongestFirst", "stride": 0},
		"model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
			"max_input_chars_per_word": 100, "vocab": {"[UNK]": 0, "a": 1}}}`
	for settings, left := range map[string]bool{`{}`: true, `{"truncation_side": "right"}`: false} {
		folder := t.TempDir()
		for name, text := range map[string]string{tokenizer.FileName: cutsLeft, "tokenizer_config.json": settings} {
			if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o666); err != nil {
				t.Fatal(err)
			}
		}
		c, err := ReadConfig(folder)
		if err != nil {
			t.Fatal(err)
		}
		if c.Truncation.Left != left {
			t.Errorf("with %s, it truncates on the left: %v", settings, c.Truncation.Left)
		}
	}
}
