package attention

import (
	"cmp"
	"fmt"
	"unsafe"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/attend"
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/ops/internal/rule"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/tensor"
)

var cachedOp = &graph.Op{
	Name: dialect.CachedAttention, Inputs: rule.Between(3, dialect.CachedPast+1), Outputs: rule.Exactly(1),
	Attrs: attrs(graph.Attrs{"kv_heads": 1, "causal": 0, "by_distance": 0}),
	Infer: inferCached, Prepare: split.Binder(bindCached).Prepare,
}

func inferCached(n *graph.Node, in []graph.Operand) ([]graph.Type, error) {
	heads, shared := n.Int("heads"), n.Int("kv_heads")
	keyWidth, fixedKeys := in[K].Dim(2).Size()
	valueWidth, fixedValues := in[V].Dim(2).Size()
	if shared <= 0 || heads <= 0 || heads%shared != 0 ||
		!fixedKeys || !fixedValues || keyWidth%shared != 0 || valueWidth%shared != 0 {
		return nil, fmt.Errorf("keys of %v and values of %v don't make %d heads for %d of queries",
			in[K].Type, in[V].Type, shared, heads)
	}
	if past := in[dialect.CachedPast]; past.DType != tensor.Int64 || graph.Product(past.Dims...) != graph.Fixed(1) {
		return nil, fmt.Errorf("the number of earlier tokens is %v, want one int64", past.Type)
	}
	one, tokens, group := graph.Fixed(1), in[Q].Dim(1), heads/shared
	y := graph.Type{DType: tensor.Float32, Dims: []graph.Dim{in[Q].Dim(0), tokens, graph.Fixed(valueWidth * group)}}
	added := in[K].Dim(1)
	if n.Int("causal") != 0 {
		added = tokens
	}
	if n.Int("by_distance") != 0 && (tokens != one || !in[Mask].Present() || in[Keep].Present()) {
		return nil, fmt.Errorf("a mask by distance is for one query and must be alone, and the queries are %v", in[Q].Type)
	}
	scores := []graph.Dim{one, graph.Fixed(heads), tokens, {}}
	return []graph.Type{y}, cmp.Or(
		rule.DType("the queries", in[Q], tensor.Float32), rule.SameDType(in[Q], in[K], in[V]),
		rule.Shaped("the queries", in[Q], one, tokens, graph.Fixed(keyWidth*group)),
		rule.Shaped("the keys", in[K], one, added, graph.Dim{}),
		rule.Shaped("the values", in[V], one, added, graph.Dim{}),
		checkMask(in[Mask], scores...), checkMask(in[Keep], scores...),
	)
}

// A cachedJob is one call of [dialect.CachedAttention]. Each head of keys or values has a table of its own, so that a
// step reads it from end to end.
type cachedJob struct {
	call          *graph.Call
	q, k, v, y    gemm.Matrix[float32]
	mask, keep    mask
	tokens, group int
	added         int // rows of keys and values
	byDistance    bool
	shared        attend.Head // what all tasks have in common
	keys, values  []gemm.Matrix[float32]
	scratch       [][]float32
}

func bindCached(n *graph.Node, c *graph.Call) (graph.Step, error) {
	heads, shared := n.Int("heads"), n.Int("kv_heads")
	rows := func(t *tensor.Tensor) gemm.Matrix[float32] { return operandOf(t, nil).Matrix }
	j := &cachedJob{
		call: c, q: rows(c.In[Q]), k: rows(c.In[K]), v: rows(c.In[V]), y: rows(c.Out[0]),
		mask: maskOf(c.In[Mask]), keep: maskOf(c.In[Keep]),
		tokens: c.In[Q].Shape()[1], group: heads / shared, shared: headOf(n),
		added: c.In[K].Shape()[1], byDistance: n.Int("by_distance") != 0,
		keys: make([]gemm.Matrix[float32], shared), values: make([]gemm.Matrix[float32], shared),
	}
	h := &j.shared
	h.Size, h.ValueSize, h.Causal = j.k.Stride/shared, j.v.Stride/shared, n.Int("causal") != 0
	j.scratch = split.PerWorker[float32](c, h.ScratchLen())
	tiles := (j.tokens + attend.Tile - 1) / attend.Tile
	task := func(task, worker int) { j.attend(j.scratch[worker], task/tiles, task%tiles) }
	past := tensor.Data[int64](c.In[dialect.CachedPast])
	c.Work.Kernel = attend.Name()
	return func() error {
		// The state belongs to the sequence, and must not live as long as the step.
		defer clear(j.keys)
		defer clear(j.values)
		if err := j.store(int(past[0])); err != nil {
			return err
		}
		c.Work.MACs = int64(j.tokens) * int64(h.Keys) * int64(heads*(h.Size+h.ValueSize))
		c.Parallel(heads*tiles, task)
		return nil
	}, nil
}

// store puts the new keys and values after so many earlier ones.
func (j *cachedJob) store(past int) (err error) {
	h := &j.shared
	h.Past, h.Keys = past, past+j.added
	if past < 0 || h.Keys < 0 {
		return &graph.ElementError{Input: dialect.CachedPast, Err: fmt.Errorf("there can't be %d earlier tokens", past)}
	}
	for _, m := range j.call.In[Mask : Keep+1] {
		if m != nil && m.Shape()[3] != 1 && m.Shape()[3] != h.Keys && (!j.byDistance || m.Shape()[3] < h.Keys) {
			return fmt.Errorf("the mask is %v, and there are %d keys", m, h.Keys)
		}
	}
	for head := range j.keys {
		j.keys[head], err = j.extend(2*head, j.k, head, h.Size)
		if err != nil {
			return err
		}
		j.values[head], err = j.extend(2*head+1, j.v, head, h.ValueSize)
		if err != nil {
			return err
		}
	}
	return nil
}

// extend returns a table, once it ends in one head of the new rows.
func (j *cachedJob) extend(table int, rows gemm.Matrix[float32], head, width int) (gemm.Matrix[float32], error) {
	memory, err := j.call.State(table, j.shared.Keys, 4*width)
	if err != nil {
		return gemm.Matrix[float32]{}, err
	}
	data := unsafe.Slice((*float32)(unsafe.Pointer(unsafe.SliceData(memory))), j.shared.Keys*width)
	for token := range j.added {
		copy(data[(j.shared.Past+token)*width:][:width], rows.From(token, head*width).Data)
	}
	return gemm.Matrix[float32]{Data: data, Stride: width}, nil
}

// attend runs one tile of the queries of one head.
func (j *cachedJob) attend(scratch []float32, head, tile int) {
	h, first := j.shared, tile*attend.Tile
	h.Q, h.K, h.V = j.q.From(first, head*h.Size), j.keys[head/j.group], j.values[head/j.group]
	h.Queries, h.Past = min(attend.Tile, j.tokens-first), h.Past+first
	h.Mask, h.Keep = j.mask.from(0, head, first, 0), j.keep.from(0, head, first, 0)
	if j.byDistance {
		h.Mask = j.mask.from(0, head, 0, j.call.In[Mask].Shape()[3]-h.Keys)
	}
	if y := j.y.From(first, head*h.ValueSize); h.Queries == 1 {
		h.AttendOne(y.Data, scratch)
	} else {
		h.Attend(y, scratch)
	}
}
