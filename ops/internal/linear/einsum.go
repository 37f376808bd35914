package linear

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops/internal/rule"
)

// einsum contracts its operands from left to right, each pair with one MatMul.
var einsum = rule.Composite(graph.Op{
	Name: "Einsum", Since: 12, Inputs: rule.Between(1, graph.Many),
	Attrs: graph.Attrs{"equation": ""}, Required: []string{"equation"},
}, func(b graph.Builder, n *graph.Node, in []*graph.Value) (*graph.Value, error) {
	if i := slices.Index(in, nil); i >= 0 {
		return nil, fmt.Errorf("input %d is required", i)
	}
	if slices.ContainsFunc(in, func(v *graph.Value) bool { return v.Type().Unranked }) {
		return in[0], rule.ErrUnranked
	}
	terms, result, err := parseEquation(n.Text("equation"), in)
	if err != nil {
		return nil, fmt.Errorf("equation %q: %w", n.Text("equation"), err)
	}
	var product term
	for i, t := range terms {
		needed := slices.Clone(result)
		for _, later := range terms[i+1:] {
			needed = append(needed, later.labels...)
		}
		t = t.diagonal(b)
		if i > 0 {
			t = contract(b, product, t.sum(b, slices.Concat(needed, product.labels)), needed)
		}
		product = t.sum(b, needed)
	}
	return product.arrange(b, result), nil
})

// A term is a value with a label for each axis. The axes under an ellipsis count up to -1.
type term struct {
	value  *graph.Value
	labels []rune
}

var subscripts = regexp.MustCompile(`^([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)$`)

// parseLabels reads one operand's subscripts, with an ellipsis that covers what the letters leave of rank.
func parseLabels(text string, rank func(letters int) int) ([]rune, error) {
	parts := subscripts.FindStringSubmatch(text)
	if parts == nil {
		return nil, fmt.Errorf("%q is not a list of subscripts", text)
	}
	labels := []rune(parts[1])
	if letters := len(parts[1]) + len(parts[3]); parts[2] != "" {
		for axis := letters - rank(letters); axis < 0; axis++ {
			labels = append(labels, rune(axis))
		}
	}
	return append(labels, []rune(parts[3])...), nil
}

func parseEquation(equation string, in []*graph.Value) (terms []term, result []rune, err error) {
	left, right, explicit := strings.Cut(strings.ReplaceAll(equation, " ", ""), "->")
	texts := strings.Split(left, ",")
	if len(texts) != len(in) {
		return nil, nil, fmt.Errorf("has %d operands, but the node has %d", len(texts), len(in))
	}
	count, ellipsis := map[rune]int{}, 0
	for i, text := range texts {
		rank := in[i].Type().Rank()
		labels, err := parseLabels(text, func(int) int { return rank })
		if err != nil {
			return nil, nil, err
		} else if len(labels) != rank {
			return nil, nil, fmt.Errorf("%q does not fit operand %d, which is %v", text, i, in[i].Type())
		}
		terms = append(terms, term{in[i], labels})
		for _, label := range labels {
			count[label]++
			ellipsis = max(ellipsis, -int(label))
		}
	}
	if !explicit {
		maps.DeleteFunc(count, func(label rune, uses int) bool { return label > 0 && uses > 1 })
		return terms, slices.Sorted(maps.Keys(count)), nil
	}
	result, err = parseLabels(right, func(letters int) int { return letters + ellipsis })
	for i, label := range result {
		if count[label] == 0 || slices.Contains(result[:i], label) {
			return nil, nil, fmt.Errorf("the result's subscript %q is repeated or in no operand", label)
		}
	}
	return terms, result, err
}

// arrange returns t with its axes in the order of labels, and an axis of size 1 for each label that it lacks.
func (t term) arrange(b graph.Builder, labels []rune) *graph.Value {
	var perm, added []int
	for axis, label := range labels {
		if from := slices.Index(t.labels, label); from >= 0 {
			perm = append(perm, from)
		} else {
			added = append(added, axis)
		}
	}
	v := b.Transpose(t.value, perm...)
	if added != nil {
		v = b.Op("Unsqueeze", v, b.Ints(added...))
	}
	return v
}

// sum adds up the axes whose labels are not needed.
func (t term) sum(b graph.Builder, needed []rune) term {
	var axes []int
	for axis, label := range t.labels {
		if !slices.Contains(needed, label) {
			axes = append(axes, axis)
		}
	}
	if axes == nil {
		return t
	}
	total := b.With(graph.Attrs{"keepdims": 0}).Op("ReduceSum", t.value, b.Ints(axes...))
	return term{total, among(t.labels, needed, true)}
}

// Labels that no equation has.
const (
	spareRow rune = iota + 1
	spareColumn
)

// diagonal leaves one axis for each label: of two, it zeroes both triangles and sums one away.
func (t term) diagonal(b graph.Builder) term {
	for axis, label := range t.labels {
		if first := slices.Index(t.labels, label); first < axis {
			var perm []int
			var rest []rune
			for from, other := range t.labels {
				if from != first && from != axis {
					perm, rest = append(perm, from), append(rest, other)
				}
			}
			rest = append(rest, label)
			v := b.Transpose(t.value, append(perm, first, axis)...)
			v = b.With(graph.Attrs{"upper": 0}).Op("Trilu", b.Op("Trilu", v))
			return term{v, append(slices.Clone(rest), spareColumn)}.sum(b, rest).diagonal(b)
		}
	}
	return t
}

// contract multiplies two terms, and sums over at least one shared label that is not needed. Unless the product is
// [dense], one label of each gives the rows and the columns and the others are broadcast, so that no size need be
// known.
func contract(b graph.Builder, x, y term, needed []rune) term {
	x, y = sumBroadcast(b, x, y, needed)
	data, weights := x, y
	if x.value.Const() != nil && y.value.Const() == nil {
		data, weights = y, x
	}
	if product, ok := dense(b, data, weights, needed); ok {
		return product
	}
	all := slices.Concat(x.labels, among(y.labels, x.labels, false))
	summed := among(among(x.labels, y.labels, true), needed, false)
	if len(summed) == 0 {
		return term{b.Op("Mul", x.arrange(b, all), y.arrange(b, all)), all}
	}
	last := func(labels []rune, spare rune) rune { return append([]rune{spare}, labels...)[len(labels)] }
	row, column := last(among(x.labels, y.labels, false), spareRow), last(all[len(x.labels):], spareColumn)
	k := summed[len(summed)-1]
	batch := slices.Clip(among(all, []rune{row, k, column}, false))
	product := b.Op("MatMul", x.arrange(b, append(batch, row, k)), y.arrange(b, append(batch, k, column)))
	return term{product, append(batch, row, column)}
}

// sumBroadcast sums, in each term by itself, the labels that are not needed and that have size 1 in only one of the
// two. MatMul would not broadcast the axis that it sums over.
func sumBroadcast(b graph.Builder, x, y term, needed []rune) (term, term) {
	one := graph.Fixed(1)
	for _, label := range among(among(x.labels, y.labels, true), needed, false) {
		if (x.dim(label) == one) != (y.dim(label) == one) {
			x = x.sum(b, among(x.labels, []rune{label}, false))
			y = y.sum(b, among(y.labels, []rune{label}, false))
		}
	}
	return x, y
}

// among returns the labels that are in set, or those that are not.
func among(labels, set []rune, in bool) []rune {
	return slices.DeleteFunc(slices.Clone(labels), func(l rune) bool { return slices.Contains(set, l) != in })
}
