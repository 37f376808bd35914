package tokenizer

import (
	"unicode"
	"unicode/utf8"
)

// GPT-2 and its heirs have tokens of bytes, and spell each byte as a visible character: itself in Latin-1 if that is
// one, and otherwise the next from U+0100 on.
var spellingOfByte, byteOfSpelling = func() (spellings [256]rune, bytes map[rune]byte) {
	bytes = map[rune]byte{}
	next := rune(0x100)
	for c := range rune(256) {
		spellings[c] = c
		if c == ' ' || !unicode.IsPrint(c) {
			spellings[c] = next
			next++
		}
		bytes[spellings[c]] = byte(c)
	}
	return spellings, bytes
}()

func spellBytes(w *workspace, p piece) piece {
	b := w.build()
	for i, c := range p.bytes {
		b.addRune(spellingOfByte[c], p.origin[i])
	}
	return b.piece()
}

// appendBytes appends the bytes that a token spells. A token that is no such spelling, as an added one may be, is
// its own text.
func appendBytes(text []byte, token string) []byte {
	start := len(text)
	for _, r := range token {
		c, ok := byteOfSpelling[r]
		if !ok {
			return append(text[:start], token...)
		}
		text = append(text, c)
	}
	return text
}

func byteLevel(addPrefixSpace, split bool) preTokenizer {
	return func(w *workspace, p piece, word func(piece)) {
		if addPrefixSpace && !p.hasPrefix(" ") {
			p = w.prepend(" ", p)
		}
		for p.len() > 0 {
			length := p.len()
			if split {
				length = gpt2Word(p)
			}
			word(spellBytes(w, p.slice(0, length)))
			p = p.slice(length, p.len())
		}
	}
}

var contractions = []string{"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}

// gpt2Word returns the length of the first word as GPT-2 finds it: a contraction; or letters, numbers or symbols, with
// the space before them; or white space, short of its last character if there is more text.
func gpt2Word(p piece) int {
	if p.bytes[0] == '\'' {
		for _, contraction := range contractions {
			if p.hasPrefix(contraction) {
				return len(contraction)
			}
		}
	}
	start := 0
	if p.bytes[0] == ' ' && p.len() > 1 {
		start = 1
	}
	switch r, _ := utf8.DecodeRune(p.bytes[start:]); {
	case unicode.IsLetter(r):
		return start + runLength(p.bytes[start:], unicode.IsLetter)
	case unicode.IsNumber(r):
		return start + runLength(p.bytes[start:], unicode.IsNumber)
	case !unicode.IsSpace(r):
		return start + runLength(p.bytes[start:], isGPT2Symbol)
	}
	length := runLength(p.bytes, unicode.IsSpace)
	if _, last := utf8.DecodeLastRune(p.bytes[:length]); length < p.len() && length > last {
		return length - last
	}
	return length
}

func isGPT2Symbol(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsNumber(r) && !unicode.IsSpace(r)
}
