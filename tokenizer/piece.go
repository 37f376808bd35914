package tokenizer

import (
	"errors"
	"unicode/utf8"
)

// A span is a [Span] in half the space.
type span struct{ start, end int32 }

func spanOf(start, end int) span { return span{int32(start), int32(end)} }

// A piece is a part of the text at some stage. It is never changed: a stage that rewrites it builds another.
type piece struct {
	bytes  []byte // UTF-8
	origin []span // for each byte, the character of the caller's text that it came from; never decreasing
}

func (p piece) len() int { return len(p.bytes) }

func (p piece) slice(start, end int) piece { return piece{p.bytes[start:end], p.origin[start:end]} }

// source returns the part of the caller's text that some bytes, at least one, came from.
func (p piece) source(start, end int) span {
	return span{p.origin[start].start, p.origin[end-1].end}
}

// A workspace is the memory of one call, which later calls reuse. The first failure of any stage is kept in err.
type workspace struct {
	pieces piece // all of them, end to end
	limit  int   // on their length
	tokens []token
	err    error

	spelling []byte
	symbols  []symbol
	merges   mergeQueue
	merged   wordCache
	lattice  []path
}

// Honest files grow a text some tens of times, over all their stages. Others could double it at each.
const (
	maxGrowth      = 256
	maxPiecesBytes = 8 * MaxTextBytes
)

var errGrowth = errors.New("the tokenizer's rules make the text too long")

// begin forgets the earlier pieces, and returns a text as the first.
func (w *workspace) begin(text string) piece {
	w.err = nil
	w.limit = int(min(maxGrowth*(int64(len(text))+16), maxPiecesBytes))
	w.pieces.bytes = append(w.pieces.bytes[:0], text...)
	w.pieces.origin = w.pieces.origin[:0]
	for i, r := range text {
		w.from(spanOf(i, i+utf8.RuneLen(r)), utf8.RuneLen(r))
	}
	return w.pieces
}

// worthKeeping is false once a long text has made the workspace large.
func (w *workspace) worthKeeping() bool { return cap(w.pieces.bytes) <= 1<<20 }

func (w *workspace) fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

// emit appends a token for some bytes of the word in hand.
func (w *workspace) emit(id int32, start, end int) {
	w.tokens = append(w.tokens, token{id, spanOf(start, end)})
}

func (w *workspace) from(origin span, bytes int) {
	for range bytes {
		w.pieces.origin = append(w.pieces.origin, origin)
	}
}

// A builder makes a new piece. Only the latest builder of a workspace may be used.
type builder struct {
	w     *workspace
	start int
}

func (w *workspace) build() builder { return builder{w, w.pieces.len()} }

func (b builder) hasRoom(bytes int) bool {
	if b.w.pieces.len()+bytes > b.w.limit {
		b.w.fail(errGrowth)
		return false
	}
	return true
}

// keep appends a piece as it is.
func (b builder) keep(p piece) {
	if b.hasRoom(p.len()) {
		b.w.pieces.bytes = append(b.w.pieces.bytes, p.bytes...)
		b.w.pieces.origin = append(b.w.pieces.origin, p.origin...)
	}
}

func (b builder) addRune(r rune, origin span) {
	if b.hasRoom(utf8.UTFMax) {
		b.w.pieces.bytes = utf8.AppendRune(b.w.pieces.bytes, r)
		b.w.from(origin, len(b.w.pieces.bytes)-len(b.w.pieces.origin))
	}
}

func (b builder) addString(s string, origin span) {
	if b.hasRoom(len(s)) {
		b.w.pieces.bytes = append(b.w.pieces.bytes, s...)
		b.w.from(origin, len(s))
	}
}

func (b builder) piece() piece { return b.w.pieces.slice(b.start, b.w.pieces.len()) }

// prepend returns p, which is not empty, after a prefix that counts as part of its first character.
func (w *workspace) prepend(prefix string, p piece) piece {
	b := w.build()
	b.addString(prefix, p.origin[0])
	b.keep(p)
	return b.piece()
}

// runes yields the characters of p, each with its origin.
func (p piece) runes(yield func(rune, span) bool) {
	for i := 0; i < p.len(); {
		r, size := utf8.DecodeRune(p.bytes[i:])
		if !yield(r, p.origin[i]) {
			return
		}
		i += size
	}
}

func (p piece) isASCII() bool {
	for _, c := range p.bytes {
		if c >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func (p piece) hasPrefix(prefix string) bool {
	return p.len() >= len(prefix) && string(p.bytes[:len(prefix)]) == prefix
}
