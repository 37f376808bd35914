package cli

import (
	"fmt"
	"strings"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/printable"
)

// A drawing is a graph in Graphviz's language. Its vertices are numbered, so that names appear only in labels.
type drawing struct {
	strings.Builder
	vertices int
	sources  map[*graph.Value]int // the vertex that each value comes from
	edges    []string             // written last, since an edge inside a cluster would pull its far end in
}

// graphviz draws g. Constants are listed in the nodes that read them, and 8-bit edges are blue.
func graphviz(g *graph.Graph) string {
	d := &drawing{sources: map[*graph.Value]int{}}
	d.WriteString("digraph model {\n")
	d.WriteString("node [shape=box, style=rounded, fontname=Helvetica, fontsize=11];\n")
	d.WriteString("edge [fontname=Helvetica, fontsize=9];\n")
	d.graph(g)
	return d.String() + strings.Join(d.edges, "") + "}\n"
}

// graph returns the vertices of g's outputs.
func (d *drawing) graph(g *graph.Graph) (outputs []int) {
	for _, v := range g.Inputs() {
		d.sources[v] = d.vertex("ellipse", v.Name())
	}
	for n := range g.Nodes() {
		d.node(n)
	}
	for _, o := range g.Outputs() {
		outputs = append(outputs, d.vertex("ellipse", o.Name))
		d.edge(o.Value, d.vertices)
	}
	return outputs
}

func (d *drawing) node(n *graph.Node) {
	var results []int
	for _, body := range n.Bodies() {
		d.vertices++
		fmt.Fprintf(&d.Builder, "subgraph cluster_%d {\nlabel=%s;\n", d.vertices, label(n.Op().Name+" "+n.Name()))
		results = append(results, d.graph(body)...)
		d.WriteString("}\n")
	}
	lines := []string{n.Op().Name}
	if n.Name() != "" {
		lines = append(lines, n.Name())
	}
	for _, v := range n.Inputs() {
		if t := v.Const(); t != nil && t.Len() > 1 {
			lines = append(lines, t.String())
		}
	}
	id := d.vertex("box", lines...)
	for _, v := range n.Inputs() {
		d.edge(v, id)
	}
	for _, from := range results {
		d.edges = append(d.edges, fmt.Sprintf("%d -> %d [style=dashed];\n", from, id))
	}
	for _, v := range n.Outputs() {
		d.sources[v] = id
	}
}

func (d *drawing) vertex(shape string, lines ...string) int {
	d.vertices++
	fmt.Fprintf(&d.Builder, "%d [shape=%s, label=%s];\n", d.vertices, shape, label(lines...))
	return d.vertices
}

func (d *drawing) edge(v *graph.Value, to int) {
	if from, ok := d.sources[v]; ok {
		colour := "black"
		if v.Type().DType.Size() == 1 {
			colour = "blue"
		}
		edge := fmt.Sprintf("%d -> %d [color=%s, label=%s];\n", from, to, colour, label(v.Type().String()))
		d.edges = append(d.edges, edge)
	}
}

// label quotes lines of text. Graphviz gives a meaning to backslashes and to entities, even between quotes.
func label(lines ...string) string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "\n", `\\n`)
	for i, line := range lines {
		lines[i] = escape.Replace(printable.Text(line))
	}
	return `"` + strings.Join(lines, `\n`) + `"`
}
