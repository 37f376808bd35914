package tokenizer

import (
	"bytes"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// A normalizer rewrites text before it is split.
type normalizer func(w *workspace, p piece) piece

// A normalizerFile has the settings of all types of normalizer.
type normalizerFile struct {
	Type        string
	Normalizers []*normalizerFile

	CleanText    *bool `json:"clean_text"`
	ChineseChars *bool `json:"handle_chinese_chars"`
	StripAccents *bool `json:"strip_accents"`
	Lowercase    *bool

	StripLeft  bool `json:"strip_left"`
	StripRight bool `json:"strip_right"`
	Prepend    string
	Pattern    patternFile
	Content    string
	Charsmap   []byte `json:"precompiled_charsmap"`
}

func (f *normalizerFile) build() (normalizer, error) {
	if f == nil {
		return inTurn(), nil
	}
	switch f.Type {
	case "Sequence":
		stages, err := buildAll(f.Normalizers, (*normalizerFile).build)
		return inTurn(stages...), err
	case "BertNormalizer":
		return f.bert(), nil
	case "Lowercase":
		return lowercase, nil
	case "NFD":
		return decomposed(norm.NFD), nil
	case "NFKD":
		return decomposed(norm.NFKD), nil
	case "NFC":
		return composed(norm.NFD), nil
	case "NFKC":
		return composed(norm.NFKD), nil
	case "StripAccents":
		return dropping(isMark), nil
	case "Nmt":
		return mapping(nmt), nil
	case "Strip":
		return stripping(f.StripLeft, f.StripRight), nil
	case "Prepend":
		return prepending(f.Prepend), nil
	case "Replace":
		find, err := f.Pattern.build()
		return replacing(find, f.Content), err
	case "Precompiled":
		return newCharsmap(f.Charsmap)
	case "ByteLevel":
		return spellBytes, nil
	}
	return nil, unsupportedError{"normalizer", f.Type}
}

func inTurn(stages ...normalizer) normalizer {
	return func(w *workspace, p piece) piece {
		for _, stage := range stages {
			p = stage(w, p)
		}
		return p
	}
}

// beyondASCII skips a normalizer that changes no ASCII, for text that has nothing else.
func beyondASCII(n normalizer) normalizer {
	return func(w *workspace, p piece) piece {
		if p.isASCII() {
			return p
		}
		return n(w, p)
	}
}

func (f *normalizerFile) bert() normalizer {
	var stages []normalizer
	if or(f.CleanText, true) {
		stages = append(stages, mapping(clean))
	}
	if or(f.ChineseChars, true) {
		stages = append(stages, beyondASCII(spaceIdeographs))
	}
	lower := or(f.Lowercase, true)
	if or(f.StripAccents, lower) {
		stages = append(stages, decomposed(norm.NFD), dropping(isAccent))
	}
	if lower {
		stages = append(stages, lowercase)
	}
	return inTurn(stages...)
}

// dropped is what a mapping returns to remove a character.
const dropped = -1

func mapping(to func(rune) rune) normalizer {
	return func(w *workspace, p piece) piece {
		b := w.build()
		for r, origin := range p.runes {
			if mapped := to(r); mapped != dropped {
				b.addRune(mapped, origin)
			}
		}
		return b.piece()
	}
}

// dropping removes a class of characters that has no ASCII.
func dropping(class func(rune) bool) normalizer {
	return beyondASCII(mapping(func(r rune) rune {
		if class(r) {
			return dropped
		}
		return r
	}))
}

func clean(r rune) rune {
	switch {
	case isControl(r):
		return dropped
	case unicode.IsSpace(r):
		return ' '
	}
	return r
}

// nmt is SentencePiece's cleaning for machine translation.
func nmt(r rune) rune {
	switch r {
	case '\t', '\n', '\f', '\r', '\u1680', '\u200b', '\u200c', '\u200d', '\u200e', '\u200f', '\u2028', '\u2029',
		'\u2581', '\ufeff', '\ufffd':
		return ' '
	case '\u007f', '\u008f', '\u009f':
		return dropped
	}
	if r > 0 && r < ' ' {
		return dropped
	}
	return r
}

func spaceIdeographs(w *workspace, p piece) piece {
	b := w.build()
	for r, origin := range p.runes {
		if unicode.Is(ideographs, r) {
			b.addString(" "+string(r)+" ", origin)
		} else {
			b.addRune(r, origin)
		}
	}
	return b.piece()
}

// lowercase maps each character by itself, so a last Σ is σ like any other.
func lowercase(w *workspace, p piece) piece {
	b := w.build()
	for r, origin := range p.runes {
		b.addRune(unicode.ToLower(r), origin)
		if r == 'İ' { // the one letter whose lower case is two characters
			b.addRune('\u0307', origin)
		}
	}
	return b.piece()
}

func stripping(left, right bool) normalizer {
	return func(_ *workspace, p piece) piece {
		if left {
			p = p.slice(p.len()-len(bytes.TrimLeftFunc(p.bytes, unicode.IsSpace)), p.len())
		}
		if right {
			p = p.slice(0, len(bytes.TrimRightFunc(p.bytes, unicode.IsSpace)))
		}
		return p
	}
}

func prepending(prefix string) normalizer {
	return func(w *workspace, p piece) piece {
		if p.len() == 0 {
			return p
		}
		return w.prepend(prefix, p)
	}
}

// replacing puts content in the place of each match. It stands for the match's last character.
func replacing(find pattern, content string) normalizer {
	return func(w *workspace, p piece) piece {
		if p.len() == 0 {
			return p
		}
		b, done := w.build(), 0
		w.fail(find(p.bytes, func(start, end int) {
			b.keep(p.slice(done, start))
			b.addString(content, p.origin[max(end-1, 0)])
			done = end
		}))
		b.keep(p.slice(done, p.len()))
		return b.piece()
	}
}
