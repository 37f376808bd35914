package vec

// AddUint8 sets dst to float32(x-zx)*a + float32(y-zy)*b, rounded as out says. Both products are rounded to float32
// before they are added.
func AddUint8(dst []uint8, x, y Operand[uint8], zx, zy uint8, a, b float32, out Output) {
	g := layOut(len(dst), &x, &y)
	addUint8(dst, &x, &y, zx, zy, a, b, out, g)
}

func addUint8Go(dst []uint8, x, y *Operand[uint8], zx, zy uint8, a, b float32, out Output, g grid) {
	cells(g, x, y, func(i int, x, y uint8) {
		dst[i] = out.round(float32(float32(offset(x, zx))*a) + float32(float32(offset(y, zy))*b))
	})
}

// MulToInt32 sets dst to (x-zx) * (y-zy).
func MulToInt32(dst []int32, x, y Operand[uint8], zx, zy uint8) {
	g := layOut(len(dst), &x, &y)
	mulToInt32(dst, &x, &y, zx, zy, g)
}

func mulToInt32Go(dst []int32, x, y *Operand[uint8], zx, zy uint8, g grid) {
	cells(g, x, y, func(i int, x, y uint8) { dst[i] = offset(x, zx) * offset(y, zy) })
}

// MulToFloat32 is [MulToInt32] followed by [DequantizeInt32].
func MulToFloat32(dst []float32, x, y Operand[uint8], zx, zy uint8, scale float32) {
	g := layOut(len(dst), &x, &y)
	mulToFloat32(dst, &x, &y, zx, zy, scale, g)
}

func mulToFloat32Go(dst []float32, x, y *Operand[uint8], zx, zy uint8, scale float32, g grid) {
	cells(g, x, y, func(i int, x, y uint8) { dst[i] = float32(offset(x, zx)*offset(y, zy)) * scale })
}

// MulToUint8 is [MulToInt32] followed by [Requantize].
func MulToUint8(dst []uint8, x, y Operand[uint8], zx, zy uint8, multiplier float32, out Output) {
	g := layOut(len(dst), &x, &y)
	mulToUint8(dst, &x, &y, zx, zy, multiplier, out, g)
}

func mulToUint8Go(dst []uint8, x, y *Operand[uint8], zx, zy uint8, multiplier float32, out Output, g grid) {
	cells(g, x, y, func(i int, x, y uint8) {
		dst[i] = out.round(float32(float32(offset(x, zx)*offset(y, zy)) * multiplier))
	})
}

// Lookup sets dst[i] to table[src[i]].
func Lookup(dst, src []uint8, table *[256]uint8) {
	sameLength(len(dst), len(src))
	lookup(dst, src, table[:])
}

func lookupGo(dst, src, table []uint8) {
	for i, q := range src {
		dst[i] = table[q]
	}
}

// FlipSign flips the top bit of each byte: it adds 128 to an int8 to make a uint8, or takes 128 from a uint8.
func FlipSign[To, From Byte](dst []To, src []From) {
	sameLength(len(dst), len(src))
	flipSign(view[uint8](dst), view[uint8](src))
}

func flipSignGo(dst, src []uint8) {
	for i, q := range src {
		dst[i] = q ^ 0x80
	}
}
