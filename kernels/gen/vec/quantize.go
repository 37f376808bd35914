package main

import "github.com/qcompile/qcompile/kernels/gen/lanes"

var quantization = []lanes.Definition{
	define("quantize", func(k *kernel) {
		out, flip := output(k), k.Scalar("flip")
		rescale(k, "scale", func(x, scale vec) vec { return out.Round(x.Div(scale)).Op(lanes.Xor, flip) })
	}),
	define("quantizeUniform", func(k *kernel) {
		out, flip := output(k).Dividing(k.Scalar("scale")), k.Scalar("flip")
		dst, src := k.Slice("dst"), k.Slice("src")
		k.Each(k.Len("dst"), func(i at) {
			dst.Store(i, i.OneByOne(func(i at) vec { return out.Round(src.Load(i)).Op(lanes.Xor, flip) }))
		})
	}),
	define("dequantize", func(k *kernel) {
		zeroPoint, flip := k.Scalar("zeroPoint"), k.Scalar("flip")
		rescale(k, "scale", func(q, scale vec) vec {
			return q.Op(lanes.Xor, flip).Op(lanes.IntSub, zeroPoint).Float().Mul(scale)
		})
	}),
	define("dequantizeInt32", func(k *kernel) {
		rescale(k, "scale", func(q, scale vec) vec { return q.Float().Mul(scale) })
	}),
	define("requantize", func(k *kernel) {
		out := output(k)
		rescale(k, "multiplier", func(q, multiplier vec) vec { return out.Round(q.Float().Mul(multiplier)) })
	}),
	define("addUint8", func(k *kernel) {
		a, b, out := k.Scalar("a"), k.Scalar("b"), output(k)
		combine(k, centered(k, "x"), centered(k, "y"), func(x, y vec) vec {
			return out.Round(x.Float().Mul(a).Add(y.Float().Mul(b)))
		})
	}),
	define("mulToInt32", func(k *kernel) { multiply(k, converted) }),
	define("mulToFloat32", func(k *kernel) {
		scale := k.Scalar("scale")
		multiply(k, func(product vec) vec { return product.Float().Mul(scale) })
	}),
	define("mulToUint8", func(k *kernel) {
		multiplier, out := k.Scalar("multiplier"), output(k)
		multiply(k, func(product vec) vec { return out.Round(product.Float().Mul(multiplier)) })
	}),
	define("lookup", func(k *kernel) {
		table := k.Slice("table").As(lanes.Block)
		eachByte(k, func(q vec) vec {
			found := table.Load(at{}).Op(lanes.Pick, q)
			for start := 16; start < 256; start += 16 {
				q = q.Op(lanes.ByteSub, lanes.Bits(0x10101010))
				found = found.Op(lanes.Or, table.Plus(start).Load(at{}).Op(lanes.Pick, q))
			}
			return found
		})
	}),
	define("flipSign", func(k *kernel) {
		eachByte(k, func(q vec) vec { return q.Op(lanes.Xor, lanes.Bits(0x80808080)) })
	}),
}

// output returns the quantizer for the parameter out.
func output(k *kernel) lanes.Quantizer {
	return lanes.NewQuantizer(k.Scalar("out.ZeroPoint"), k.Scalar("out.Lo"), k.Scalar("out.Hi"))
}

// centered returns the operand x or y, less its zero point zx or zy.
func centered(k *kernel, name string) operand {
	zeroPoint := k.Scalar("z" + name)
	return operand{name, func(q vec) vec { return q.Op(lanes.IntSub, zeroPoint) }}
}

// multiply sets dst to finish((x-zx) * (y-zy)).
func multiply(k *kernel, finish func(product vec) vec) {
	combine(k, centered(k, "x"), centered(k, "y"), func(x, y vec) vec { return finish(x.Op(lanes.IntMul, y)) })
}

// eachByte sets dst to f(src), where f works on each byte of a lane. It packs four to a lane, but for the last few.
func eachByte(k *kernel, f func(q vec) vec) {
	dst, src := k.Slice("dst"), k.Slice("src")
	k.Each(k.Len("dst").ShiftRight(2), func(i at) { dst.As(lanes.Lanes).Store(i, f(src.As(lanes.Lanes).Load(i))) })
	packed := k.Len("dst").And(^3)
	dst.Advance(packed)
	src.Advance(packed)
	k.Tail(k.Len("dst").And(3), func(i at) { dst.Store(i, f(src.Load(i)).Op(lanes.And, lanes.Bits(0xff))) })
}
