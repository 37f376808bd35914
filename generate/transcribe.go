package generate

import (
	"context"
	"errors"
	"io"
	"iter"
	"strings"

	"github.com/qcompile/qcompile/internal/audio"
	"github.com/qcompile/qcompile/internal/decoding"
)

// A Transcript is the words of a clip.
type Transcript struct {
	Text     string
	Language string // as it was given or detected
	Stop     Stop
}

// TakesAudio reports whether the model transcribes speech. Otherwise it takes text.
func (m *Model) TakesAudio() bool { return m.encoder != nil && m.encoder.extractor != nil }

// Transcribe returns the words that are spoken in a WAV file of any length.
func (m *Model) Transcribe(ctx context.Context, wav io.Reader, o Options) (Transcript, error) {
	text, last, err := collect(m.Listen(ctx, wav, o))
	return Transcript{text, last.Language, last.Stop}, err
}

// Listen is like [Model.Transcribe], but yields tokens as [Model.Generate] does. It reads the file as it goes, a window
// at a time, so the result can be ranged over once. If the text of any window fills the model's context, the rest of
// that window is lost, and the last token says [ContextEnd].
func (m *Model) Listen(ctx context.Context, wav io.Reader, o Options) iter.Seq2[Token, error] {
	return func(yield func(Token, error) bool) {
		t, err := m.beginTranscription(wav, o)
		if err != nil {
			yield(Token{}, err)
			return
		}
		yieldAll(ctx, t.next, yield)
	}
}

// A transcription is a generation for each window of a clip. They take turns at the same memory.
type transcription struct {
	*generation
	windows *windows
	sound   []float32 // of the next window, until its text is started
	encoded tensors
	spoken  bool // some token has had text
	cut     bool // some window has filled the context
}

func (m *Model) beginTranscription(wav io.Reader, o Options) (*transcription, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	if !m.TakesAudio() {
		return nil, errors.New("the model takes text, and no speech: give it a prompt")
	}
	task, extractor := m.encoder.task, m.encoder.extractor
	if o.Language == "" && len(task.Languages) == 0 {
		o.Language = decoding.English
	}
	if _, err := task.Prompt(o.Language); err != nil && o.Language != "" {
		return nil, err
	}
	name := "the clip"
	if file, ok := wav.(interface{ Name() string }); ok {
		name = file.Name()
	}
	sound, err := audio.NewReader(name, wav, extractor.Rate)
	if err != nil {
		return nil, err
	}
	t := &transcription{
		generation: m.newGeneration(o, reservedForAnswer), windows: newWindows(sound, extractor.Window), encoded: tensors{},
	}
	t.sound, err = t.windows.next()
	return t, err
}

// startWindow encodes a window's sound, and has the text to come follow its prompt.
func (t *transcription) startWindow(ctx context.Context) error {
	e := t.model.encoder
	states, err := e.encode(ctx, e.extractor.Features(t.sound), t.encoded)
	if err != nil {
		return err
	}
	t.sound = nil
	t.sequence.restart(states)
	clear(t.sampler.seen)
	read := 0
	if t.Language == "" {
		logits, err := t.sequence.read(ctx, []int{e.task.Start})
		if err != nil {
			return err
		}
		t.Language, read = e.task.Detect(logits), 1
	}
	prompt, err := e.task.Prompt(t.Language)
	if err != nil {
		return err
	}
	err = t.follow(prompt)
	t.unread = prompt[read:]
	return err
}

// next returns the clip's next token. The one that ends a window's text is the last only if no window follows.
func (t *transcription) next(ctx context.Context) (Token, error) {
	if t.sound != nil {
		if err := t.startWindow(ctx); err != nil {
			return Token{}, err
		}
	}
	token, err := t.generation.next(ctx)
	if err != nil {
		return Token{}, err
	}
	token.Language = t.Language
	if !t.spoken {
		token.Text = strings.TrimLeft(token.Text, " ")
		t.spoken = token.Text != ""
	}
	if token.Stop == "" || token.Stop == MaxTokens {
		return token, nil
	}
	t.cut = t.cut || token.Stop == ContextEnd
	t.sound, err = t.windows.next()
	switch {
	case errors.Is(err, io.EOF) && t.cut:
		token.Stop = ContextEnd
	case errors.Is(err, io.EOF):
	case err != nil:
		return Token{}, err
	case t.made == t.MaxTokens:
		token.Stop = MaxTokens
	default:
		token.Stop = ""
		t.MaxTokens = max(t.MaxTokens-t.made, 0)
	}
	return token, nil
}
