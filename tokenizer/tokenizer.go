// Package tokenizer turns text into token ids and back, as a Hugging Face tokenizer.json says.
//
// It has WordPiece, BPE (on bytes, or with byte fallback), Unigram and WordLevel models, and gives the ids that the
// `tokenizers` library gives. A file that needs a part which is missing here is refused, by that part's name.
//
// Text passes through five stages: added tokens are cut out, the rest is normalized, a pre-tokenizer splits it into
// words, the model splits each word into tokens, and a template puts special tokens around the result.
package tokenizer

import (
	"fmt"
	"sync"
	"unicode/utf8"
)

// MaxTextBytes is the size of the longest text that can be encoded.
const MaxTextBytes = 64 << 20

// A Tokenizer encodes and decodes text. It is safe for concurrent use.
type Tokenizer struct {
	vocabulary  *vocabulary
	added       addedTokens
	normalize   normalizer
	preTokenize preTokenizer
	model       model
	post        postProcessor
	decode      decoder
	truncation  Truncation
	padding     *Padding
	workspaces  sync.Pool
}

// Options adjusts encoding. The zero value adds the special tokens, and truncates nothing.
type Options struct {
	// NoSpecialTokens leaves out the tokens that the template would add, such as [CLS] and [SEP].
	NoSpecialTokens bool
	// Truncation bounds the result. [Tokenizer.Truncation] returns the file's own.
	Truncation Truncation
}

// An Encoding is the tokens of a text, or of a pair. Its slices have an element for each token.
type Encoding struct {
	IDs []int
	// TypeIDs tell the texts of a pair apart, for models that take them.
	TypeIDs []int
	// Mask is 1 for a token and 0 for padding.
	Mask []int
	// Offsets are the bytes of its own text that each token stands for. They are zero for one that stands for none.
	Offsets []Span
	// Truncated is the number of tokens that were cut off.
	Truncated int
}

// A Span is the bytes text[Start:End].
type Span struct{ Start, End int }

// A token is an id, and the bytes that it stands for.
type token struct {
	id int32
	span
}

// Encode returns the tokens of a text, which must be UTF-8.
func (t *Tokenizer) Encode(text string, o Options) (Encoding, error) {
	return t.encode(t.post.single, o, text)
}

// EncodePair returns the tokens of two texts as one sequence, such as a query and a passage.
func (t *Tokenizer) EncodePair(first, second string, o Options) (Encoding, error) {
	return t.encode(t.post.pair, o, first, second)
}

func (t *Tokenizer) encode(layout template, o Options, texts ...string) (Encoding, error) {
	w, ok := t.workspaces.Get().(*workspace)
	if !ok {
		w = new(workspace)
	}
	defer func() {
		if w.worthKeeping() {
			t.workspaces.Put(w)
		}
	}()
	var sequences [2][]token
	w.tokens = w.tokens[:0]
	for i, text := range texts {
		start := len(w.tokens)
		if err := t.tokenize(w, text); err != nil {
			return Encoding{}, err
		}
		sequences[i] = w.tokens[start:]
	}
	special := 0
	if !o.NoSpecialTokens {
		special = layout.specialTokens()
	}
	sequences, err := o.Truncation.apply(sequences, special)
	if err != nil {
		return Encoding{}, err
	}
	for i, text := range texts {
		t.post.trimOffsets(text, sequences[i])
	}
	e := layout.fill(sequences, !o.NoSpecialTokens)
	e.Truncated = len(w.tokens) - len(sequences[0]) - len(sequences[1])
	return e, nil
}

// tokenize appends the tokens of a text to w.tokens.
func (t *Tokenizer) tokenize(w *workspace, text string) error {
	if len(text) > MaxTextBytes {
		return fmt.Errorf("the text has %d bytes, and the limit is %d: split it", len(text), MaxTextBytes)
	}
	if !utf8.ValidString(text) {
		return fmt.Errorf("the text is not UTF-8, from byte %d: convert it", firstInvalid(text))
	}
	t.added.raw.split(w, w.begin(text), func(raw piece) {
		t.added.normalized.split(w, t.normalize(w, raw), func(normalized piece) {
			t.preTokenize(w, normalized, func(word piece) { t.tokenizeWord(w, word) })
		})
	})
	return w.err
}

func (t *Tokenizer) tokenizeWord(w *workspace, word piece) {
	if word.len() == 0 || w.err != nil {
		return
	}
	start := len(w.tokens)
	t.model.tokenize(w, word.bytes)
	for i := start; i < len(w.tokens); i++ {
		found := &w.tokens[i]
		found.span = word.source(int(found.start), int(found.end))
	}
}

func firstInvalid(text string) int {
	for i := 0; ; {
		r, size := utf8.DecodeRuneInString(text[i:])
		if r == utf8.RuneError && size <= 1 {
			return i
		}
		i += size
	}
}

// Size returns one more than the largest id, added tokens included.
func (t *Tokenizer) Size() int { return max(len(t.vocabulary.tokens), t.added.size) }

// ID returns the id of a token, spelled as in the file.
func (t *Tokenizer) ID(token string) (id int, ok bool) {
	found, ok := t.added.ids[token]
	if !ok {
		found, ok = t.vocabulary.ids[token]
	}
	return int(found), ok
}

// Token returns the file's spelling of an id. [Tokenizer.Decode] returns its text.
func (t *Tokenizer) Token(id int) (token string, ok bool) {
	if added, ok := t.added.byID[id]; ok {
		return added.Content, true
	}
	return t.vocabulary.token(id)
}

// Truncation returns the truncation that the file was saved with, or the zero value. It applies only if it is passed
// in [Options], since it is often a leftover from training.
func (t *Tokenizer) Truncation() Truncation { return t.truncation }

// Padding returns the padding that the file was saved with, if it has any. See [Padding.Apply].
func (t *Tokenizer) Padding() (p Padding, ok bool) {
	if t.padding == nil {
		return Padding{}, false
	}
	return *t.padding, true
}
