package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/tokenizer"
)

type tokenizeCommand struct {
	*app
	text textFlags
}

func (a *app) tokenize() *cobra.Command {
	c := &tokenizeCommand{app: a}
	command := &cobra.Command{
		Use:   "tokenize TOKENIZER --data TEXT",
		Short: "Print the token ids of each text, with no padding or truncation",
		Example: `  qcompile tokenize minilm/tokenizer.json --data lines.txt
  qcompile tokenize minilm --data pairs.csv --column query,passage --json`,
		RunE: a.action(c.do),
	}
	takes(command, "json", "a tokenizer.json or a model's folder")
	c.text.register(command)
	return command
}

func (c *tokenizeCommand) do(ctx context.Context, args []string) (result, error) {
	t, err := tokenizer.Read(tokenizerFile(args[0]))
	if err != nil {
		return nil, err
	}
	file, err := c.text.read()
	if err != nil {
		return nil, err
	}
	r := &tokenizeResult{IDs: make([][]int, len(file.Records))}
	for i, record := range file.Records {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		var e tokenizer.Encoding
		if file.HasPairs() {
			e, err = t.EncodePair(record.Texts[0], record.Texts[1], tokenizer.Options{})
		} else {
			e, err = t.Encode(record.Texts[0], tokenizer.Options{})
		}
		if err != nil {
			return nil, c.text.blameLine(record, err)
		}
		r.IDs[i] = e.IDs
	}
	return r, nil
}

// tokenizerFile returns the path of the tokenizer of a folder or of an ONNX file, or else the path itself.
func tokenizerFile(path string) string {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return filepath.Join(path, tokenizer.FileName)
	}
	if strings.EqualFold(filepath.Ext(path), ".onnx") {
		return filepath.Join(models.FolderOf(path), tokenizer.FileName)
	}
	return path
}

type tokenizeResult struct {
	IDs [][]int `json:"ids"`
}

func (r *tokenizeResult) print(p *page) {
	for _, ids := range r.IDs {
		p.line("%s", strings.Trim(fmt.Sprint(ids), "[]"))
	}
}
