package tokenizer

import (
	"encoding/binary"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// A charsmap is SentencePiece's precompiled normalizer: a double-array trie whose values are positions in a list of
// replacements, each of which ends with a zero byte.
type charsmap struct {
	units        []unit
	replacements string
}

// A unit is a node of the trie, packed as the Darts library packs it.
type unit uint32

func (u unit) label() uint32  { return uint32(u & (1<<31 | 0xff)) }
func (u unit) hasValue() bool { return u&(1<<8) != 0 }
func (u unit) value() uint32  { return uint32(u &^ (1 << 31)) }
func (u unit) offset() uint32 { return uint32(u >> 10 << (u >> 9 & 1 * 8)) }

// newCharsmap reads the trie's size in bytes, the trie and the replacements.
func newCharsmap(data []byte) (normalizer, error) {
	damaged := errors.New("the Precompiled normalizer's precompiled_charsmap is damaged")
	if len(data) < 8 {
		return nil, damaged
	}
	size, data := binary.LittleEndian.Uint32(data), data[4:]
	if size < 4 || uint64(size) > uint64(len(data)) || !utf8.Valid(data[size:]) {
		return nil, damaged
	}
	m := &charsmap{units: make([]unit, size/4), replacements: string(data[size:])}
	for i := range m.units {
		m.units[i] = unit(binary.LittleEndian.Uint32(data[4*i:]))
	}
	return m.normalize, nil
}

// lookup returns the replacement for the shortest key that text starts with.
func (m *charsmap) lookup(text []byte) (replacement string, ok bool) {
	size, at := uint32(len(m.units)), m.units[0].offset()
	for _, c := range text {
		at ^= uint32(c)
		if c == 0 || at >= size || m.units[at].label() != uint32(c) {
			break
		}
		node := m.units[at]
		at ^= node.offset()
		if node.hasValue() && at < size && m.units[at].value() < uint32(len(m.replacements)) {
			replacement, _, _ = strings.Cut(m.replacements[m.units[at].value():], "\x00")
			return replacement, true
		}
	}
	return "", false
}

// normalize replaces a short grapheme as a whole if it can, and otherwise each of its characters. That is the rule of
// the `tokenizers` library, and not quite that of SentencePiece.
func (m *charsmap) normalize(w *workspace, p piece) piece {
	const longestWhole = 5
	b := w.build()
	for p.len() > 0 {
		grapheme := p.slice(0, graphemeLength(p.bytes))
		p = p.slice(grapheme.len(), p.len())
		if grapheme.len() <= longestWhole && m.replace(b, grapheme) {
			continue
		}
		for at := 0; at < grapheme.len(); {
			_, size := utf8.DecodeRune(grapheme.bytes[at:])
			if character := grapheme.slice(at, at+size); !m.replace(b, character) {
				b.keep(character)
			}
			at += size
		}
	}
	return b.piece()
}

// replace adds the replacement for old, if there is one. Its characters stand for those of old, in order.
func (m *charsmap) replace(b builder, old piece) bool {
	replacement, ok := m.lookup(old.bytes)
	at := 0
	for _, r := range replacement {
		b.addRune(r, old.origin[at])
		if _, size := utf8.DecodeRune(old.bytes[at:]); at+size < old.len() {
			at += size
		}
	}
	return ok
}

func graphemeLength(text []byte) int {
	if len(text) == 1 || text[0]|text[1] < utf8.RuneSelf && text[0] != '\r' {
		return 1
	}
	grapheme, _, _, _ := uniseg.FirstGraphemeCluster(text, -1)
	return len(grapheme)
}
