package passes

import (
	"context"
	"errors"
	"fmt"

	"github.com/qcompile/qcompile/graph"
)

// A Rule replaces a pattern of nodes.
type Rule struct {
	// Name identifies the rule in errors and in reasons for declining.
	Name string

	// Match is the pattern, written as the expression that it matches:
	//
	//	Mul(x, Sigmoid(x))      nodes and their operands; x captures a value, and is the same one each time
	//	_  #w  0.5              any value; a constant, captured as w; a one-element constant of that value
	//	bias?  #bias?  ...      operands that may be omitted; any further operands
	//	sum:Add(a, b)           captures a node's result, and so the node
	//	Add|Sub(a, b)  *(x)     either operator; any operator
	//	Relu?(x)                a node that may be absent, its first operand standing in its place
	//	(Neg(x) | Mul(x, -1))   either pattern
	//	Split[1](x, ...)        a node's second output
	//	&Shape(x)               a node that may have other users, as may those below it
	//
	// The operands of a commutative operator match in either order. Without &, a node other than the root matches
	// only if nothing outside the match uses it and it is in the root's graph, so a rewrite never duplicates work.
	Match string

	// Rewrite checks any further conditions, builds the replacement with m, and returns the value that takes the
	// place, and the name, of the root's first output. It returns nil to pass over a match, or an error from [Decline]
	// to say why; then what it built is removed, and the other ways to match are tried. Any other error, or a failure
	// of m's builder, ends the pass.
	//
	// It must not change the nodes that are there: only the engine does, so that any rewrite can be refused.
	Rewrite func(m *Match) (*graph.Value, error)
}

// ErrShared is wrapped by the reason for refusing a match when a value that would go is needed outside it.
var ErrShared = errors.New("also used elsewhere")

type declined struct{ error }

// Decline returns the error by which a rule says why it leaves a match alone. It formats like [fmt.Errorf].
func Decline(format string, args ...any) error { return declined{fmt.Errorf(format, args...)} }

// Rewrite returns the pass that applies rules, in nested graphs too, until none applies. At each node, earlier rules
// come first. Rules that never settle are an error.
func Rewrite(name, doc string, rules ...Rule) Pass {
	patterns := make([]*pattern, len(rules))
	var malformed error
	for i, rule := range rules {
		var err error
		patterns[i], err = parsePattern(rule.Match)
		malformed = errors.Join(malformed, err)
	}
	return Pass{Name: name, Doc: doc, Run: func(ctx context.Context, g *graph.Graph, env *Env) error {
		if malformed != nil {
			return malformed
		}
		r := &rewriter{match: Match{Env: env, ctx: ctx}, rules: rules, patterns: patterns}
		return r.run(g)
	}}
}
