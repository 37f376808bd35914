package tokenizer

import (
	"bytes"
	"maps"
	"slices"
)

// none stands in for an id where there is no token.
const none = -1

// A trie finds the keys that a text starts with. The children of a node are consecutive, so a step is one search
// of a few bytes.
type trie struct {
	nodes  []trieNode // the root first
	labels []byte     // the byte that leads to each node
}

type trieNode struct {
	value       int32 // or none
	first, last int32 // its children are nodes[first:last]
}

func newTrie(values map[string]int32) *trie {
	type branch struct {
		keys  []string // sorted, and alike up to depth
		depth int
	}
	t := &trie{labels: []byte{0}}
	for queue := []branch{{keys: slices.Sorted(maps.Keys(values))}}; len(queue) > 0; queue = queue[1:] {
		keys, depth := queue[0].keys, queue[0].depth
		node := trieNode{value: none, first: int32(len(t.labels))}
		if len(keys) > 0 && len(keys[0]) == depth {
			node.value = values[keys[0]]
			keys = keys[1:]
		}
		for len(keys) > 0 {
			label, alike := keys[0][depth], 1
			for alike < len(keys) && keys[alike][depth] == label {
				alike++
			}
			t.labels = append(t.labels, label)
			queue = append(queue, branch{keys[:alike], depth + 1})
			keys = keys[alike:]
		}
		node.last = int32(len(t.labels))
		t.nodes = append(t.nodes, node)
	}
	return t
}

// prefixes calls found with the length and value of each key but the empty one that text starts with, shortest first.
func (t *trie) prefixes(text []byte, found func(length int, value int32)) {
	node := t.nodes[0]
	for i, c := range text {
		child := bytes.IndexByte(t.labels[node.first:node.last], c)
		if child < 0 {
			return
		}
		node = t.nodes[int(node.first)+child]
		if node.value != none {
			found(i+1, node.value)
		}
	}
}

// longest returns the length and value of the longest key that text starts with. The length is 0 if there is none.
func (t *trie) longest(text []byte) (length int, value int32) {
	t.prefixes(text, func(n int, v int32) { length, value = n, v })
	return length, value
}
