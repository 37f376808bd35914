package generate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/internal/decoding"
	"github.com/qcompile/qcompile/tokenizer"
)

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

// reservedForAnswer is the same for an encoder-decoder, whose texts are mostly short.
const reservedForAnswer = 64

func (m *Model) newGeneration(o Options, capacity int) *generation {
	return &generation{
		Options: o, model: m, sequence: m.newSequence(capacity), sampler: newSampler(o),
		text: m.tokenizer.NewStream(tokenizer.DecodeOptions{}),
	}
}

func (m *Model) begin(ctx context.Context, prompt []int, o Options) (*generation, error) {
	switch err := o.Check(); {
	case err != nil:
		return nil, err
	case m.TakesAudio():
		return nil, errors.New("the model takes speech, and no text: give it a clip")
	case len(prompt) == 0:
		return nil, errEmptyPrompt
	case slices.Min(prompt) < 0:
		return nil, fmt.Errorf("the prompt has the id %d, and no token's is negative", slices.Min(prompt))
	case m.encoder != nil:
		return m.beginAnswer(ctx, prompt, o)
	}
	room := reserved
	if o.MaxTokens > 0 {
		room = min(room, o.MaxTokens)
	}
	g := m.newGeneration(o, len(prompt)+room)
	return g, g.follow(prompt)
}

// beginAnswer gives the prompt to the encoder.
func (m *Model) beginAnswer(ctx context.Context, prompt []int, o Options) (*generation, error) {
	if most := m.encoder.task.Context; most > 0 && len(prompt) > most {
		return nil, fmt.Errorf("the prompt has %d tokens, and the model has positions for %d: shorten it", len(prompt), most)
	}
	start, err := m.encoder.task.Prompt("")
	if err != nil {
		return nil, err
	}
	states, err := m.encoder.encode(ctx, decoding.Row(prompt), tensors{})
	if err != nil {
		return nil, err
	}
	g := m.newGeneration(o, reservedForAnswer)
	g.sequence.restart(states)
	return g, g.follow(start)
}

// follow has the tokens to come follow a prompt.
func (g *generation) follow(prompt []int) error {
	if most := g.model.Context(); most > 0 && len(prompt) >= most {
		return fmt.Errorf("the prompt has %d tokens, and the model's context of %d must hold it and one more: "+
			"shorten it", len(prompt), most)
	}
	g.unread, g.prompt, g.made = slices.Clone(prompt), len(prompt), 0
	for _, id := range prompt { // a token's text depends on those before it
		if _, err := g.text.Add(id); err != nil {
			return err
		}
	}
	_, err := g.text.Flush()
	return err
}

func (g *generation) next(ctx context.Context) (Token, error) {
	logits, err := g.sequence.read(ctx, g.unread)
	if err != nil {
		return Token{}, err
	}
	e := g.model.encoder
	if e != nil {
		e.task.Suppress(logits, g.made)
	}
	id, err := g.sampler.choose(logits, g.unread)
	if err != nil {
		return Token{}, err
	}
	g.unread = append(g.unread[:0], id)
	g.made++
	token := Token{ID: id, Stop: g.stopAt(id)}
	if token.Stop != EndOfText && (e == nil || !e.task.IsTimestamp(id)) {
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
