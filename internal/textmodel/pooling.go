package textmodel

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qcompile/qcompile/graph"
)

// A pooling combines the vectors of a text's tokens, which are end to end, into a zeroed one.
type pooling func(pooled, tokens []float32)

var poolings = map[string]pooling{
	"first": func(pooled, tokens []float32) { copy(pooled, tokens) },
	"last":  func(pooled, tokens []float32) { copy(pooled, tokens[len(tokens)-len(pooled):]) },
	"mean": func(pooled, tokens []float32) {
		for token := range slices.Chunk(tokens, len(pooled)) {
			for i, v := range token {
				pooled[i] += v
			}
		}
		scale(pooled, float32(len(pooled))/float32(len(tokens)))
	},
	"max": func(pooled, tokens []float32) {
		copy(pooled, tokens)
		for token := range slices.Chunk(tokens, len(pooled)) {
			for i, v := range token {
				pooled[i] = max(pooled[i], v)
			}
		}
	},
}

// poolingModes has the names that sentence-transformers has had for them.
var poolingModes = map[string]string{
	"cls_token": "first", "cls": "first", "mean_tokens": "mean", "mean": "mean", "max_tokens": "max", "max": "max",
	"lasttoken": "last",
}

// Poolings returns the names of the ways to pool.
func Poolings() []string { return slices.Sorted(maps.Keys(poolings)) }

// ErrNoPooling is wrapped by the error for a model whose files don't say how its tokens' vectors become one.
var ErrNoPooling = errors.New("nothing in the model's folder says how to pool its tokens")

// An Embedding says how a model's output becomes a text's vector.
type Embedding struct {
	Output    Output
	Pooling   string // empty if the model pools
	Normalize bool
	Prompt    string // goes before each text
}

// Embedding reads the files of sentence-transformers. A pooling that is given takes the place of the one in them, or in
// the model.
func (c *Config) Embedding(outputs []graph.Output, pooling string) (e Embedding, err error) {
	var modules []struct{ Type, Path string }
	var prompts struct {
		Prompts map[string]string
		Default string `json:"default_prompt_name"`
	}
	err = cmp.Or(c.read("modules.json", &modules), c.read("config_sentence_transformers.json", &prompts))
	if err != nil {
		return e, err
	}
	e.Prompt = prompts.Prompts[prompts.Default]
	poolingFolder, unsupported := "1_Pooling", ""
	for _, module := range modules {
		switch module.Type[strings.LastIndex(module.Type, ".")+1:] {
		case "Transformer":
		case "Normalize":
			e.Normalize = true
		case "Pooling":
			poolingFolder = module.Path
		default:
			unsupported = module.Type
		}
	}
	tokens := findOutput(outputs, 3, "last_hidden_state", "token_embeddings")
	pooled := findOutput(outputs, 0, pooledNames...)
	if tokens == "" {
		pooled = cmp.Or(pooled, findOutput(outputs, 2))
	}
	switch {
	case pooled != "" && pooling == "":
		e.Output = Output{Name: pooled}
		return e, nil
	case tokens == "" && pooled != "":
		return e, fmt.Errorf("the model pools its tokens itself, into output %q: give no pooling", pooled)
	case tokens == "":
		return e, errors.New("the model has no output of vectors: export it for the task feature-extraction")
	case unsupported != "":
		return e, fmt.Errorf("%s: module %q is not supported: export the model with --library sentence_transformers, "+
			"which builds it in", filepath.Join(c.Folder, "modules.json"), unsupported)
	}
	e.Output, e.Pooling = Output{Name: tokens, PerToken: true}, pooling
	if pooling == "" {
		e.Pooling, err = c.readPooling(poolingFolder, e.Prompt != "")
	}
	return e, err
}

// pooledNames are those of outputs that have the whole vector of each text.
var pooledNames = []string{"sentence_embedding", "text_embeds"}

// findOutput returns the first of the names that is an output's or, if none is, that of the first output of floats
// with a rank. Logits are no vectors.
func findOutput(outputs []graph.Output, rank int, names ...string) string {
	for _, name := range names {
		if slices.ContainsFunc(outputs, func(o graph.Output) bool { return o.Name == name }) {
			return name
		}
	}
	for _, o := range outputs {
		t := o.Value.Type()
		if rank > 0 && len(t.Dims) == rank && t.DType.IsFloat() && !strings.HasSuffix(o.Name, "logits") {
			return o.Name
		}
	}
	return ""
}

func (c *Config) readPooling(folder string, prompted bool) (string, error) {
	name := filepath.Join(folder, "config.json")
	var settings map[string]any
	if !filepath.IsLocal(name) {
		return "", fmt.Errorf("%s: %q is outside the folder", filepath.Join(c.Folder, "modules.json"), folder)
	}
	if err := c.read(name, &settings); err != nil {
		return "", err
	}
	var modes []string
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if mode, ok := strings.CutPrefix(key, "pooling_mode_"); ok && settings[key] == true {
			modes = append(modes, mode)
		}
	}
	if mode := settings["pooling_mode"]; mode != nil {
		modes = []string{strings.Trim(fmt.Sprint(mode), "[]")}
	}
	if prompted && settings["include_prompt"] == false {
		modes = append(modes, "without the prompt")
	}
	if len(modes) == 0 {
		return "", fmt.Errorf("%s: %w", c.Folder, ErrNoPooling)
	}
	if len(modes) > 1 || poolingModes[modes[0]] == "" {
		return "", fmt.Errorf("%s: the pooling %q is not supported", filepath.Join(c.Folder, name), modes)
	}
	return poolingModes[modes[0]], nil
}

// Vector returns the vector of a text.
func (e Embedding) Vector(r Result) []float32 {
	vector := make([]float32, r.Width)
	poolings[cmp.Or(e.Pooling, "first")](vector, r.Values)
	if e.Normalize {
		var squares float64
		for _, v := range vector {
			squares += float64(v) * float64(v)
		}
		scale(vector, float32(1/max(math.Sqrt(squares), 1e-12)))
	}
	return vector
}

func scale(vector []float32, factor float32) {
	for i := range vector {
		vector[i] *= factor
	}
}
