package tokenizer

import (
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/rangetable"
)

// isWord reports whether r matches \w in Unicode's regular expressions.
func isWord(r rune) bool {
	return unicode.In(r, unicode.L, unicode.Nd, unicode.M, unicode.Pc, unicode.Nl, unicode.Other_Alphabetic,
		unicode.Join_Control)
}

// isPunctuation counts ASCII's symbols too, as BERT does.
func isPunctuation(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsPunct(r) || unicode.IsSymbol(r)
	}
	return unicode.IsPunct(r) && unicode.Is(categorized, r) || r == 0x166d || r == 0x111c9
}

// isControl reports whether BERT drops r as invisible.
func isControl(r rune) bool {
	if r <= unicode.MaxLatin1 {
		return unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r' || r == '\u00ad'
	}
	return r == utf8.RuneError || unicode.In(r, unicode.Cf, unicode.Co) && unicode.Is(categorized, r)
}

// isAccent reports whether BERT drops r when it strips accents.
func isAccent(r rune) bool {
	switch r {
	case 0x1734, 0x1171e:
		return true
	case 0x1885, 0x1886, 0xa9bd, 0x111c9:
		return false
	}
	return unicode.Is(unicode.Mn, r) && unicode.Is(categorized, r)
}

// isMark reports whether the StripAccents normalizer drops r.
func isMark(r rune) bool {
	return unicode.IsMark(r) && unicode.Is(normalizable, r) && r != 0x111c9 || r == 0x1cf2 || r == 0x1cf3
}

// ideographs are the characters that BERT makes words of their own.
var ideographs = &unicode.RangeTable{
	R16: []unicode.Range16{
		{Lo: 0x3400, Hi: 0x4dbf, Stride: 1},
		{Lo: 0x4e00, Hi: 0x9fff, Stride: 1},
		{Lo: 0xf900, Hi: 0xfaff, Stride: 1},
	},
	R32: []unicode.Range32{
		{Lo: 0x20000, Hi: 0x2a6df, Stride: 1},
		{Lo: 0x2a700, Hi: 0x2b81f, Stride: 1},
		{Lo: 0x2b920, Hi: 0x2ceaf, Stride: 1},
		{Lo: 0x2f800, Hi: 0x2fa1f, Stride: 1},
	},
}

// Models were trained on what the `tokenizers` library gives, and two of its tables stop at an old Unicode. Later
// characters have no category in the one, and no decomposition in the other. The characters that are named above have
// changed their category since.
var (
	categorized  = rangetable.Assigned("8.0.0")
	normalizable = rangetable.Assigned("9.0.0")
)
