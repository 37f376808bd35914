package generate

import (
	"context"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/qcompile/qcompile/tokenizer"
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
}

// Generate yields the tokens that follow a prompt, as they are made. An error, such as that of ctx, ends them. Each
// range over the result starts anew, and may be left at any time.
func (m *Model) Generate(ctx context.Context, prompt []int, o Options) iter.Seq2[Token, error] {
	return func(yield func(Token, error) bool) {
		g, err := m.begin(prompt, o)
		if err != nil {
			yield(Token{}, err)
			return
		}
		for {
			token, err := g.next(ctx)
			if !yield(token, err) || err != nil || token.Stop != "" {
				return
			}
		}
	}
}

// A generation is one text in the making.
type generation struct {
	Options
	model    *Model
	sequence sequence
	sampler  *sampler
	text     *tokenizer.Stream
	unread   []int // the tokens that the model has yet to be given
	prompt   int   // its length
	made     int
}

// reserved is the most new tokens that get room for their keys and values before they are made.
const reserved = 1024

func (m *Model) begin(prompt []int, o Options) (*generation, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	if len(prompt) == 0 {
		return nil, errEmptyPrompt
	}
	if most := m.Context(); most > 0 && len(prompt) >= most {
		return nil, fmt.Errorf("the prompt has %d tokens, and the model's context of %d must hold it and one more: "+
			"shorten it", len(prompt), most)
	}
	if least := slices.Min(prompt); least < 0 {
		return nil, fmt.Errorf("the prompt has the id %d, and no token's is negative", least)
	}
	room := reserved
	if o.MaxTokens > 0 {
		room = min(room, o.MaxTokens)
	}
	g := &generation{
		Options: o, model: m, sequence: m.newSequence(len(prompt) + room), sampler: newSampler(o),
		text: m.tokenizer.NewStream(tokenizer.DecodeOptions{}), unread: slices.Clone(prompt), prompt: len(prompt),
	}
	for _, id := range prompt { // a token's text depends on those before it
		if _, err := g.text.Add(id); err != nil {
			return nil, err
		}
	}
	_, err := g.text.Flush()
	return g, err
}

func (g *generation) next(ctx context.Context) (Token, error) {
	logits, err := g.sequence.read(ctx, g.unread)
	if err != nil {
		return Token{}, err
	}
	id, err := g.sampler.choose(logits, g.unread)
	if err != nil {
		return Token{}, err
	}
	g.unread = append(g.unread[:0], id)
	g.made++
	token := Token{ID: id, Stop: g.stopAt(id)}
	if token.Stop != EndOfText {
		token.Text, err = g.text.Add(id)
	}
	if err == nil && token.Stop != "" {
		var rest string
		rest, err = g.text.Flush()
		token.Text += rest
	}
	return token, err
}

// stopAt returns the reason, if there is one, that the token which was just made is the last.
func (g *generation) stopAt(id int) Stop {
	switch {
	case !g.IgnoreEOS && slices.Contains(g.model.settings.StopTokens, id):
		return EndOfText
	case g.made == g.MaxTokens:
		return MaxTokens
	case g.prompt+g.made == g.model.Context():
		return ContextEnd
	}
	return ""
}
