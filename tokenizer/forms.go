package tokenizer

import (
	"cmp"
	"slices"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Unicode's normal forms are put together here from package norm's tables, since its own functions lose track of
// where each character came from, and insert a joiner into a long run of accents.

// A character is a part of a decomposed text.
type character struct {
	r        rune
	class    uint8 // its canonical combining class: 0 for a base, and otherwise its place among the accents
	combines bool  // it might compose with an earlier one
	origin   span
}

// decomposed returns NFD or NFKD.
func decomposed(form norm.Form) normalizer {
	return beyondASCII(func(w *workspace, p piece) piece { return assemble(w, decompose(form, p)) })
}

// composed returns NFC for NFD, and NFKC for NFKD.
func composed(form norm.Form) normalizer {
	return beyondASCII(func(w *workspace, p piece) piece { return assemble(w, compose(decompose(form, p))) })
}

func assemble(w *workspace, characters []character) piece {
	b := w.build()
	for _, c := range characters {
		b.addRune(c.r, c.origin)
	}
	return b.piece()
}

func decompose(form norm.Form, p piece) []character {
	characters := make([]character, 0, p.len())
	var whole, parts []byte
	for r, origin := range p.runes {
		if r < utf8.RuneSelf || !unicode.Is(normalizable, r) {
			characters = append(characters, character{r: r, origin: origin})
			continue
		}
		whole = utf8.AppendRune(whole[:0], r)
		parts = form.Append(parts[:0], whole...)
		for i, part := range string(parts) {
			properties := norm.NFC.Properties(parts[i:])
			characters = append(characters, character{part, properties.CCC(), !properties.BoundaryBefore(), origin})
		}
	}
	for start := 0; start < len(characters); start++ {
		end := start
		for end < len(characters) && characters[end].class != 0 {
			end++
		}
		reorder(characters[start:end])
		start = end
	}
	return characters
}

// reorder sorts a run of accents by class. Their origins stay in the text's order.
func reorder(accents []character) {
	byClass := func(a, b character) int { return cmp.Compare(a.class, b.class) }
	if slices.IsSortedFunc(accents, byClass) {
		return
	}
	before := slices.Clone(accents)
	slices.SortStableFunc(accents, byClass)
	for i := range accents {
		accents[i].origin = before[i].origin
	}
}

// compose joins each base with the characters after it that it has a composite with, in place.
func compose(characters []character) []character {
	kept, base := characters[:0], none
	for _, c := range characters {
		last := len(kept) - 1
		if c.combines && base != none && (base == last || kept[last].class < c.class) {
			pair := norm.NFC.String(string([]rune{kept[base].r, c.r}))
			if composite, size := utf8.DecodeRuneInString(pair); size == len(pair) {
				kept[base].r = composite
				continue
			}
		}
		if c.class == 0 {
			base = len(kept)
		}
		kept = append(kept, c)
	}
	return kept
}
