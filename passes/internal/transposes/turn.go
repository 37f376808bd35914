package transposes

import (
	"cmp"
	"slices"

	"github.com/qcompile/qcompile/graph"
)

// A turning replaces some nodes of a region by their variants.
type turning struct {
	*region
	chosen map[*graph.Node]bool
	built  map[*graph.Node][]*graph.Value // the outputs of each variant
	forms  map[*graph.Value]*graph.Value  // the turned form of each value that no variant makes
	err    error
}

func (r *region) turn(chosen map[*graph.Node]bool) error {
	t := &turning{r, chosen, map[*graph.Node][]*graph.Value{}, map[*graph.Value]*graph.Value{}, nil}
	nodes := slices.DeleteFunc(slices.Clone(r.nodes), func(n *graph.Node) bool { return !chosen[n] })
	for _, n := range nodes {
		t.build(n)
	}
	if t.err != nil {
		return t.err
	}
	var touched []*graph.Value // those whose transposes may merge, or be left unused
	for _, v := range r.values {
		if form := t.forms[v]; form != nil {
			touched = append(append(touched, t.share(v, form)...), v)
		}
	}
	for _, n := range nodes {
		touched = append(touched, t.replace(n)...)
	}
	for _, v := range touched {
		t.tidy(v)
	}
	return t.err
}

func (t *turning) note(b graph.Builder) { t.err = cmp.Or(t.err, b.Err()) }

// build adds n's variant, once, after those that it depends on.
func (t *turning) build(n *graph.Node) []*graph.Value {
	if t.built[n] == nil {
		v, b := t.variants[n], graph.Before(n)
		for _, i := range v.turned {
			v.inputs[i] = t.form(n.Input(i))
		}
		t.built[n] = v.build(b, n)
		t.note(b)
	}
	return t.built[n]
}

// form returns v turned.
func (t *turning) form(v *graph.Value) *graph.Value {
	if n := v.Producer(); t.chosen[n] && !t.variants[n].plain {
		return t.build(n)[slices.Index(n.Outputs(), v)]
	}
	if t.forms[v] == nil {
		b := t.after(v)
		t.forms[v] = t.perm.inverse().apply(b, v)
		t.note(b)
	}
	return t.forms[v]
}

// after returns a builder at the first place in the region's graph where v can be read.
func (t *turning) after(v *graph.Value) graph.Builder {
	if v.Graph() == t.graph {
		return graph.After(v)
	}
	for first := range t.graph.Nodes() {
		return graph.Before(first).Named("")
	}
	return t.graph.Append()
}

// share has the transposes that already made v's turned form give way to the new one, and returns their outputs.
func (t *turning) share(v, form *graph.Value) (displaced []*graph.Value) {
	for _, u := range slices.Clone(v.Uses()) {
		if u.Node != form.Producer() && t.side(u.Node, t.perm.inverse()) == turned {
			u.Node.Output(0).ReplaceWith(form)
			displaced = append(displaced, u.Node.Output(0))
		}
	}
	return displaced
}

// replace removes n in favour of its variant, and returns the values that take the place of its outputs.
func (t *turning) replace(n *graph.Node) []*graph.Value {
	b, results := graph.Before(n), slices.Clone(t.built[n])
	for i, old := range n.Outputs() {
		if !t.variants[n].plain {
			results[i] = t.perm.apply(b, results[i])
		}
		results[i].SetName(old.Name())
		old.ReplaceWith(results[i])
	}
	t.note(b)
	n.Remove()
	return results
}

// tidy merges the transpose that makes v, if one does, into those that read v, and removes it if nothing else does.
func (t *turning) tidy(v *graph.Value) {
	if !v.Producer().Is("Transpose") {
		return
	}
	for _, u := range slices.Clone(v.Uses()) {
		if !u.Node.Is("Transpose") {
			continue
		}
		b := graph.Before(u.Node)
		if simpler, _ := merged(b, u.Node); simpler != nil {
			u.Node.Output(0).ReplaceWith(simpler)
			u.Node.Remove()
		}
		t.note(b)
	}
	if len(v.Uses()) == 0 {
		v.Producer().Remove()
	}
}
