// Package generate makes text with a language model: a decoder as optimum, PyTorch or ONNX Runtime's tools export it,
// in float or quantized.
//
// [Open] a model, turn text into a prompt with [Model.Prompt] or [Model.Chat], and range over [Model.Generate].
package generate

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/internal/decoding"
	"github.com/qcompile/qcompile/internal/textmodel"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/passes/canonical"
	"github.com/qcompile/qcompile/passes/stateful"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tokenizer"
)

// ErrNotDecoder is wrapped by the error of opening a model that can't generate text.
var ErrNotDecoder = decoding.ErrNotDecoder

var errEmptyPrompt = errors.New("the prompt is empty: give some text to go on from")

// A Model is a decoder with its tokenizer. It is safe for concurrent use: generations share the weights, and each has
// its own keys and values.
type Model struct {
	session   *runtime.Session
	ports     *decoding.Ports // nil if the session keeps the caches
	tokenizer *tokenizer.Tokenizer
	settings  *textmodel.Generation
}

// Open opens a model's folder, or an ONNX file that has its tokenizer.json and configuration beside it.
func Open(ctx context.Context, path string, o qcompile.Options) (*Model, error) {
	model, err := models.Read(path, models.ReadOptions{Ops: o.Ops, Limits: o.Limits})
	if err != nil {
		return nil, err
	}
	return Compile(ctx, model, o)
}

// Compile is like [Open] for a model that was read from a folder, or quantized from one that was.
func Compile(ctx context.Context, model *models.Model, o qcompile.Options) (*Model, error) {
	if _, err := decoding.Find(model.Graph.Inputs(), model.Graph.Outputs()); err != nil {
		if files := model.Files(); len(files) > 0 {
			err = fmt.Errorf("%s: %w", files[0], err)
		}
		return nil, err
	}
	if o.Canonical == nil {
		o.Canonical = canonical.Pipeline()
	}
	o.Canonical = stateful.Pipeline(o.Canonical)

	// A large vocabulary takes a good part of the time that the weights do, so the two are read side by side.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m, read := new(Model), make(chan error, 1)
	go func() {
		err := m.readFolder(model.Folder())
		if err != nil {
			cancel()
		}
		read <- err
	}()
	session, err := qcompile.Compile(ctx, model, o)
	if err := cmp.Or(<-read, err); err != nil {
		return nil, err
	}
	m.session = session
	if len(m.session.Outputs()) > 1 {
		m.ports, err = decoding.Find(m.session.Inputs(), m.session.Outputs())
	}
	return m, err
}

func (m *Model) readFolder(folder string) error {
	config, err := textmodel.ReadConfig(folder)
	if err != nil {
		return err
	}
	m.tokenizer = config.Tokenizer
	m.settings, err = config.Generation()
	return err
}

// Close lets go of the weights. Generations then fail at their next token.
func (m *Model) Close() error { return m.session.Close() }

// Tokenizer returns the model's tokenizer.
func (m *Model) Tokenizer() *tokenizer.Tokenizer { return m.tokenizer }

// Context returns the most tokens that a prompt and what follows it may have, or 0 if config.json doesn't say.
func (m *Model) Context() int { return m.settings.Context }

// CachesInPlace reports whether the model's attention was recognized, so that keys and values are written in place.
// Otherwise the tokens are the same, but each one copies them all.
func (m *Model) CachesInPlace() bool { return m.ports == nil }

// Prompt returns the tokens of a text that the model is to continue.
func (m *Model) Prompt(text string) ([]int, error) {
	if text == "" {
		return nil, errEmptyPrompt
	}
	e, err := m.tokenizer.Encode(text, tokenizer.Options{})
	return e.IDs, err
}
