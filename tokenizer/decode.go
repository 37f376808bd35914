package tokenizer

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// DecodeOptions adjusts decoding. The zero value drops special tokens.
type DecodeOptions struct {
	// SpecialTokens keeps tokens such as [CLS] and <|endoftext|> in the text.
	SpecialTokens bool
}

// Decode returns the text of some tokens. Bytes that make no character become U+FFFD. An id that has no token adds
// nothing, since models often have a few more ids than their tokenizers.
func (t *Tokenizer) Decode(ids []int, o DecodeOptions) (string, error) {
	tokens := make([]string, 0, len(ids))
	for _, id := range ids {
		if token, ok := t.shown(id, o); ok {
			tokens = append(tokens, token)
		}
	}
	if len(tokens) == 0 {
		return "", nil
	}
	parts, err := t.decode(tokens)
	if err != nil {
		return "", fmt.Errorf("decoding: %w", err)
	}
	return strings.Join(parts, ""), nil
}

// shown returns the token for an id, unless decoding leaves it out.
func (t *Tokenizer) shown(id int, o DecodeOptions) (string, bool) {
	if t.added.byID[id].Special && !o.SpecialTokens {
		return "", false
	}
	return t.Token(id)
}

// A Stream decodes tokens as they are generated. It is not safe for concurrent use.
type Stream struct {
	tokenizer *Tokenizer
	options   DecodeOptions
	// A token's text depends on its neighbours, so the last ones that were returned are decoded again with the new.
	ids      []int
	returned int    // how many of ids
	context  string // their text
}

// NewStream returns a stream at the start of a text. To go on from a prompt, add its tokens and ignore their text.
func (t *Tokenizer) NewStream(o DecodeOptions) *Stream { return &Stream{tokenizer: t, options: o} }

// Add returns the text that one more token completes. That is empty while the token ends inside a character.
func (s *Stream) Add(id int) (string, error) {
	if _, ok := s.tokenizer.shown(id, s.options); !ok {
		return "", nil
	}
	s.ids = append(s.ids, id)
	text, err := s.pending()
	if err != nil || text == "" || strings.HasSuffix(text, string(utf8.RuneError)) {
		return "", err
	}
	return text, s.advance()
}

// Flush returns the text that Add has held back, with U+FFFD for a character that was never completed.
func (s *Stream) Flush() (string, error) {
	text, err := s.pending()
	if err != nil || text == "" {
		return "", err
	}
	return text, s.advance()
}

// pending returns the text of the tokens that have not been returned.
func (s *Stream) pending() (string, error) {
	all, err := s.tokenizer.Decode(s.ids, s.options)
	if text, ok := strings.CutPrefix(all, s.context); ok || err != nil {
		return text, err
	}
	return s.tokenizer.Decode(s.ids[s.returned:], s.options) // a stray byte spoils the whole run of bytes that it is in
}

func (s *Stream) advance() (err error) {
	s.ids = s.ids[s.returned:]
	s.returned = len(s.ids)
	s.context, err = s.tokenizer.Decode(s.ids, s.options)
	return err
}
