package cell

// A Narrow is a matrix so small that its product with one row takes less time than package gemm takes to begin one.
// Its integer results are those of gemm.
type Narrow struct {
	weights     []float32 // a padded row for each input
	codes       []int32   // likewise, in place of weights
	scale, bias []float32
	depth       int
}

// Block pads the results and the addend of a [Narrow]: it works on a multiple of so many columns.
const Block = 16

// IsNarrow reports whether a matrix with n outputs of k inputs is best as a [Narrow].
func IsNarrow(n, k int) bool { return k > 0 && n*k <= 48*16 }

// PackNarrow packs n rows of k weights, float32 or int8. Scale, which only int8 has, and bias have n elements or none.
func PackNarrow[T float32 | int8](w []T, n, k int, scale, bias []float32) *Narrow {
	padded := (n + Block - 1) / Block * Block
	p := &Narrow{depth: k, scale: make([]float32, padded), bias: make([]float32, padded)}
	copy(p.scale, scale)
	copy(p.bias, bias)
	if scale == nil {
		p.weights = transposed[float32](w, n, k, padded)
	} else {
		p.codes = transposed[int32](w, n, k, padded)
	}
	return p
}

func transposed[To float32 | int32, From float32 | int8](w []From, n, k, stride int) []To {
	columns := make([]To, k*stride)
	for i, v := range w[:n*k] {
		columns[i%k*stride+i/k] = To(v)
	}
	return columns
}

// Multiply sets dst to x·w + bias + addend. The addend may be nil.
func (p *Narrow) Multiply(dst, x, addend []float32) {
	n := len(p.bias)
	narrowFloat(dst[:n], x[:p.depth], p.weights[:n*p.depth], p.bias, p.fit(addend))
}

// MultiplyCodes sets dst to ((x-zeroPoint)·w) * scale * rowScale + bias + addend. The addend may be nil.
func (p *Narrow) MultiplyCodes(dst []float32, x []uint8, zeroPoint uint8, rowScale float32, addend []float32) {
	n := len(p.bias)
	narrowCodes(dst[:n], x[:p.depth], p.codes[:n*p.depth], p.scale, p.bias, p.fit(addend), zeroPoint, rowScale)
}

// fit cuts an addend to the padded width, and panics if it is too short.
func (p *Narrow) fit(addend []float32) []float32 {
	if addend == nil {
		return nil
	}
	return addend[:len(p.bias):len(addend)]
}

func narrowFloatGo(dst, x, w, bias, addend []float32) {
	for j := range dst {
		var sum float32
		for k, v := range x {
			sum += float32(v * w[k*len(dst)+j])
		}
		dst[j] = finished(sum+bias[j], addend, j)
	}
}

func narrowCodesGo(
	dst []float32, x []uint8, w []int32, scale, bias, addend []float32, zeroPoint uint8, rowScale float32,
) {
	for j := range dst {
		var sum int32
		for k, v := range x {
			sum += (int32(v) - int32(zeroPoint)) * w[k*len(dst)+j]
		}
		dst[j] = finished(float32(float32(float32(sum)*scale[j])*rowScale)+bias[j], addend, j)
	}
}

func finished(v float32, addend []float32, j int) float32 {
	if len(addend) > 0 {
		return v + addend[j]
	}
	return v
}
