// Package generate makes text with a decoder as optimum, PyTorch or ONNX Runtime's tools export it, or with an
// encoder-decoder such as T5 or Whisper, in float or quantized.
//
// [Open] a model, and call [Model.Complete] on text or [Model.Transcribe] on speech. To get tokens as they are made,
// turn text into a prompt with [Model.Prompt] or [Model.Chat] and range over [Model.Generate], or range over
// [Model.Listen].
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

// A Model is a decoder with its tokenizer, and its encoder if it has one. It is safe for concurrent use: generations
// share the weights, and each has its own keys and values.
type Model struct {
	session   *runtime.Session
	ports     *decoding.Ports // nil if the session keeps the caches
	encoder   *encoder        // or nil
	tokenizer *tokenizer.Tokenizer
	settings  *textmodel.Generation
}

// Open opens a model's folder, or an ONNX file that has its tokenizer.json and configuration beside it. Any one file of
// an encoder-decoder stands for all its parts.
func Open(ctx context.Context, path string, o qcompile.Options) (*Model, error) {
	files, err := decoding.Locate(path)
	if err != nil {
		return nil, err
	}
	if files != nil {
		return openWith(ctx, files.Folder(), func(ctx context.Context, m *Model) error {
			return m.openParts(ctx, files, o)
		})
	}
	model, err := models.Read(path, models.ReadOptions{Ops: o.Ops, Limits: o.Limits})
	if err != nil {
		return nil, err
	}
	return Compile(ctx, model, o)
}

// Compile is like [Open] for a decoder that was read from a folder, or quantized from one that was.
func Compile(ctx context.Context, model *models.Model, o qcompile.Options) (*Model, error) {
	if _, err := decoding.Find(model.Graph.Inputs(), model.Graph.Outputs()); err != nil {
		if files := model.Files(); len(files) > 0 {
			err = fmt.Errorf("%s: %w", files[0], err)
		}
		return nil, err
	}
	return openWith(ctx, model.Folder(), func(ctx context.Context, m *Model) error {
		return m.compileDecoder(ctx, model, o)
	})
}

// openWith reads a folder's tokenizer while compile makes the sessions, since a large vocabulary takes a good part of
// the time that the weights do.
func openWith(ctx context.Context, folder string, compile func(context.Context, *Model) error) (*Model, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m, read := new(Model), make(chan error, 1)
	go func() {
		err := m.readFolder(folder)
		if err != nil {
			cancel()
		}
		read <- err
	}()
	err := compile(ctx, m)
	if err := cmp.Or(<-read, err); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *Model) compileDecoder(ctx context.Context, model *models.Model, o qcompile.Options) (err error) {
	if o.Canonical == nil {
		o.Canonical = canonical.Pipeline()
	}
	o.Canonical = stateful.Pipeline(o.Canonical)
	m.session, err = qcompile.Compile(ctx, model, o)
	if err == nil && len(m.session.Outputs()) > 1 {
		m.ports, err = decoding.FindPart(m.session.Inputs(), m.session.Outputs())
	}
	return err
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
func (m *Model) Close() error {
	if m.encoder != nil {
		return errors.Join(m.encoder.session.Close(), m.session.Close())
	}
	return m.session.Close()
}

// Tokenizer returns the model's tokenizer.
func (m *Model) Tokenizer() *tokenizer.Tokenizer { return m.tokenizer }

// Context returns the most tokens that a prompt and what follows it may have, or 0 if config.json doesn't say. Of an
// encoder-decoder it counts the decoder's tokens alone.
func (m *Model) Context() int {
	if m.encoder != nil {
		return min(cmp.Or(m.encoder.task.Context, stateful.MaxDistance), stateful.MaxDistance)
	}
	return m.settings.Context
}

// CachesInPlace reports whether the model's attention was recognized, so that keys and values are written in place.
// Otherwise the tokens are the same, but each one copies them all.
func (m *Model) CachesInPlace() bool { return m.ports == nil }

// Prompt returns the tokens of a text that the model is to continue or, if it has an encoder, to answer.
func (m *Model) Prompt(text string) ([]int, error) {
	if text == "" {
		return nil, errEmptyPrompt
	}
	e, err := m.tokenizer.Encode(text, tokenizer.Options{})
	return e.IDs, err
}
