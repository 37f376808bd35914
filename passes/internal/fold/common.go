package fold

import (
	"context"
	"fmt"
	"strings"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/tensor"
)

// maxCompared is the largest constant, in bytes, that is told apart by its elements and not by its identity.
const maxCompared = 256

// Common merges common subexpressions.
var Common = passes.Pass{
	Name: "merge-common",
	Doc:  "Keep one of the nodes that apply the same operator to the same inputs.",
	Run: func(_ context.Context, g *graph.Graph, env *passes.Env) error {
		mergeCommon(g, env, map[string]*graph.Node{})
		return nil
	},
}

// mergeCommon merges the nodes of g with one another and with those in seen, which are in scope.
func mergeCommon(g *graph.Graph, env *passes.Env, seen map[string]*graph.Node) {
	var own []string
	for n := range g.Nodes() {
		for _, body := range n.Bodies() {
			mergeCommon(body, env, seen)
		}
		if n.Op().Random {
			continue
		}
		key := signature(n)
		if seen[key] == nil {
			seen[key] = n
			own = append(own, key)
		} else if env.Allow("merge-common", n) {
			for i, v := range n.Outputs() {
				v.ReplaceWith(seen[key].Output(i))
			}
		}
	}
	for _, key := range own {
		delete(seen, key)
	}
}

// signature returns a text that two nodes share only if they compute the same.
func signature(n *graph.Node) string {
	var key strings.Builder
	attrs := n.Attrs()
	for name, attr := range attrs {
		switch attr := attr.(type) {
		case *tensor.Tensor:
			attrs[name] = identify(attr)
		case *graph.Graph:
			attrs[name] = fmt.Sprintf("%p", attr)
		}
	}
	fmt.Fprintf(&key, "%s %d %#v", n.Op().Name, len(n.Outputs()), attrs)
	for _, v := range n.Inputs() {
		if t := v.Const(); t != nil {
			key.WriteString(identify(t))
		} else {
			fmt.Fprintf(&key, " %p", v)
		}
	}
	return key.String()
}

func identify(t *tensor.Tensor) string {
	if len(t.Bytes()) > maxCompared {
		return fmt.Sprintf(" %v%p", t, t.Bytes())
	}
	return fmt.Sprintf(" %v%x", t, t.Bytes())
}
