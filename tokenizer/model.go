package tokenizer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"
)

// A model splits a word, which is not empty, into tokens. It emits them with their positions in the word.
type model interface {
	tokenize(w *workspace, word []byte)
}

// A modelFile has the settings of all types of model.
type modelFile struct {
	Type   string
	Vocab  json.RawMessage
	Merges []any

	UnkToken     *string `json:"unk_token"`
	UnkID        *int    `json:"unk_id"`
	Prefix       *string `json:"continuing_subword_prefix"`
	Suffix       string  `json:"end_of_word_suffix"`
	MaxWord      *int    `json:"max_input_chars_per_word"`
	FuseUnk      bool    `json:"fuse_unk"`
	ByteFallback bool    `json:"byte_fallback"`
	IgnoreMerges bool    `json:"ignore_merges"`
	Dropout      float64
}

func (f *modelFile) build() (*vocabulary, model, error) {
	if f.typeName() == "Unigram" {
		return newUnigram(f)
	}
	construct := map[string]func(*modelFile, *vocabulary) (model, error){
		"BPE": newBPE, "WordPiece": newWordPiece, "WordLevel": newWordLevel,
	}[f.typeName()]
	if construct == nil {
		return nil, nil, unsupportedError{"model", f.Type}
	}
	v, err := readVocabulary(f.Vocab)
	if err != nil {
		return nil, nil, err
	}
	m, err := construct(f, v)
	return v, m, err
}

// typeName tells the type by its settings in an old file, which doesn't give it.
func (f *modelFile) typeName() string {
	switch {
	case f.Type != "":
		return f.Type
	case f.Merges != nil:
		return "BPE"
	case bytes.HasPrefix(f.Vocab, []byte("[")):
		return "Unigram"
	case f.MaxWord != nil:
		return "WordPiece"
	}
	return "WordLevel"
}

// A vocabulary is the tokens of a model.
type vocabulary struct {
	ids    map[string]int32
	tokens []string // by id; empty for an id that is skipped
	count  int      // of the entries in the file
}

// maxSkippedIDs bounds the memory that a small file can claim.
const maxSkippedIDs = 1 << 20

func readVocabulary(text json.RawMessage) (*vocabulary, error) {
	v := new(vocabulary)
	if err := json.Unmarshal(text, &v.ids); err != nil {
		return nil, fmt.Errorf("the model's vocab: %w", err)
	}
	v.count = len(v.ids)
	size := 0
	for token, id := range v.ids {
		if id < 0 || int(id) >= v.count+maxSkippedIDs {
			return nil, fmt.Errorf("token %.80q has id %d, in a vocabulary of %d", token, id, v.count)
		}
		size = max(size, int(id)+1)
	}
	v.tokens = make([]string, size)
	for token, id := range v.ids {
		v.tokens[id] = max(v.tokens[id], token) // the same one on each reading, should two share an id
	}
	return v, nil
}

func (v *vocabulary) token(id int) (string, bool) {
	if id < 0 || id >= len(v.tokens) {
		return "", false
	}
	return v.tokens[id], v.tokens[id] != ""
}

// id returns a token's id, or none.
func (v *vocabulary) id(token []byte) int32 {
	if id, ok := v.ids[string(token)]; ok {
		return id
	}
	return none
}

// emitUnknown emits the token for what the vocabulary lacks, which is a failure if it lacks that token too.
func emitUnknown(w *workspace, unknown int32, word []byte, start, end int) {
	if unknown == none {
		w.fail(fmt.Errorf("the vocabulary has neither %.80q nor a token for the unknown", word[start:end]))
		return
	}
	w.emit(unknown, start, end)
}

// byteTokens has the ids of <0x00> to <0xFF>, which spell what no other token does. It is nil without byte fallback.
type byteTokens []int32

func (f *modelFile) byteTokens(v *vocabulary) (ids byteTokens) {
	if !f.ByteFallback {
		return nil
	}
	for c := range 256 {
		ids = append(ids, v.id(fmt.Appendf(nil, "<0x%02X>", c)))
	}
	return ids
}

func (ids byteTokens) canSpell(text []byte) bool {
	for _, c := range text {
		if ids == nil || ids[c] == none {
			return false
		}
	}
	return true
}

// A wordLevel model has a token for each whole word.
type wordLevel struct {
	*vocabulary
	unknown int32
}

func newWordLevel(f *modelFile, v *vocabulary) (model, error) {
	return wordLevel{v, v.id([]byte(or(f.UnkToken, "<unk>")))}, nil
}

func (m wordLevel) tokenize(w *workspace, word []byte) {
	if id := m.id(word); id != none {
		w.emit(id, 0, len(word))
	} else {
		emitUnknown(w, m.unknown, word, 0, len(word))
	}
}

// A wordPiece model takes the longest token that fits, again and again. If it gets stuck, the whole word is unknown.
type wordPiece struct {
	first, later *trie // the tokens that start a word, and those that go on with one, less their prefix
	unknown      int32
	maxWord      int // in characters
}

func newWordPiece(f *modelFile, v *vocabulary) (model, error) {
	later := map[string]int32{}
	for token, id := range v.ids {
		if rest, ok := strings.CutPrefix(token, or(f.Prefix, "##")); ok {
			later[rest] = id
		}
	}
	return &wordPiece{newTrie(v.ids), newTrie(later), v.id([]byte(or(f.UnkToken, "[UNK]"))), or(f.MaxWord, 100)}, nil
}

func (m *wordPiece) tokenize(w *workspace, word []byte) {
	if len(word) > m.maxWord && utf8.RuneCount(word) > m.maxWord {
		emitUnknown(w, m.unknown, word, 0, len(word))
		return
	}
	earlier, candidates := len(w.tokens), m.first
	for at := 0; at < len(word); candidates = m.later {
		length, id := candidates.longest(word[at:])
		if length == 0 {
			w.tokens = w.tokens[:earlier]
			emitUnknown(w, m.unknown, word, 0, len(word))
			return
		}
		w.emit(id, at, at+length)
		at += length
	}
}
