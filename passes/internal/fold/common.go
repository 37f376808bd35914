package fold

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"reflect"
	"slices"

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

// signature returns a key that two nodes share only if they compute the same.
func signature(n *graph.Node) string {
	key := appendNumber(append(make([]byte, 0, 128), n.Op().Name...), ' ', len(n.Outputs()))
	attrs := n.Attrs()
	for _, name := range slices.Sorted(maps.Keys(attrs)) {
		key = append(key, name...)
		switch attr := attrs[name].(type) {
		case int:
			key = appendNumber(key, '=', attr)
		case *tensor.Tensor:
			key = appendTensor(key, attr)
		case *graph.Graph:
			key = appendAddress(key, attr)
		default:
			key = fmt.Appendf(key, ":%#v", attr)
		}
	}
	for _, v := range n.Inputs() {
		if t := v.Const(); t != nil {
			key = appendTensor(key, t)
		} else {
			key = appendAddress(key, v)
		}
	}
	return string(key)
}

func appendNumber(key []byte, tag byte, number int) []byte {
	return binary.AppendUvarint(append(key, tag), uint64(number))
}

func appendAddress[T any](key []byte, pointer *T) []byte {
	return appendNumber(key, '&', int(reflect.ValueOf(pointer).Pointer()))
}

func appendTensor(key []byte, t *tensor.Tensor) []byte {
	key = appendNumber(appendNumber(key, '#', int(t.DType())), '[', t.Rank())
	for _, size := range t.Shape() {
		key = appendNumber(key, ',', size)
	}
	if data := t.Bytes(); len(data) > maxCompared {
		return appendAddress(key, &data[0])
	}
	return append(key, t.Bytes()...)
}
