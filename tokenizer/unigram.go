package tokenizer

import (
	"encoding/json"
	"fmt"
	"slices"
	"unicode/utf8"
)

// A unigram model takes the split of a word whose tokens have the greatest sum of scores.
type unigram struct {
	*vocabulary
	candidates   *trie
	scores       []float64
	unknown      int32
	unknownScore float64
	bytes        byteTokens
}

// unknownPenalty is how far SentencePiece scores an unknown character below the rarest token.
const unknownPenalty = 10

func newUnigram(f *modelFile) (*vocabulary, model, error) {
	var entries [][2]any
	if err := json.Unmarshal(f.Vocab, &entries); err != nil {
		return nil, nil, fmt.Errorf("the model's vocab: %w", err)
	}
	v := &vocabulary{ids: make(map[string]int32, len(entries)), count: len(entries)}
	m := &unigram{vocabulary: v}
	for id, entry := range entries {
		token, isString := entry[0].(string)
		score, isNumber := entry[1].(float64)
		if !isString || !isNumber {
			return nil, nil, fmt.Errorf("entry %d of the model's vocab is not a token and a score", id)
		}
		v.ids[token] = int32(id)
		v.tokens = append(v.tokens, token)
		m.scores = append(m.scores, score)
	}
	unknown := or(f.UnkID, none)
	if v.count == 0 || unknown < none || unknown >= v.count {
		return nil, nil, fmt.Errorf("the model's unk_id is %d, in a vocabulary of %d", unknown, v.count)
	}
	m.candidates, m.bytes = newTrie(v.ids), f.byteTokens(v)
	m.unknown, m.unknownScore = int32(unknown), slices.Min(m.scores)-unknownPenalty
	return v, m, nil
}

// A path is the best split of a word's first bytes: its score, and its last token.
type path struct {
	score      float64
	id, length int32 // the length is 0 until there is one
}

func (m *unigram) tokenize(w *workspace, word []byte) {
	best := m.search(w, word)
	earlier := len(w.tokens)
	for end := len(word); end > 0; {
		id, start := best[end].id, end-int(best[end].length)
		if id == m.unknown {
			for start > 0 && best[start].id == m.unknown {
				start -= int(best[start].length)
			}
			id = m.id(word[start:end])
		}
		switch {
		case id != none:
			w.emit(id, start, end)
		case m.bytes.canSpell(word[start:end]):
			for _, c := range slices.Backward(word[start:end]) {
				w.emit(m.bytes[c], start, end)
			}
		default:
			emitUnknown(w, m.unknown, word, start, end)
		}
		end = start
	}
	slices.Reverse(w.tokens[earlier:])
}

// search is Viterbi's: it returns the best path to each position in a word. Of equal ones, the first found stays.
func (m *unigram) search(w *workspace, word []byte) []path {
	best := append(w.lattice[:0], make([]path, len(word)+1)...)
	w.lattice = best
	offer := func(start, length int, id int32, score float64) {
		score += best[start].score
		if p := &best[start+length]; p.length == 0 || score > p.score {
			*p = path{score, id, int32(length)}
		}
	}
	for start := 0; start < len(word); {
		_, size := utf8.DecodeRune(word[start:])
		known := false
		m.candidates.prefixes(word[start:], func(length int, id int32) {
			offer(start, length, id, m.scores[id])
			known = known || length == size
		})
		if !known {
			offer(start, size, m.unknown, m.unknownScore)
		}
		start += size
	}
	return best
}
