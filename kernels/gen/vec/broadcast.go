package main

import "github.com/qcompile/qcompile/kernels/gen/lanes"

// A source gives an operand's lanes.
type source func(i at) vec

// An operand is a parameter of type Operand, with what to do to its elements as they are read.
type operand struct {
	name    string
	prepare func(vec) vec
}

func plain(name string) operand { return operand{name, converted} }

// broadcast sets dst, whose shape is the grid g, to f of the operands. If src is not nil, it is laid out like dst and
// is f's first argument. There is a loop for each choice of operands that stay the same along a row.
func broadcast(k *kernel, src *lanes.Pointer, operands []operand, f func(x []vec) vec) {
	dst := k.Slice("dst")
	var pointers []lanes.Pointer
	for _, o := range operands {
		pointers = append(pointers, k.Slice(o.name+".data"))
	}
	specialize(k, operands, nil, func(splat []bool) {
		k.Repeat(k.Int("g.rows"), 1, func() {
			var sources []source
			if src != nil {
				sources = append(sources, src.Load)
			}
			for j, o := range operands {
				sources = append(sources, o.row(pointers[j], splat[j]))
			}
			k.Each(k.Int("g.cols"), func(i at) {
				dst.Store(i, i.OneByOne(func(i at) vec {
					x := make([]vec, len(sources))
					for j, s := range sources {
						x[j] = s(i)
					}
					return f(x)
				}))
			})
			for j, o := range operands {
				pointers[j].Advance(k.Int(o.name + ".stride"))
			}
			stride := k.Int("g.stride")
			dst.Advance(stride)
			if src != nil {
				src.Advance(stride)
			}
		})
	})
}

// specialize writes body for each way in which the operands past those already decided may be splat.
func specialize(k *kernel, operands []operand, decided []bool, body func(splat []bool)) {
	if len(decided) == len(operands) {
		body(decided)
		return
	}
	k.Either(k.Int(operands[len(decided)].name+".splat"), func(splat bool) {
		specialize(k, operands, append(decided, splat), body)
	})
}

// row returns the source of the row that starts at p.
func (o operand) row(p lanes.Pointer, splat bool) source {
	if splat {
		x := o.prepare(p.First())
		return func(at) vec { return x }
	}
	return func(i at) vec { return o.prepare(p.Load(i)) }
}

// combine sets dst to f(a, b).
func combine(k *kernel, a, b operand, f func(a, b vec) vec) {
	broadcast(k, nil, []operand{a, b}, func(x []vec) vec { return f(x[0], x[1]) })
}

// rescale sets dst to f(src, the named operand).
func rescale(k *kernel, name string, f func(x, scale vec) vec) {
	broadcast(k, new(k.Slice("src")), []operand{plain(name)}, func(x []vec) vec { return f(x[0], x[1]) })
}

var arithmetic = []lanes.Definition{
	define("binary", func(k *kernel) {
		k.Switch(k.Int("op"), 0, len(operations)-1, func(op int) { combine(k, plain("a"), plain("b"), operations[op]) })
	}),
	define("scaleShift", func(k *kernel) {
		broadcast(k, new(k.Slice("src")), []operand{plain("scale"), plain("shift")}, func(x []vec) vec {
			return x[0].Mul(x[1]).Add(x[2])
		})
	}),
}

// operations are in the order of the constants of type Op.
var operations = []func(a, b vec) vec{
	func(a, b vec) vec { return a.Add(b) },
	func(a, b vec) vec { return a.Sub(b) },
	func(a, b vec) vec { return a.Mul(b) },
	func(a, b vec) vec { return a.Div(b) },
	func(a, b vec) vec { return a.Op(lanes.Max, b) },
	func(a, b vec) vec { return a.Op(lanes.Min, b) },
	func(a, b vec) vec { return a.IfLess(0, a.Mul(b), a) },
}
