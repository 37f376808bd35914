package generate

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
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
	values := map[string]jinja.Value{
		"range":          jinja.NewCallable("range", boundedRange),
		"template_for":   counter("turns of loops", maxTurns),
		"template_macro": counter("calls of macros", maxCalls),
	}
	for name, v := range variables {
		values[name] = jinja.FromGoValue(v)
	}
	return template.RenderValues(values)
}

// The library has no limits, and a macro that calls itself without end would overflow the stack, which ends a program.
const maxCalls, maxTurns, maxRange = 10_000, 1_000_000, 100_000

// counted matches the statements whose bodies may run many times. Each body starts by calling its counter.
var counted = regexp.MustCompile(`^\{%[-+]?\s*(for|macro)\s`)

// counter returns a function that prints nothing, and fails once it has been called too often.
func counter(what string, most int) jinja.Value {
	count := 0
	return jinja.NewCallable(what, func([]jinja.Value, map[string]jinja.Value) (jinja.Value, error) {
		count++
		if count > most {
			panic(fmt.Sprintf("it takes over %d %s", most, what)) // an error would be wrapped at each level
		}
		return jinja.NewString(""), nil
	})
}

// boundedRange is Python's range.
func boundedRange(args []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) {
	if len(args) == 1 {
		args = []jinja.Value{jinja.NewInt(0), args[0]}
	}
	if len(args) == 2 {
		args = append(args[:2:2], jinja.NewInt(1))
	}
	if len(args) != 3 || slices.ContainsFunc(args, func(v jinja.Value) bool { return !v.IsInt() }) {
		return jinja.None(), errors.New("range takes one to three integers")
	}
	var items []jinja.Value
	start, stop, step := args[0].AsInt(), args[1].AsInt(), args[2].AsInt()
	for i := start; cmp.Compare(stop, i)*cmp.Compare(step, 0) > 0; i += step {
		if len(items) == maxRange {
			return jinja.None(), fmt.Errorf("a range has over %d items", maxRange)
		}
		items = append(items, jinja.NewInt(i))
	}
	return jinja.NewList(items), nil
}

const insideTag = `(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|.)*?`

// tags matches a comment, a raw block, a statement or an expression.
var tags = regexp.MustCompile(`(?s)\{#.*?#\}|\{%-?\s*raw\s*-?%\}.*?\{%-?\s*endraw\s*-?%\}|` +
	`\{%` + insideTag + `%\}|\{\{` + insideTag + `\}\}`)

// withoutText trims the text between a template's tags, and moves it into variables. It also calls the counters.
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
		if match := counted.FindStringSubmatch(tag); match != nil {
			tagsAlone.WriteString("{{ template_" + match[1] + "() }}")
		}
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
