package tokenizer

import (
	"fmt"
	"unicode"
	"unicode/utf8"
)

// A preTokenizer splits normalized text into words, which no token spans, and may respell them. It is given no empty
// piece.
type preTokenizer func(w *workspace, p piece, word func(piece))

// A preTokenizerFile has the settings of all types of pre-tokenizer.
type preTokenizerFile struct {
	Type          string
	PreTokenizers []*preTokenizerFile

	Pattern          patternFile
	Behavior         string
	Invert           bool
	Delimiter        string
	IndividualDigits bool  `json:"individual_digits"`
	UseRegex         *bool `json:"use_regex"`
	Split            *bool
	metaspaceFile
}

func (f *preTokenizerFile) build() (preTokenizer, error) {
	if f == nil {
		return chain(), nil
	}
	switch f.Type {
	case "Sequence":
		stages, err := buildAll(f.PreTokenizers, (*preTokenizerFile).build)
		return chain(stages...), err
	case "BertPreTokenizer":
		return bertWords, nil
	case "WhitespaceSplit":
		return splitting(anyOf(unicode.IsSpace), removed), nil
	case "Whitespace":
		return wordsAndSymbols, nil
	case "Digits":
		if f.IndividualDigits {
			return splitting(anyOf(unicode.IsNumber), isolated), nil
		}
		return splitting(anyOf(unicode.IsNumber), contiguous), nil
	case "Punctuation":
		b, err := choice("behavior", f.Behavior, "Isolated", behaviors)
		return splitting(anyOf(isPunctuation), b), err
	case "CharDelimiterSplit":
		find, err := patternFile{String: &f.Delimiter}.build()
		return splitting(find, removed), err
	case "Split":
		return f.split()
	case "Metaspace":
		return f.metaspace(or(f.Split, true))
	case "ByteLevel":
		return byteLevel(or(f.AddPrefixSpace, true), or(f.UseRegex, true)), nil
	}
	return nil, unsupportedError{"pre-tokenizer", f.Type}
}

// chain has each stage split the words of the one before it.
func chain(stages ...preTokenizer) preTokenizer {
	switch len(stages) {
	case 0:
		return func(_ *workspace, p piece, word func(piece)) { word(p) }
	case 1:
		return stages[0]
	}
	first, rest := stages[0], chain(stages[1:]...)
	return func(w *workspace, p piece, word func(piece)) {
		first(w, p, func(part piece) {
			if part.len() > 0 {
				rest(w, part, word)
			}
		})
	}
}

// A behavior says what becomes of the delimiters that text is split at. The text between two is never a delimiter.
type behavior struct {
	drop bool
	// joins reports whether two neighbours, each a delimiter or not, are one word.
	joins func(left, right bool) bool
	// inverted makes delimiters of what does not match.
	inverted bool
}

var (
	removed    = behavior{drop: true, joins: isolated.joins}
	isolated   = behavior{joins: func(_, _ bool) bool { return false }}
	contiguous = behavior{joins: func(left, right bool) bool { return left == right }}
	withNext   = behavior{joins: func(left, right bool) bool { return left && !right }}
	behaviors  = map[string]behavior{
		"Removed": removed, "Isolated": isolated, "Contiguous": contiguous, "MergedWithNext": withNext,
		"MergedWithPrevious": {joins: func(left, right bool) bool { return !left && right }},
	}
)

func (f *preTokenizerFile) split() (preTokenizer, error) {
	find, err := f.Pattern.build()
	if err != nil {
		return nil, err
	}
	b, err := choice("behavior", f.Behavior, "", behaviors)
	b.inverted = f.Invert
	return splitting(find, b), err
}

func splitting(find pattern, b behavior) preTokenizer {
	return func(w *workspace, p piece, word func(piece)) {
		var open struct { // the word that the next part may join
			start, end int
			delimiter  bool // its last part is one
		}
		flush := func() {
			if open.start < open.end && (!b.drop || !open.delimiter) {
				word(p.slice(open.start, open.end))
			}
			open.start = open.end
		}
		extend := func(end int, matched bool) {
			delimiter := matched != b.inverted
			if !b.joins(open.delimiter, delimiter) {
				flush()
			}
			open.end, open.delimiter = end, delimiter
		}
		w.fail(find(p.bytes, func(start, end int) {
			if open.end < start {
				extend(start, false)
			}
			extend(end, true)
		}))
		if open.end < p.len() {
			extend(p.len(), false)
		}
		flush()
	}
}

// bertWords splits at white space, and makes each punctuation mark a word.
func bertWords(_ *workspace, p piece, word func(piece)) {
	start := 0
	for at := 0; at < p.len(); {
		r, size := utf8.DecodeRune(p.bytes[at:])
		if space := unicode.IsSpace(r); space || isPunctuation(r) {
			word(p.slice(start, at))
			if !space {
				word(p.slice(at, at+size))
			}
			start = at + size
		}
		at += size
	}
	word(p.slice(start, p.len()))
}

// wordsAndSymbols finds \w+|[^\w\s]+.
func wordsAndSymbols(_ *workspace, p piece, word func(piece)) {
	isSymbol := func(r rune) bool { return !isWord(r) && !unicode.IsSpace(r) }
	for at := runLength(p.bytes, unicode.IsSpace); at < p.len(); at += runLength(p.bytes[at:], unicode.IsSpace) {
		length := max(runLength(p.bytes[at:], isWord), runLength(p.bytes[at:], isSymbol))
		word(p.slice(at, at+length))
		at += length
	}
}

// A metaspaceFile says how SentencePiece models spell a space, to the pre-tokenizer and to the decoder.
type metaspaceFile struct {
	Replacement    string
	PrependScheme  string `json:"prepend_scheme"`
	AddPrefixSpace *bool  `json:"add_prefix_space"`
}

// A prependScheme says which pieces are made to start with a space.
type prependScheme int

const (
	prependAlways prependScheme = iota
	prependFirst
	prependNever
)

func (f metaspaceFile) scheme() (prependScheme, error) {
	if utf8.RuneCountInString(f.Replacement) != 1 {
		return 0, fmt.Errorf("the Metaspace replacement is %.80q, and not one character", f.Replacement)
	}
	if !or(f.AddPrefixSpace, true) {
		return prependNever, nil
	}
	schemes := map[string]prependScheme{"always": prependAlways, "first": prependFirst, "never": prependNever}
	return choice("prepend_scheme", f.PrependScheme, "always", schemes)
}

func (f metaspaceFile) metaspace(split bool) (preTokenizer, error) {
	scheme, err := f.scheme()
	if err != nil {
		return nil, err
	}
	respell, words := replacing(literal(" "), f.Replacement), chain()
	if split {
		words = splitting(literal(f.Replacement), withNext)
	}
	return func(w *workspace, p piece, word func(piece)) {
		wanted := scheme == prependAlways || scheme == prependFirst && p.origin[0].start == 0
		if wanted && !p.hasPrefix(" ") && !p.hasPrefix(f.Replacement) {
			p = w.prepend(f.Replacement, p)
		}
		words(w, respell(w, p), word)
	}, nil
}
