package tokenizer

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// A pattern calls found with each of its matches in text, in order.
type pattern func(text []byte, found func(start, end int)) error

type patternFile struct{ String, Regex *string }

func (f patternFile) build() (pattern, error) {
	switch {
	case f.Regex != nil:
		return expression(*f.Regex)
	case or(f.String, "") != "":
		return literal(*f.String), nil
	}
	return nil, errors.New(`a pattern has neither a "String" nor a "Regex"`)
}

// literal matches a string that is not empty.
func literal(s string) pattern {
	wanted := []byte(s)
	return func(text []byte, found func(start, end int)) error {
		for at := 0; ; at += len(wanted) {
			skipped := bytes.Index(text[at:], wanted)
			if skipped < 0 {
				return nil
			}
			at += skipped
			found(at, at+len(wanted))
		}
	}
}

// anyOf matches each character of a class.
func anyOf(class func(rune) bool) pattern {
	return func(text []byte, found func(start, end int)) error {
		for at := 0; at < len(text); {
			r, size := utf8.DecodeRune(text[at:])
			if class(r) {
				found(at, at+size)
			}
			at += size
		}
		return nil
	}
}

// runLength returns the number of bytes at the start of text that are characters of a class.
func runLength(text []byte, class func(rune) bool) int {
	return len(text) - len(bytes.TrimLeftFunc(text, class))
}

// matchTimeout ends the search for one match of an expression that backtracks without end.
const matchTimeout = 10 * time.Second

// expression compiles a regular expression. Those in tokenizers look ahead, which package regexp can't.
func expression(source string) (pattern, error) {
	translated, ok := translate(source)
	if !ok {
		return nil, unsupportedError{"regular expression", source}
	}
	re, err := regexp2.Compile(translated, regexp2.Multiline, regexp2.OptionMaxBacktrackingStackSize(-1))
	if err != nil {
		return nil, unsupportedError{"regular expression", source}
	}
	re.MatchTimeout = matchTimeout
	return func(text []byte, found func(start, end int)) error {
		matches, err := re.FindAllStringIndex(string(text), -1)
		if err != nil { // which would quote the whole text
			return fmt.Errorf("the regular expression %.200q takes too long on this text", source)
		}
		for _, match := range matches {
			found(match[0], match[1])
		}
		return nil
	}, nil
}

var (
	// syntaxElement matches what translate has to tell apart: an escape, the start of a class, flags, or any other
	// character.
	syntaxElement = regexp.MustCompile(`(?s)\\.|\[[\^:]?|&&|\(\?[a-z]*m|.`)
	// wordClass is \w, as isWord has it but for a few symbols.
	wordClass = `\p{L}\p{Nd}\p{M}\p{Pc}\p{Nl}`
)

// translate rewrites an expression from the syntax of Oniguruma, which files are written for, into that of regexp2.
// It fails for what regexp2 would accept with another meaning.
func translate(source string) (translated string, ok bool) {
	var out strings.Builder
	depth := 0 // of classes
	for _, element := range syntaxElement.FindAllString(source, -1) {
		switch {
		case depth > 0 && (element == "&&" || element == "[^" || element == "[:"):
			return "", false
		case depth == 0 && strings.HasPrefix(element, "(?"):
			return "", false // with flag m, a dot matches a line break
		case element == `\w` && depth > 0:
			element = wordClass
		case element == `\w`:
			element = "[" + wordClass + "]"
		case element == `\W` && depth == 0:
			element = "[^" + wordClass + "]"
		case element[0] == '[':
			depth++
			if depth > 1 { // a class in a class adds its characters
				continue
			}
		case element == "]" && depth > 0:
			depth--
			if depth > 0 {
				continue
			}
		}
		out.WriteString(element)
	}
	return out.String(), true
}
