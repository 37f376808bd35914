package fold

import (
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/passes"
)

// maxGrowth is the most bytes by which a folded result may exceed its inputs. A larger ConstantOfShape or Expand is
// cheaper to run than to store.
const maxGrowth = 1 << 20

// A budget bounds how far folding grows a model. Each constant pays for one result of as many elements, so a conversion
// to a wider type is no growth: the kernel that reads it would need the memory anyway.
type budget struct {
	room  int64                 // bytes
	spent map[*graph.Value]bool // constants with several uses that have paid
}

// elements counts those of a node's distinct inputs, and those among them that have not paid for anything.
func (b *budget) elements(inputs []*graph.Value) (all, unspent int) {
	seen := map[*graph.Value]bool{nil: true}
	for _, v := range inputs {
		if !seen[v] {
			all += v.Const().Len()
			seen[v] = true
			if !b.spent[v] {
				unspent += v.Const().Len()
			}
		}
	}
	return all, unspent
}

// largest returns the size in bytes past which a result of the inputs is not worth evaluating.
func (b *budget) largest(inputs []*graph.Value) int64 {
	all, unspent := b.elements(inputs)
	return 1 + min(8*int64(all)+maxGrowth, 8*int64(unspent)+b.room)
}

// charge accounts for replacing n by its results, or declines to.
func (b *budget) charge(n *graph.Node, inputs, results []*graph.Value) error {
	if n.Op().View {
		if x := inputs[0]; b.spent[x] || x.Consumer() != n { // the result shares its storage
			b.spent[results[0]] = true
		}
		return nil
	}
	all, unspent := b.elements(inputs)
	beyond := func(elements int) (bytes int64) {
		for _, v := range results {
			bytes += int64(v.Type().DType.Bytes(max(0, v.Const().Len()-elements)))
			elements = max(0, elements-v.Const().Len())
		}
		return bytes
	}
	if beyond(all) > maxGrowth || beyond(unspent) > b.room {
		return passes.Decline("it would add %d bytes to the model, which is %w", beyond(unspent), graph.ErrLimit)
	}
	b.room -= beyond(unspent)
	for _, v := range inputs {
		if v != nil && v.Consumer() != n {
			b.spent[v] = true
		}
	}
	return nil
}
