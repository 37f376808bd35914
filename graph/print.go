package graph

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/qcompile/qcompile/tensor"
)

// maxShown is the most elements of a constant that [Graph.String] shows.
const maxShown = 16

// String returns g in the text form that [Parse] reads, made for the eye: it leaves out the names of nodes, declared
// output types and the elements of large constants.
func (g *Graph) String() string { return g.text(false) }

// MarshalText returns all of g in the text form that [Parse] reads.
func (g *Graph) MarshalText() ([]byte, error) { return []byte(g.text(true)), nil }

func (g *Graph) text(whole bool) string {
	p := &printer{whole: whole, inline: map[*Value]bool{}, shown: map[*Value]bool{}}
	g = g.Clone()
	for _, v := range g.Constants() {
		p.inline[v] = v.name == "" && v.Const().Len() <= maxShown
	}
	g.UniqueNames()
	p.graph(g, "")
	return p.String() + "\n"
}

type printer struct {
	strings.Builder
	whole         bool
	inline, shown map[*Value]bool // of constants
}

func (p *printer) printf(format string, args ...any) { fmt.Fprintf(&p.Builder, format, args...) }

func list[T any](items []T, format func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = format(item)
	}
	return strings.Join(texts, ", ")
}

func (p *printer) graph(g *Graph, indent string) {
	p.printf("graph(%s) {\n", list(g.inputs, func(v *Value) string { return p.operand(v) + ": " + v.Type().String() }))
	inner := indent + "  "
	for n := range g.Nodes() {
		p.constants(n.Inputs(), inner)
		for _, body := range n.bodies {
			p.constants(body.Constants(), inner)
		}
		p.node(n, inner)
	}
	for _, o := range g.outputs {
		p.constants([]*Value{o.value}, inner)
	}
	p.printf("%sreturn %s\n%s}", inner, list(g.outputs, func(o output) string {
		text := p.operand(o.value)
		if o.name != o.value.name && o.name != "" && (p.whole || g.owner == nil) {
			text = quoteName(o.name) + ": " + text
		}
		if p.whole && o.declared.DType != 0 {
			text += " as " + o.declared.String()
		}
		return text
	}), indent)
}

// constants defines those among values that have not been defined yet.
func (p *printer) constants(values []*Value, indent string) {
	for _, v := range values {
		if v.Const() != nil && !p.inline[v] && !p.shown[v] {
			p.shown[v] = true
			p.printf("%s%s = %s\n", indent, quoteName(v.name), p.tensor(v.Const()))
		}
	}
}

func (p *printer) node(n *Node, indent string) {
	p.printf("%s%s = %s(%s)", indent, list(n.outputs, p.operand), quoteName(n.op.Name), list(n.Inputs(), p.operand))
	separator := " {"
	for _, name := range slices.Sorted(maps.Keys(n.attrs)) {
		p.printf("%s%s: ", separator, quoteName(name))
		p.attr(n.attrs[name], indent)
		separator = ", "
	}
	if len(n.attrs) > 0 {
		p.printf("}")
	}
	p.printf(" : %s", list(n.outputs, func(v *Value) string { return v.Type().String() }))
	if p.whole && n.name != n.outputs[0].name {
		p.printf(" @%s", quoteName(n.name))
	}
	p.printf("\n")
}

func (p *printer) attr(attr any, indent string) {
	switch a := attr.(type) {
	case *Graph:
		p.graph(a, indent)
	case *tensor.Tensor:
		p.printf("%s", p.tensor(a))
	case int:
		p.printf("%d", a)
	case float32:
		p.printf("%s", formatFloat(a))
	case string:
		p.printf("%q", a)
	case []int:
		p.printf("[%s]", list(a, strconv.Itoa))
	case []float32:
		p.printf("[%s]", list(a, formatFloat))
	case []string:
		p.printf("[%s]", list(a, strconv.Quote))
	}
}

func (p *printer) operand(v *Value) string {
	switch t := v.Const(); {
	case v == nil:
		return "_"
	case !p.inline[v]:
		return quoteName(v.name)
	case t.DType() == tensor.Float32 && t.Rank() == 0:
		return elements(t)
	case t.DType() == tensor.Int64 && t.Rank() == 1:
		return "[" + elements(t) + "]"
	default:
		return p.tensor(t)
	}
}

func (p *printer) tensor(t *tensor.Tensor) string {
	if !p.whole && t.Len() > maxShown {
		return t.String() + " {...}"
	}
	return t.String() + " {" + elements(t) + "}"
}

func elements(t *tensor.Tensor) string {
	switch t.DType() {
	case tensor.Float16, tensor.BFloat16, tensor.Float32:
		return list(tensor.Data[float32](t.Cast(tensor.Float32)), formatFloat)
	case tensor.Float64:
		return list(tensor.Data[float64](t), formatFloat)
	case tensor.Uint64:
		return list(tensor.Data[uint64](t), func(v uint64) string { return strconv.FormatUint(v, 10) })
	}
	return list(tensor.Data[int64](t.Cast(tensor.Int64)), func(v int64) string { return strconv.FormatInt(v, 10) })
}

// formatFloat signs NaN as it does the infinities, so that none of them reads as a name.
func formatFloat[T float32 | float64](v T) string {
	return strings.Replace(fmt.Sprint(v), "NaN", "+NaN", 1)
}
