package tokenizer_test

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/qcompile/qcompile/tokenizer"
)

var referenceFile = flag.String("reference", "testdata/reference.jsonl", "results that testdata/generate.py wrote")

// A reference is what the `tokenizers` library made of a text or a pair. Its offsets count characters.
type reference struct {
	File       string
	Texts      []string
	Limit      int
	IDs, Types []int
	Offsets    [][2]int
	Decoded    string
}

func TestReference(t *testing.T) {
	file, err := os.Open(*referenceFile)
	check(t, err)
	defer func() { _ = file.Close() }()
	tokenizers := map[string]*tokenizer.Tokenizer{}
	for rows := json.NewDecoder(file); rows.More(); {
		var want reference
		check(t, rows.Decode(&want))
		if tokenizers[want.File] == nil {
			tokenizers[want.File] = read(t, want.File)
		}
		want.compare(t, tokenizers[want.File])
	}
	if len(tokenizers) == 0 {
		t.Error("there are no results to compare with")
	}
}

func (want reference) compare(t *testing.T, tok *tokenizer.Tokenizer) {
	options := tokenizer.Options{Truncation: tokenizer.Truncation{MaxTokens: want.Limit}}
	got, err := tok.Encode(want.Texts[0], options)
	if len(want.Texts) == 2 {
		got, err = tok.EncodePair(want.Texts[0], want.Texts[1], options)
	}
	check(t, err)
	if !slices.Equal(got.IDs, want.IDs) || !slices.Equal(got.TypeIDs, want.Types) {
		t.Errorf("%s: %+q has ids %v of types %v, want %v of types %v",
			want.File, want.Texts, got.IDs, got.TypeIDs, want.IDs, want.Types)
		return
	}
	if len(want.Texts) == 1 {
		if offsets := inCharacters(want.Texts[0], got.Offsets); !slices.Equal(offsets, want.Offsets) {
			t.Errorf("%s: %+q has offsets %v, want %v", want.File, want.Texts, offsets, want.Offsets)
		}
	}
	decoded, err := tok.Decode(got.IDs, tokenizer.DecodeOptions{})
	check(t, err)
	if streamed := strings.Join(stream(t, tok, got.IDs), ""); decoded != want.Decoded || streamed != want.Decoded {
		t.Errorf("%s: %+q decodes to %+q, and by token to %+q, want %+q",
			want.File, want.Texts, decoded, streamed, want.Decoded)
	}
}

func inCharacters(text string, offsets []tokenizer.Span) (counted [][2]int) {
	for _, s := range offsets {
		counted = append(counted, [2]int{utf8.RuneCountInString(text[:s.Start]), utf8.RuneCountInString(text[:s.End])})
	}
	return counted
}

// stream returns the text that each token completes, and then the rest.
func stream(t testing.TB, tok *tokenizer.Tokenizer, ids []int) (parts []string) {
	s := tok.NewStream(tokenizer.DecodeOptions{})
	for _, id := range ids {
		part, err := s.Add(id)
		check(t, err)
		parts = append(parts, part)
	}
	rest, err := s.Flush()
	check(t, err)
	return append(parts, rest)
}

func read(t testing.TB, name string) *tokenizer.Tokenizer {
	if !filepath.IsAbs(name) {
		name = filepath.Join("testdata", name)
	}
	tok, err := tokenizer.Read(name)
	check(t, err)
	return tok
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
