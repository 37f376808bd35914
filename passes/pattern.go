package passes

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A pattern is the parsed form of [Rule.Match], or of a part of it. Exactly one of ops, choices and number is set, or
// none for a plain capture.
type pattern struct {
	name     string
	constant bool
	optional bool // an operand that may be omitted, or a node that may be absent
	number   *float64
	choices  []*pattern

	ops      []string
	output   int
	shared   bool
	operands []*pattern
	rest     bool
}

const opName = `(?:[a-z][\w]*\.)*[A-Z]\w*`

var (
	patternToken = regexp.MustCompile(`\.\.\.|` + opName + `(?:\|` + opName + `)*|-?\d[\d.]*(?:e-?\d+)?|\w+|\S`)
	opsToken     = regexp.MustCompile(`^(?:\*$|` + opName + `)`)
	nameToken    = regexp.MustCompile(`^[a-z_]\w*$`)
)

type patternParser struct {
	tokens []string
	err    error
}

func parsePattern(text string) (*pattern, error) {
	p := &patternParser{tokens: patternToken.FindAllString(text, -1)}
	root := p.pattern()
	if len(p.tokens) > 0 {
		p.fail("the end")
	}
	if p.err == nil && !root.isNode() {
		p.fail("an operator at the root")
	}
	if p.err != nil {
		return nil, fmt.Errorf("pattern %q: %w", text, p.err)
	}
	return root, nil
}

// isNode reports whether each way to match p starts with an operator.
func (p *pattern) isNode() bool {
	return p.ops != nil ||
		p.choices != nil && !slices.ContainsFunc(p.choices, func(choice *pattern) bool { return !choice.isNode() })
}

func (p *patternParser) peek(i int) string {
	if i >= len(p.tokens) {
		return ""
	}
	return p.tokens[i]
}

func (p *patternParser) next() string {
	token := p.peek(0)
	p.tokens = p.tokens[min(1, len(p.tokens)):]
	return token
}

func (p *patternParser) accept(token string) bool { return p.peek(0) == token && p.next() == token }

func (p *patternParser) expect(token string) {
	if !p.accept(token) {
		p.fail(strconv.Quote(token))
	}
}

func (p *patternParser) fail(want string) {
	if p.err == nil {
		p.err = fmt.Errorf("want %s before %q", want, strings.Join(p.tokens, " "))
	}
	p.tokens = nil
}

func (p *patternParser) pattern() *pattern {
	t := &pattern{}
	if p.peek(1) == ":" {
		t.name = p.next()
		p.next()
	}
	t.shared = p.accept("&")
	t.constant = p.accept("#")
	if t.constant && !nameToken.MatchString(p.peek(0)) {
		p.fail("a name for the constant")
	}
	number, err := strconv.ParseFloat(p.peek(0), 64)
	switch {
	case opsToken.MatchString(p.peek(0)):
		p.node(t)
	case nameToken.MatchString(p.peek(0)) && t.name == "":
		t.name = p.next()
		t.optional = p.accept("?")
	case err == nil:
		p.next()
		t.number = &number
	case p.accept("("):
		for more := true; more; more = p.accept("|") {
			t.choices = append(t.choices, p.pattern())
		}
		p.expect(")")
	default:
		p.fail("an operand")
	}
	return t
}

func (p *patternParser) node(t *pattern) {
	t.ops = strings.Split(p.next(), "|")
	if p.accept("[") {
		var err error
		if t.output, err = strconv.Atoi(p.next()); err != nil || t.output < 0 {
			p.fail("an output's number")
		}
		p.expect("]")
	}
	t.optional = p.accept("?")
	p.expect("(")
	for more := true; more && !t.rest; more = p.accept(",") {
		t.rest = p.accept("...")
		if !t.rest {
			t.operands = append(t.operands, p.pattern())
		}
	}
	if t.optional && len(t.operands) == 0 {
		p.fail("an operand to stand in for the optional node")
	}
	p.expect(")")
}
