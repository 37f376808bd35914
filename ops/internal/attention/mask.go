package attention

import (
	"github.com/qcompile/qcompile/kernels/attend"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/tensor"
)

// A mask is a view of what is added to the scores. The zero mask adds nothing.
type mask struct {
	data []float32
	// The steps along each axis, which are 0 where it is broadcast.
	sequence, head, query, key int
}

func maskOf(t *tensor.Tensor) mask {
	if t == nil {
		return mask{}
	}
	m, step := mask{data: tensor.Data[float32](t)}, 1
	for back, stride := range []*int{&m.key, &m.query, &m.head, &m.sequence} {
		if size := t.Shape()[3-back]; size > 1 {
			*stride, step = step, step*size
		}
	}
	return m
}

func (m *mask) at(sequence, key int) float32 { return m.data[sequence*m.sequence+key*m.key] }

// keys returns what a mask that is the same for all heads and queries adds: one value, or one for each of so many keys.
func (m *mask) keys(sequence, count int) []float32 {
	return m.data[sequence*m.sequence:][:1+(count-1)*m.key]
}

// from returns the mask of one head for the queries and the keys from the given ones on.
func (m *mask) from(sequence, head, query, key int) attend.Mask {
	if m.data == nil {
		return attend.Mask{}
	}
	data := m.data[sequence*m.sequence+head*m.head+query*m.query+key*m.key:]
	return attend.Mask{Data: data, Query: m.query, Key: m.key}
}

// visible returns the shortest part of so many keys outside which each mask is below the greatest by more than the gap.
// A mask that differs by query is taken to hide none.
func visible(m attend.Mask, keys int, gap float32) span {
	if m.Data == nil || m.Query != 0 || m.Key == 0 {
		return span{0, keys}
	}
	_, peak := vec.MinMax(m.Data[:keys])
	first, end, floor := 0, keys, peak-gap
	for m.Data[first] < floor {
		first++
	}
	for m.Data[end-1] < floor {
		end--
	}
	return span{first, end - first}
}
