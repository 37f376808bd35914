package tokenizer_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/qcompile/qcompile/tokenizer"
)

// letters is a model with a token for each of a to e, numbered from 1, and the parts of a file that go with it.
func letters(parts string) []byte {
	return fmt.Appendf(nil, `{"model": {"type": "BPE", "merges": [],
		"vocab": {"?": 0, "a": 1, "b": 2, "c": 3, "d": 4, "e": 5}} %s}`, parts)
}

func TestTruncation(t *testing.T) {
	tok, err := tokenizer.Parse(letters(`, "post_processor": {"type": "BertProcessing",
		"cls": ["?", 0], "sep": ["?", 0]}`))
	check(t, err)
	for _, c := range []struct {
		rule tokenizer.Truncation
		want []int // nil for an error
	}{
		{tokenizer.Truncation{}, []int{0, 1, 2, 3, 0, 4, 5, 0}},
		{tokenizer.Truncation{MaxTokens: 7}, []int{0, 1, 2, 0, 4, 5, 0}},
		{tokenizer.Truncation{MaxTokens: 6}, []int{0, 1, 2, 0, 4, 0}},
		{tokenizer.Truncation{MaxTokens: 6, Left: true}, []int{0, 2, 3, 0, 5, 0}},
		{tokenizer.Truncation{MaxTokens: 6, Strategy: tokenizer.OnlyFirst}, []int{0, 1, 0, 4, 5, 0}},
		{tokenizer.Truncation{MaxTokens: 7, Strategy: tokenizer.OnlySecond}, []int{0, 1, 2, 3, 0, 4, 0}},
		{tokenizer.Truncation{MaxTokens: 6, Strategy: tokenizer.OnlySecond}, nil},
		{tokenizer.Truncation{MaxTokens: 2}, nil},
	} {
		got, err := tok.EncodePair("abc", "de", tokenizer.Options{Truncation: c.rule})
		counted := err != nil || got.Truncated == 8-len(c.want)
		if !slices.Equal(got.IDs, c.want) || (err != nil) != (c.want == nil) || !counted {
			t.Errorf("%+v gives %+v and error %v, want ids %v", c.rule, got, err, c.want)
		}
	}
	options := tokenizer.Options{NoSpecialTokens: true, Truncation: tokenizer.Truncation{MaxTokens: 2}}
	bare, err := tok.Encode("abc", options)
	if err != nil || !slices.Equal(bare.IDs, []int{1, 2}) {
		t.Errorf("without special tokens the ids are %v, with error %v", bare.IDs, err)
	}
}

func TestSettingsOfTheFile(t *testing.T) {
	tok, err := tokenizer.Parse(letters(`,
		"truncation": {"max_length": 2, "strategy": "OnlyFirst", "direction": "Left"},
		"padding": {"strategy": "BatchLongest", "direction": "Left", "pad_to_multiple_of": 2, "pad_id": 9}`))
	check(t, err)
	rule := tokenizer.Truncation{MaxTokens: 2, Strategy: tokenizer.OnlyFirst, Left: true}
	if tok.Truncation() != rule {
		t.Errorf("the truncation is %+v, want %+v", tok.Truncation(), rule)
	}
	e, err := tok.Encode("abc", tokenizer.Options{})
	check(t, err)
	padding, _ := tok.Padding()
	batch := []tokenizer.Encoding{e}
	padding.Apply(batch)
	want := tokenizer.Encoding{
		IDs: []int{9, 1, 2, 3}, TypeIDs: []int{0, 0, 0, 0}, Mask: []int{0, 1, 1, 1},
		Offsets: []tokenizer.Span{{}, {Start: 0, End: 1}, {Start: 1, End: 2}, {Start: 2, End: 3}},
	}
	if diff := cmp.Diff(want, batch[0]); diff != "" {
		t.Error(diff)
	}
}

func TestMissingPartsAreNamed(t *testing.T) {
	split := `, "pre_tokenizer": {"type": "Split", "behavior": "Isolated", "pattern": {"Regex": "%s"}}`
	for name, file := range map[string][]byte{
		"UnicodeScripts": letters(`, "pre_tokenizer": {"type": "UnicodeScripts"}`),
		"Stemmer":        letters(`, "normalizer": {"type": "Sequence", "normalizers": [{"type": "Stemmer"}]}`),
		"Reverse":        letters(`, "post_processor": {"type": "Reverse"}`),
		"Morse":          letters(`, "decoder": {"type": "Morse"}`),
		"[a-z&&b]":       letters(fmt.Sprintf(split, "[a-z&&b]")),
		"[[:alpha:]]":    letters(fmt.Sprintf(split, "[[:alpha:]]")),
		"dropout":        []byte(`{"model": {"type": "BPE", "vocab": {}, "merges": [], "dropout": 0.1}}`),
		"Trigram":        []byte(`{"model": {"type": "Trigram"}}`),
	} {
		_, err := tokenizer.Parse(file)
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), name) {
			t.Errorf("a file with %s gives error %v", name, err)
		}
	}
}

func TestBadInput(t *testing.T) {
	for file, want := range map[string]string{
		"version https://git-lfs.github.com/spec/v1":             "git lfs pull",
		`{"hidden_size": 384}`:                                   `no "model"`,
		`{"model": {"vocab": {"a": 2000000000}}}`:                "has id 2000000000",
		`{"model": {"vocab": {"a": 0}, "merges": [["a", "a"]]}}`: "merge 0",
		`{"model": {"vocab": [["a", 0]], "unk_id": 1}}`:          "unk_id",
	} {
		if _, err := tokenizer.Parse([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives error %v, want %q", file, err, want)
		}
	}
	doubling := strings.Repeat(`{"type": "Replace", "pattern": {"String": "a"}, "content": "aa"},`, 60)
	tok, err := tokenizer.Parse(letters(`, "normalizer": {"type": "Sequence", "normalizers": [` + doubling + `null]}`))
	check(t, err)
	for text, want := range map[string]string{"a": "too long", "caf\xe9": "not UTF-8, from byte 3"} {
		if _, err := tok.Encode(text, tokenizer.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives error %v, want %q", text, err, want)
		}
	}
}

func TestStreamKeepsCharactersWhole(t *testing.T) {
	for _, name := range []string{"llama2.json", "llama3.json"} {
		tok := read(t, name)
		e, err := tok.Encode("👍👍", tokenizer.Options{NoSpecialTokens: true})
		check(t, err)
		parts := slices.DeleteFunc(stream(t, tok, e.IDs[:len(e.IDs)-3]), func(part string) bool { return part == "" })
		if want := []string{"👍", "\ufffd"}; !slices.Equal(parts, want) {
			t.Errorf("%s: one thumb and a byte stream as %q, want %q", name, parts, want)
		}
	}
}

// In quadratic time, these would take minutes.
func TestLongWords(t *testing.T) {
	for _, name := range families {
		tok := read(t, name+".json")
		for _, unit := range []string{"the", " ", "\u0301\u0323"} {
			text := strings.Repeat(unit, 1<<17/len(unit))
			e, err := tok.Encode(text, tokenizer.Options{})
			check(t, err)
			checkOffsets(t, text, e)
		}
	}
}

func TestConcurrentUse(t *testing.T) {
	tok := read(t, "llama3.json")
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			text := strings.Repeat(fmt.Sprint("the cat ", i), 50)
			for range 20 {
				e, _ := tok.Encode(text, tokenizer.Options{})
				if got, _ := tok.Decode(e.IDs, tokenizer.DecodeOptions{}); got != text {
					t.Errorf("%q came back as %q", text, got)
				}
			}
		})
	}
	group.Wait()
}
