package graph

import (
	"hash/crc32"
	"math/rand/v2"
	"strconv"

	"github.com/qcompile/qcompile/tensor"
)

// maxNoise is the most elements that the "{...}" of one text may stand for, in all.
const maxNoise = 64 << 20

// typ reads the dimensions of a type whose first word has been read.
func (l *lexer) typ(word string) Type {
	var t Type
	for d := range tensor.Int4 + 1 {
		if d.Valid() && d.String() == word {
			t.DType = d
		}
	}
	if t.DType == 0 {
		l.failf("%q is not an element type", word)
	}
	l.expect("[")
	t.Unranked = l.accept("*")
	if t.Unranked {
		l.expect("]")
		return t
	}
	l.list("]", func() {
		switch {
		case l.accept("?"):
			t.Dims = append(t.Dims, Dim{})
		case l.atName():
			t.Dims = append(t.Dims, Symbol(l.name()))
		case l.text == "-":
			l.failf("a size can't be negative")
		default:
			t.Dims = append(t.Dims, Fixed(l.int()))
		}
	})
	return t
}

// tensor reads a constant whose first word has been read. If its elements are left out, seed chooses them.
func (l *lexer) tensor(word, seed string) *tensor.Tensor {
	t := l.typ(word)
	shape, ok := t.Shape()
	if !ok {
		l.failf("a constant can't be %v", t)
	}
	_, err := shape.Bytes(t.DType)
	l.check(err)
	l.expect("{")
	var flat *tensor.Tensor
	switch {
	case l.accept("."):
		for _, token := range []string{".", ".", "}"} {
			l.expect(token)
		}
		if shape.Len() > maxNoise-l.noise {
			l.failf("the elements that are left out, with those of %v, are %w of %d", t, ErrLimit, maxNoise)
		}
		l.noise += shape.Len()
		flat = noise(t.DType, shape.Len(), seed)
	case t.DType == tensor.Float32:
		flat = numbers(l, func(text string) (float64, error) { return strconv.ParseFloat(text, 32) })
	case t.DType.IsFloat():
		flat = numbers(l, func(text string) (float64, error) { return strconv.ParseFloat(text, 64) })
	case t.DType == tensor.Uint64:
		flat = numbers(l, func(text string) (uint64, error) { return strconv.ParseUint(text, 10, 64) })
	default:
		flat = numbers(l, func(text string) (int64, error) { return strconv.ParseInt(text, 10, 64) })
		if !flat.Cast(t.DType).Cast(tensor.Int64).Equal(flat) {
			l.failf("an element is out of range for %v", t.DType)
		}
	}
	if flat.Len() != shape.Len() {
		l.failf("%v has %d elements", t, flat.Len())
	}
	return flat.Cast(t.DType).Reshape(shape...)
}

func numbers[T tensor.Number](l *lexer, parse func(string) (T, error)) *tensor.Tensor {
	var data []T
	l.list("}", func() {
		v, err := parse(l.number())
		l.check(err)
		data = append(data, v)
	})
	return tensor.Of(data)
}

func noise(d tensor.DType, count int, seed string) *tensor.Tensor {
	random := rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(seed))), 0))
	data := make([]float32, count)
	for i := range data {
		switch {
		case d.IsFloat():
			data[i] = 2*random.Float32() - 1
		case d == tensor.Int8:
			data[i] = float32(random.IntN(255) - 127)
		case d == tensor.Bool:
			data[i] = float32(random.IntN(2))
		default:
			data[i] = float32(random.IntN(256))
		}
	}
	return tensor.Of(data)
}
