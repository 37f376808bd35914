package tokenizer

import (
	"bytes"
	"fmt"
	"unicode"
	"unicode/utf8"
)

// An addedToken is found in text as a whole, before the model sees any of it.
type addedToken struct {
	Content    string
	Special    bool // decoding drops it
	Normalized bool // it is looked for after normalization
	SingleWord bool `json:"single_word"`
	// LStrip and RStrip have it take the white space beside it.
	LStrip, RStrip bool
}

type addedTokens struct {
	ids             map[string]int32
	byID            map[int]addedToken
	size            int // one more than the largest id
	raw, normalized finder
}

// newAddedTokens numbers tokens as the `tokenizers` library does, which ignores the ids in the file: one that the model
// has keeps its id, and the others follow the model's, in order.
func newAddedTokens(tokens []addedToken, v *vocabulary, normalize normalizer) (addedTokens, error) {
	a := addedTokens{ids: map[string]int32{}, byID: map[int]addedToken{}}
	raw, normalized := map[string]int32{}, map[string]int32{}
	next := int32(v.count)
	var w workspace
	for _, added := range tokens {
		if added.Content == "" {
			continue
		}
		id, known := a.ids[added.Content]
		if !known {
			id, known = v.ids[added.Content]
		}
		if !known {
			id = next
			next++
		}
		a.ids[added.Content] = id
		a.byID[int(id)] = added
		a.size = max(a.size, int(id)+1)
		if !added.Normalized {
			raw[added.Content] = id
			continue
		}
		spelling := string(normalize(&w, w.begin(added.Content)).bytes)
		if w.err != nil {
			return a, fmt.Errorf("added token %.80q: %w", added.Content, w.err)
		}
		if _, taken := normalized[spelling]; !taken {
			normalized[spelling] = id
		}
	}
	a.raw, a.normalized = newFinder(raw, a.byID), newFinder(normalized, a.byID)
	return a, nil
}

// A finder finds added tokens in text: the leftmost first, and of those the longest.
type finder struct {
	starts [256]bool // the bytes that a token can start with
	ids    *trie
	byID   map[int]addedToken
}

func newFinder(ids map[string]int32, byID map[int]addedToken) finder {
	f := finder{ids: newTrie(ids), byID: byID}
	for spelling := range ids {
		if spelling != "" {
			f.starts[spelling[0]] = true
		}
	}
	return f
}

// split emits the added tokens in p and, in their turn, calls rest with the pieces between them.
func (f *finder) split(w *workspace, p piece, rest func(piece)) {
	done := 0
	for at := 0; at < p.len(); at++ {
		if !f.starts[p.bytes[at]] {
			continue
		}
		length, id := f.ids.longest(p.bytes[at:])
		if length == 0 {
			continue
		}
		added, start, end := f.byID[int(id)], at, at+length
		at = end - 1
		if added.SingleWord && !standsAlone(p.bytes, start, end) {
			continue
		}
		if added.LStrip {
			start = done + len(bytes.TrimRightFunc(p.bytes[done:max(done, start)], unicode.IsSpace))
		}
		if added.RStrip {
			end = p.len() - len(bytes.TrimLeftFunc(p.bytes[max(done, end):], unicode.IsSpace))
		}
		if start >= end { // it is white space that the token before it took
			continue
		}
		if done < start {
			rest(p.slice(done, start))
		}
		w.tokens = append(w.tokens, token{id, p.source(start, end)})
		done = end
	}
	if done < p.len() {
		rest(p.slice(done, p.len()))
	}
}

// standsAlone reports whether text[start:end] touches no word.
func standsAlone(text []byte, start, end int) bool {
	before, _ := utf8.DecodeLastRune(text[:start])
	after, _ := utf8.DecodeRune(text[end:])
	return !isWord(before) && !isWord(after)
}
