package tokenizer

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// A bpe model starts from a word's characters, and merges the pair of neighbours that was learnt first until no pair
// is known.
type bpe struct {
	*vocabulary
	merges         map[[2]int32]merge
	prefix, suffix string // on characters after a word's first, and on its last
	bytes          byteTokens
	hasUnknown     bool // or else what is unknown is dropped
	unknown        int32
	fuseUnknown    bool
	ignoreMerges   bool // a word that is a token is not taken apart
}

type merge struct{ rank, id int32 }

// mergeTokens returns those of a merge in a file: a list, or in older files one string with a space.
func mergeTokens(merge any) (tokens []string) {
	switch merge := merge.(type) {
	case string:
		return strings.Split(merge, " ")
	case []any:
		for _, element := range merge {
			token, ok := element.(string)
			if !ok {
				return nil
			}
			tokens = append(tokens, token)
		}
	}
	return tokens
}

func newBPE(f *modelFile, v *vocabulary) (model, error) {
	if f.Dropout != 0 {
		return nil, unsupportedError{"BPE setting", "dropout"}
	}
	m := &bpe{
		vocabulary: v, merges: make(map[[2]int32]merge, len(f.Merges)), prefix: or(f.Prefix, ""), suffix: f.Suffix,
		bytes: f.byteTokens(v), hasUnknown: f.UnkToken != nil, unknown: v.id([]byte(or(f.UnkToken, ""))),
		fuseUnknown: f.FuseUnk, ignoreMerges: f.IgnoreMerges,
	}
	for rank, entry := range f.Merges {
		pair := mergeTokens(entry)
		if rank == 0 && len(pair) > 0 && strings.HasPrefix(pair[0], "#version") {
			continue
		}
		if len(pair) != 2 {
			return nil, fmt.Errorf("merge %d has %d tokens, and not two", rank, len(pair))
		}
		left, right := v.id([]byte(pair[0])), v.id([]byte(pair[1]))
		merged := v.id([]byte(pair[0] + strings.TrimPrefix(pair[1], m.prefix)))
		if min(left, right, merged) == none {
			return nil, fmt.Errorf("merge %d, of %.80q, needs a token that the vocabulary lacks", rank, pair)
		}
		m.merges[[2]int32{left, right}] = merge{int32(rank), merged}
	}
	return m, nil
}

// A symbol links a token of the word in hand to its neighbours, by their indices.
type symbol struct{ previous, next int32 }

func (m *bpe) tokenize(w *workspace, word []byte) {
	if m.ignoreMerges {
		if id := m.id(word); id != none {
			w.emit(id, 0, len(word))
			return
		}
	}
	if known, ok := w.merged[string(word)]; ok {
		w.tokens = append(w.tokens, known...)
		return
	}
	earlier := len(w.tokens)
	m.emitCharacters(w, word)
	w.tokens = w.tokens[:earlier+m.mergeAll(w, w.tokens[earlier:])]
	if w.err == nil {
		w.merged.add(word, w.tokens[earlier:])
	}
}

// A wordCache has the tokens of short words that were seen lately, which most of any text is made of.
type wordCache map[string][]token

const (
	maxCachedWords     = 1 << 14
	maxCachedWordBytes = 32
)

func (c *wordCache) add(word []byte, tokens []token) {
	if len(word) > maxCachedWordBytes {
		return
	}
	if *c == nil || len(*c) == maxCachedWords {
		*c = wordCache{}
	}
	(*c)[string(word)] = slices.Clone(tokens)
}

func (m *bpe) emitCharacters(w *workspace, word []byte) {
	afterUnknown := false
	for start, end := 0, 0; start < len(word); start = end {
		_, size := utf8.DecodeRune(word[start:])
		end = start + size
		spelling := m.spell(w, word, start, end)
		id, unknown := m.id(spelling), false
		switch {
		case id != none:
			w.emit(id, start, end)
		case m.bytes.canSpell(spelling):
			for _, c := range spelling {
				w.emit(m.bytes[c], start, end)
			}
		case afterUnknown && m.fuseUnknown:
			w.tokens[len(w.tokens)-1].end = int32(end)
			unknown = true
		case m.hasUnknown:
			emitUnknown(w, m.unknown, word, start, end)
			unknown = m.unknown != none
		}
		afterUnknown = unknown
	}
}

// spell returns the token for one character of a word.
func (m *bpe) spell(w *workspace, word []byte, start, end int) []byte {
	if m.prefix == "" && m.suffix == "" {
		return word[start:end]
	}
	w.spelling = w.spelling[:0]
	if start > 0 {
		w.spelling = append(w.spelling, m.prefix...)
	}
	w.spelling = append(w.spelling, word[start:end]...)
	if end == len(word) {
		w.spelling = append(w.spelling, m.suffix...)
	}
	return w.spelling
}

// mergeAll merges tokens in place, and returns how many are left. A queue of candidates keeps a long word from taking
// quadratic time. A candidate that an earlier merge has spoilt stays in it, and is skipped in its turn.
func (m *bpe) mergeAll(w *workspace, tokens []token) int {
	links, count := w.symbols[:0], int32(len(tokens))
	for i := range count {
		links = append(links, symbol{i - 1, i + 1})
	}
	w.symbols = links
	mergeAt := func(left int32) (merge, bool) {
		if left == none || links[left].next == count {
			return merge{}, false
		}
		found, ok := m.merges[[2]int32{tokens[left].id, tokens[links[left].next].id}]
		return found, ok
	}
	propose := func(left int32) {
		if found, ok := mergeAt(left); ok {
			w.merges.push(newCandidate(found.rank, left))
		}
	}
	for i := range count {
		propose(i)
	}
	for len(w.merges) > 0 {
		rank, left := w.merges.pop().parts()
		found, ok := mergeAt(left)
		if !ok || found.rank != rank {
			continue
		}
		right := links[left].next
		tokens[left].id, tokens[left].end = found.id, tokens[right].end
		tokens[right].id = none
		links[left].next = links[right].next
		if next := links[left].next; next < count {
			links[next].previous = left
		}
		propose(links[left].previous)
		propose(left)
	}
	kept := 0
	for i := int32(0); i < count; i = links[i].next {
		tokens[kept] = tokens[i]
		kept++
	}
	return kept
}
