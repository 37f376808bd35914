package graph

import (
	"text/scanner"

	"github.com/qcompile/qcompile/tensor"
)

// Parse reads the text form of a graph over the given operators:
//
//	graph(x: float32[batch,3,8,8]) {
//	  w = float32[4,3,3,3] {...}    # elements left out: seeded noise in [-1, 1], or over an 8-bit type's range
//	  b = float32[4] {1, 2, 3, 4}
//	  y = Conv(x, w, b) {pads: [1, 1, 1, 1]} : float32[batch,4,8,8] @stem
//	  z = Clip(y, _, 6)             # _ omits an input; a bare number is a float32 scalar
//	  v = Reshape(z, [0, -1])       # a bare list is an int64 vector
//	  return y, flat: v
//	}
//
// A node's types are inferred, so those after its colon are optional and ignored. Its name, after the @, defaults to
// that of its first output. A constant may also stand in place of an operand, and a graph in place of an attribute.
// Names that aren't plain words are quoted.
func Parse(ops *OpSet, text string) (g *Graph, err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case syntaxError:
			g, err = nil, cause.error
		default:
			panic(cause)
		}
	}()
	p := &parser{values: map[string]*Value{}}
	p.init(text)
	g = p.graph(New(ops).Append())
	if p.token != scanner.EOF {
		p.failf("found %q after the graph", p.text)
	}
	return g, nil
}

type parser struct {
	lexer
	values  map[string]*Value // those in scope
	defined []string          // their names, innermost last
	depth   int
}

func (p *parser) define(name string, v *Value) {
	if p.values[name] != nil {
		p.failf("%q is defined twice", name)
	}
	v.name, p.values[name], p.defined = name, v, append(p.defined, name)
}

func (p *parser) graph(b Builder) *Graph {
	p.depth++
	if p.depth > (Limits{}).WithDefaults().Nesting {
		p.failf("graphs are nested %d deep: %w", p.depth, ErrLimit)
	}
	g, outer := b.Graph(), len(p.defined)
	p.expect("graph")
	p.expect("(")
	p.list(")", func() {
		name := p.name()
		p.expect(":")
		p.define(name, g.AddInput(name, p.typ(p.name())))
	})
	p.expect("{")
	for !p.accept("return") {
		p.statement(b)
	}
	p.list("}", func() { g.AddOutput(p.output(b)) })
	for _, name := range p.defined[outer:] {
		delete(p.values, name)
	}
	p.defined = p.defined[:outer]
	p.depth--
	return g
}

func (p *parser) output(b Builder) (o Output) {
	named := p.atName()
	if named {
		o.Name = p.name()
	}
	if named && !p.accept(":") {
		o.Value = p.named(o.Name)
		o.Name = o.Value.name
	} else {
		o.Value = p.operand(b)
	}
	if o.Value == nil {
		p.failf("an output can't be omitted")
	}
	if p.accept("as") {
		o.Type = p.typ(p.name())
	}
	return o
}

func (p *parser) statement(b Builder) {
	var names []string
	blank := map[int]bool{}
	for more := true; more; more = p.accept(",") {
		blank[len(names)] = p.text == "_"
		names = append(names, p.name())
	}
	p.expect("=")
	word := p.name()
	if p.text == "[" && len(names) == 1 {
		p.define(names[0], b.Const(p.tensor(word, names[0])))
		return
	}
	op := b.Graph().ops.Lookup(word)
	if op == nil {
		p.failf("unknown operator %q", word)
	}
	var inputs []*Value
	p.expect("(")
	p.list(")", func() { inputs = append(inputs, p.operand(b)) })
	n := b.Named(names[0]).With(p.attrs(b, op)).Node(op.Name, len(names), inputs...)
	p.check(b.Err())
	for more := p.accept(":"); more; more = p.accept(",") {
		p.typ(p.name())
	}
	if p.accept("@") {
		n.name = p.name()
	}
	for i, name := range names {
		if !blank[i] {
			p.define(name, n.outputs[i])
		}
	}
}

func (p *parser) operand(b Builder) *Value {
	switch {
	case p.accept("_"):
		return nil
	case p.text == "[":
		return b.Ints(bracketed(&p.lexer, p.int)...)
	case p.atName():
		return p.named(p.name())
	}
	return b.Float(p.float32())
}

// named reads the rest of an operand that began with a word: a constant's type, or a value's name.
func (p *parser) named(word string) *Value {
	if p.text == "[" {
		return Constant("", p.tensor(word, p.scanner.String()))
	}
	if p.values[word] == nil {
		p.failf("%q is not defined", word)
	}
	return p.values[word]
}

func (p *parser) attrs(b Builder, op *Op) Attrs {
	attrs := Attrs{}
	if !p.accept("{") {
		return attrs
	}
	p.list("}", func() {
		name := p.name()
		p.expect(":")
		switch op.Attrs[name].(type) {
		case int:
			attrs[name] = p.int()
		case float32:
			attrs[name] = p.float32()
		case string:
			attrs[name] = p.name()
		case []int:
			attrs[name] = bracketed(&p.lexer, p.int)
		case []float32:
			attrs[name] = bracketed(&p.lexer, p.float32)
		case []string:
			attrs[name] = bracketed(&p.lexer, p.name)
		case *tensor.Tensor:
			attrs[name] = p.tensor(p.name(), name)
		case *Graph:
			attrs[name] = p.graph(b.Nest())
		default:
			p.failf("%s has no attribute %q", op.Name, name)
		}
	})
	return attrs
}

func (p *parser) float32() float32 { return float32(p.float(32)) }
