package qcompile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/qcompile/qcompile/internal/textmodel"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/tokenizer"
)

// TextOptions configures a [TextModel]. The zero value takes everything from the model's folder.
type TextOptions struct {
	Options
	// Pooling says how Embed makes one vector of a text's tokens: "mean", "first", "last" or "max".
	Pooling string
	// Normalize has Embed return vectors of length 1, even if the folder doesn't ask for that.
	Normalize bool
}

// ErrNoPooling is wrapped by the error of [TextModel.Embed] if neither the folder nor the options give a pooling. A
// wrong one gives vectors that look right and search badly, so none is assumed.
var ErrNoPooling = textmodel.ErrNoPooling

// A TextModel is an encoder with its tokenizer. It is safe for concurrent use.
//
// Each call takes any number of texts, and runs them in batches of like length. A text that is too long for the model
// is truncated.
type TextModel struct {
	runner       textmodel.Runner
	embedding    textmodel.Embedding
	embeddingErr error // a classifier has none, and needs none
	truncated    atomic.Int64
}

// OpenText opens a model's folder, or an ONNX file that has its tokenizer.json beside it.
func OpenText(ctx context.Context, path string, o TextOptions) (*TextModel, error) {
	model, err := models.Read(path, o.reading())
	if err != nil {
		return nil, err
	}
	return CompileText(ctx, model, o)
}

// CompileText is like [OpenText] for a model that was read from a folder, or quantized from one that was.
func CompileText(ctx context.Context, model *models.Model, o TextOptions) (*TextModel, error) {
	if known := textmodel.Poolings(); o.Pooling != "" && !slices.Contains(known, o.Pooling) {
		return nil, fmt.Errorf("the pooling is %q, want one of %s", o.Pooling, strings.Join(known, ", "))
	}
	config, err := textmodel.ReadConfig(model.Folder())
	if err != nil {
		return nil, err
	}
	m := new(TextModel)
	if m.runner.Feeder, err = textmodel.NewFeeder(config, model.Graph.Inputs()); err != nil {
		return nil, fmt.Errorf("%s: %w", model.Files()[0], err)
	}
	o.ZeroPadding = true // nothing here reads a padded position
	if m.runner.Session, err = Compile(ctx, model, o.Options); err != nil {
		return nil, err
	}
	m.embedding, m.embeddingErr = config.Embedding(m.runner.Session.Outputs(), o.Pooling)
	m.embedding.Normalize = m.embedding.Normalize || o.Normalize
	return m, nil
}

// Close lets go of the weights. Later calls fail.
func (m *TextModel) Close() error { return m.runner.Session.Close() }

// Tokenizer returns the model's tokenizer.
func (m *TextModel) Tokenizer() *tokenizer.Tokenizer { return m.runner.Tokenizer }

// MaxTokens returns the length that texts are truncated to, or 0 if they are not.
func (m *TextModel) MaxTokens() int { return m.runner.MaxTokens() }

// Truncated returns how many texts have been truncated since the model was opened.
func (m *TextModel) Truncated() int { return int(m.truncated.Load()) }

// Embed returns a vector for each text.
func (m *TextModel) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	if m.embeddingErr != nil {
		return nil, m.embeddingErr
	}
	prompted := func(text string) (tokenizer.Encoding, error) { return m.runner.Encode(m.embedding.Prompt + text) }
	pool := func(r textmodel.Result) ([]float32, error) { return m.embedding.Vector(r), nil }
	return runTexts(ctx, m, texts, prompted, m.embedding.Output, pool)
}

// A Match is a document's place in the list that was given, and its score.
type Match struct {
	Index int
	// Score is the model's logit: the higher, the more relevant.
	Score float32
}

// Rerank scores each document together with the query, as a cross-encoder does, and returns them all, best first.
func (m *TextModel) Rerank(ctx context.Context, query string, documents []string) ([]Match, error) {
	output, err := textmodel.LogitsOutput(m.runner.Session.Outputs())
	if err != nil {
		return nil, err
	}
	paired := func(document string) (tokenizer.Encoding, error) { return m.runner.Encode(query, document) }
	matches, err := runTexts(ctx, m, documents, paired, output, func(r textmodel.Result) (Match, error) {
		switch logits := r.Values; len(logits) {
		case 1:
			return Match{Score: logits[0]}, nil
		case 2: // irrelevant and relevant
			return Match{Score: logits[1] - logits[0]}, nil
		}
		return Match{}, fmt.Errorf("it has %d scores for a pair, and a reranker has one or two", len(r.Values))
	})
	for i := range matches {
		matches[i].Index = i
	}
	slices.SortStableFunc(matches, func(a, b Match) int { return cmp.Compare(b.Score, a.Score) })
	return matches, err
}

// A Class is one of a classifier's answers.
type Class struct {
	// Label is the class's name in config.json, or else its number.
	Label string
	// Score is its probability or, if config.json says that the problem is a regression, its value.
	Score float32
}

// Classify returns all the classes for each text, likeliest first.
func (m *TextModel) Classify(ctx context.Context, texts []string) ([][]Class, error) {
	output, err := textmodel.LogitsOutput(m.runner.Session.Outputs())
	if err != nil {
		return nil, err
	}
	alone := func(text string) (tokenizer.Encoding, error) { return m.runner.Encode(text) }
	return runTexts(ctx, m, texts, alone, output, func(r textmodel.Result) (classes []Class, _ error) {
		for class, score := range m.runner.Scores(r.Values) {
			classes = append(classes, Class{m.runner.Label(class), score})
		}
		slices.SortStableFunc(classes, func(a, b Class) int { return cmp.Compare(b.Score, a.Score) })
		return classes, nil
	})
}

// A TextError is about one of the texts that a [TextModel] was given.
type TextError struct {
	Index int
	Err   error
}

func (e *TextError) Error() string { return fmt.Sprintf("text %d: %v", e.Index, e.Err) }

// Unwrap returns the cause.
func (e *TextError) Unwrap() error { return e.Err }

// runTexts returns what read makes of each text's part of an output.
func runTexts[T any](
	ctx context.Context, m *TextModel, texts []string,
	encode func(string) (tokenizer.Encoding, error), output textmodel.Output, read func(textmodel.Result) (T, error),
) (_ []T, err error) {
	encodings := make([]tokenizer.Encoding, len(texts))
	for i, text := range texts {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if encodings[i], err = encode(text); err != nil {
			return nil, &TextError{i, err}
		}
		if encodings[i].Truncated > 0 {
			m.truncated.Add(1)
		}
	}
	results := make([]T, len(texts))
	err = m.runner.Run(ctx, encodings, output, func(i int, r textmodel.Result) (err error) {
		results[i], err = read(r)
		return err
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}
