package generate

import (
	"context"
	"fmt"
	"iter"
	"math"
	"strings"
)

// Options says how tokens are chosen, and when to stop. The zero value takes the likeliest each time, until the model
// ends its text.
type Options struct {
	// MaxTokens, if not 0, is the most new tokens.
	MaxTokens int
	// IgnoreEOS goes on past the model's stop tokens.
	IgnoreEOS bool
	// RepetitionPenalty, if not 0, divides the positive logits of the tokens so far, those of the prompt too, and
	// multiplies the negative ones. Above 1 it discourages them.
	RepetitionPenalty float64

	// Temperature, if not 0, has tokens drawn at random, by the softmax of the logits divided by it.
	Temperature float64
	// TopK, if not 0, draws from so many of the likeliest tokens.
	TopK int
	// TopP, if not 0, draws from the fewest of those that hold this share of their probability.
	TopP float64
	// Seed chooses the draws. With the same seed, model and prompt, the tokens are the same.
	Seed uint64
	// Language is the code of the language that a clip is spoken in, such as "en". If it is empty, a multilingual model
	// detects it from the clip's first window.
	Language string
}

// Check returns an error if an option is out of range.
func (o Options) Check() error {
	for _, option := range []struct {
		name        string
		value, most float64
		want        string
	}{
		{"the most tokens", float64(o.MaxTokens), math.MaxFloat64, "0 or more"},
		{"the repetition penalty", o.RepetitionPenalty, math.MaxFloat32, "a positive number"},
		{"the temperature", o.Temperature, math.MaxFloat32, "0 or more"},
		{"top-k", float64(o.TopK), math.MaxFloat64, "0 or more"},
		{"top-p", o.TopP, 1, "0 to 1"},
	} {
		if !(0 <= option.value && option.value <= option.most) {
			return fmt.Errorf("%s is %v, want %s", option.name, option.value, option.want)
		}
	}
	return nil
}

// A Stop is the reason that a generation ended.
type Stop string

// The reasons.
const (
	EndOfText  Stop = "end_of_text" // the model gave one of its stop tokens
	MaxTokens  Stop = "max_tokens"  // see [Options]
	ContextEnd Stop = "context_end" // see [Model.Context]
)

// A Token is one step of a generation.
type Token struct {
	ID int
	// Text is what the token adds. It is empty for a special token, and for one that ends inside a character. It is
	// the model's own, and may hold control characters.
	Text string
	// Stop is set on the last token alone.
	Stop Stop
	// Language is that of a transcript, as it was given or detected.
	Language string
}

// Complete returns the text that continues a text or, from an encoder-decoder, answers it.
func (m *Model) Complete(ctx context.Context, text string, o Options) (string, error) {
	prompt, err := m.Prompt(text)
	if err != nil {
		return "", err
	}
	text, _, err = collect(m.Generate(ctx, prompt, o))
	return text, err
}

// collect returns the text of some tokens, and the last of them.
func collect(tokens iter.Seq2[Token, error]) (_ string, last Token, _ error) {
	var text strings.Builder
	for token, err := range tokens {
		if err != nil {
			return "", last, err
		}
		text.WriteString(token.Text)
		last = token
	}
	return text.String(), last, nil
}

// Generate yields the tokens that follow a prompt, as they are made. An error, such as that of ctx, ends them. Each
// range over the result starts anew, and may be left at any time.
func (m *Model) Generate(ctx context.Context, prompt []int, o Options) iter.Seq2[Token, error] {
	return func(yield func(Token, error) bool) {
		g, err := m.begin(ctx, prompt, o)
		if err != nil {
			yield(Token{}, err)
			return
		}
		yieldAll(ctx, g.next, yield)
	}
}

// yieldAll yields what next returns, up to an error or the last token.
func yieldAll(ctx context.Context, next func(context.Context) (Token, error), yield func(Token, error) bool) {
	for {
		token, err := next(ctx)
		if !yield(token, err) || err != nil || token.Stop != "" {
			return
		}
	}
}
