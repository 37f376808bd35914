// Package printable escapes the characters that a terminal or a browser would obey or hide: controls, the marks that
// reorder text, and all else that has no glyph. Names in models and of files may hold any of them.
package printable

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Text returns text with Go's escapes for such characters. Newlines stay.
func Text(text string) string {
	return escape(text, func(r rune) string { return strings.Trim(strconv.QuoteRune(r), "'") })
}

// Prose is like [Text], but also keeps what writing needs and no terminal obeys: tabs, and the marks that join or part
// letters and emoji.
func Prose(text string) string {
	return escape(text, func(r rune) string {
		if r == '\t' || r == '\u200c' || r == '\u200d' {
			return string(r)
		}
		return Text(string(r))
	})
}

// JSON returns an equal document with JSON's escapes for such characters. Its layout must be of spaces and newlines.
func JSON(document string) string {
	return escape(document, func(r rune) (escaped string) {
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		return escaped
	})
}

func escape(text string, spell func(rune) string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) || r == '\n' {
			safe.WriteRune(r)
		} else {
			safe.WriteString(spell(r))
		}
	}
	return safe.String()
}
