package seq2seq

import (
	"regexp"
	"strings"
)

// unspaced lists the scripts that put no space between words. Each of their characters counts as one.
const unspaced = `\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}`

var word = regexp.MustCompile(`[` + unspaced + `]|(?:[^\p{Z}\p{P}\p{C}` + unspaced + `]|['’])+`)

// ChangedWords returns the number of words in want, and how many must be replaced, added or dropped to make got of it,
// whatever their case and punctuation. A text that runs away costs no more than all its words, or one if it has none.
func ChangedWords(want, got string) (words, changed int) {
	a, b := word.FindAllString(strings.ToLower(want), -1), word.FindAllString(strings.ToLower(got), -1)
	edits := make([]int, len(b)+1) // from the words of a so far to each prefix of b
	for j := range edits {
		edits[j] = j
	}
	for _, wanted := range a {
		diagonal := edits[0]
		edits[0]++
		for j, other := range b {
			if other != wanted {
				diagonal++
			}
			diagonal, edits[j+1] = edits[j+1], min(diagonal, edits[j]+1, edits[j+1]+1)
		}
	}
	return len(a), min(edits[len(b)], max(len(a), 1))
}
