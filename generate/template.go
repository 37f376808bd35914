package generate

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/ardanlabs/jinja"
)

// render runs a template as transformers does.
func render(source string, variables map[string]any) (_ string, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	source = strings.TrimSuffix(strings.ReplaceAll(source, "\r\n", "\n"), "\n")
	template, err := jinja.Compile(withoutText(source, variables))
	if err != nil {
		return "", err
	}
	return template.Render(variables)
}

const insideTag = `(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|.)*?`

// tags matches a comment, a raw block, a statement or an expression.
var tags = regexp.MustCompile(`(?s)\{#.*?#\}|\{%-?\s*raw\s*-?%\}.*?\{%-?\s*endraw\s*-?%\}|` +
	`\{%` + insideTag + `%\}|\{\{` + insideTag + `\}\}`)

// withoutText trims the text between a template's tags, and moves it into variables.
//
// The library would trim it wrongly: a tag that has no text beside it takes white space from beyond the next tag. One
// space or newline less makes another prompt.
func withoutText(source string, variables map[string]any) string {
	var tagsAlone strings.Builder
	var before string
	at := 0
	for _, span := range append(tags.FindAllStringIndex(source, -1), []int{len(source), len(source)}) {
		tag := source[span[0]:span[1]]
		if text := trimmed(before, source[at:span[0]], tag); text != "" {
			name := fmt.Sprint("template_text_", at)
			variables[name] = text
			tagsAlone.WriteString("{{ " + name + " }}")
		}
		tagsAlone.WriteString(tag)
		before, at = tag, span[1]
	}
	return tagsAlone.String()
}

// trimmed returns the text between two tags, either of which may be "", under Jinja's trim_blocks and lstrip_blocks.
func trimmed(before, text, after string) string {
	isBlock := func(tag string) bool { return tag != "" && tag[1] != '{' }
	line := strings.LastIndexByte(text, '\n') + 1
	switch indents := (line > 0 || before == "") && strings.TrimSpace(text[line:]) == ""; {
	case after != "" && after[2] == '-':
		text = strings.TrimRightFunc(text, unicode.IsSpace)
	case isBlock(after) && after[2] != '+' && indents:
		text = text[:line]
	}
	switch {
	case before != "" && before[len(before)-3] == '-':
		return strings.TrimLeftFunc(text, unicode.IsSpace)
	case isBlock(before) && before[len(before)-3] != '+':
		return strings.TrimPrefix(text, "\n")
	}
	return text
}
