// Package textmodel runs a model on text: it reads how from the model's folder, turns texts into inputs, batches them
// by length, and pools the results.
package textmodel

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/qcompile/qcompile/internal/files"
	"github.com/qcompile/qcompile/tokenizer"
)

// A Config is what a model's folder says about text.
type Config struct {
	Folder     string
	Tokenizer  *tokenizer.Tokenizer
	Truncation tokenizer.Truncation
	PadID      int
	Lowercase  bool // text is put in lower case before it is tokenized

	network networkFile
}

// A networkFile is config.json.
type networkFile struct {
	ModelType   string            `json:"model_type"`
	Positions   int               `json:"max_position_embeddings"`
	NPositions  int               `json:"n_positions"`
	PadTokenID  *int              `json:"pad_token_id"`
	Labels      map[string]string `json:"id2label"`
	ProblemType string            `json:"problem_type"`
}

// HasTokenizer reports whether a folder has the file that [ReadConfig] needs.
func HasTokenizer(folder string) bool {
	_, err := os.Lstat(filepath.Join(folder, tokenizer.FileName))
	return folder != "" && err == nil
}

// ReadConfig reads a folder's tokenizer, and those files of configuration that it has.
func ReadConfig(folder string) (*Config, error) {
	if !HasTokenizer(folder) {
		return nil, fmt.Errorf("text needs a %s beside the model, and %q has none: copy it there, or quantize the "+
			"model's folder into a new folder", tokenizer.FileName, folder)
	}
	c := &Config{Folder: folder}
	var settings struct {
		MaxLength      float64 `json:"model_max_length"`
		TruncationSide string  `json:"truncation_side"`
	}
	var sentences struct {
		MaxLength int  `json:"max_seq_length"`
		Lowercase bool `json:"do_lower_case"`
	}
	err := cmp.Or(c.read("config.json", &c.network), c.read("tokenizer_config.json", &settings),
		c.read("sentence_bert_config.json", &sentences))
	if err != nil {
		return nil, err
	}
	if c.Tokenizer, err = tokenizer.Read(filepath.Join(folder, tokenizer.FileName)); err != nil {
		return nil, err
	}
	c.Lowercase = sentences.Lowercase

	// The tokenizer's own file comes last: its limit is often a leftover from training.
	limit := sentences.MaxLength
	if limit <= 0 && settings.MaxLength < unlimited {
		limit = int(settings.MaxLength)
	}
	if positions := c.network.usablePositions(); positions > 0 && (limit <= 0 || limit > positions) {
		limit = positions
	}
	c.Truncation.MaxTokens = cmp.Or(max(limit, 0), c.Tokenizer.Truncation().MaxTokens)
	c.Truncation.Left = settings.TruncationSide == "left" || settings.TruncationSide == "" && c.Tokenizer.Truncation().Left

	padding, _ := c.Tokenizer.Padding()
	c.PadID = padding.ID
	if id := c.network.PadTokenID; id != nil && *id >= 0 {
		c.PadID = *id
	}
	return c, nil
}

// unlimited is below the 1e30 that transformers writes for no limit.
const unlimited = 1e9

// countsFromPadding lists the models that number their positions from just after the padding's id, which is 1.
var countsFromPadding = []string{"roberta", "xlm-roberta", "xlm-roberta-xl", "camembert", "mpnet", "longformer"}

func (f networkFile) firstPosition() int {
	if slices.Contains(countsFromPadding, f.ModelType) {
		return 2
	}
	return 0
}

func (f networkFile) usablePositions() int {
	return cmp.Or(f.Positions, f.NPositions) - f.firstPosition()
}

// read fills settings from a file in the folder, if it is there.
func (c *Config) read(name string, settings any) error {
	return files.ReadOptionalSettings(filepath.Join(c.Folder, name), settings)
}
