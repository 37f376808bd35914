package gemm

import (
	"math/rand/v2"
	"slices"
	"time"
)

// agrees reports whether each of k's loops, and its output stage, give what the Go references give on a small product
// that has tiles of every size and groups at the safe limit.
func (k *Kernels) agrees() bool {
	for _, loop := range k.Loops() {
		if !slices.Equal(k.trial(loop), goKernels.trial(loop)) {
			return false
		}
	}
	return true
}

func (k *Kernels) trial(loop Loop) []byte {
	const m, n, depth = 23, ColumnUnit + 35, 37
	rng := rand.New(rand.NewPCG(1, 1))
	a, w := make([]uint8, m*depth), make([]int8, n*depth)
	for i := range a {
		a[i] = uint8(min(rng.IntN(512), 255))
	}
	for i := range w {
		w[i] = int8(min(max(rng.IntN(512)-256, -128), 127) / max(1, loops[loop].group))
	}
	result := make([]byte, m*n*cellBytes)
	if loop == Float {
		l := FloatLayout(n, depth, k)
		packed := PackInto(make([]byte, l.Bytes()), l, Matrix[float32]{toFloats(w), depth}, NK)
		out := Output{Float32: Matrix[float32]{reinterpret[float32](result), n}}
		packed.Multiply(Matrix[float32]{toFloats(a), depth}, m, &out, make([]byte, l.ScratchBytes(m)))
		return result
	}
	packed := PackInt8(w, n, depth, Int8Options{Kernels: k, Loop: loop})
	scratch, bytes := make([]byte, packed.ScratchBytes(m)), make([]uint8, m*n)
	scale := slices.Repeat([]float32{1e-3}, n)
	for _, out := range []Output{
		{Int32: Matrix[int32]{reinterpret[int32](result), n}},
		{Uint8: Matrix[uint8]{bytes, n}, Scale: scale, Quantization: Quantization{128, 0, 255}},
	} {
		packed.Multiply(Matrix[uint8]{a, depth}, m, &out, scratch)
	}
	return append(result, bytes...)
}

func toFloats[T int8 | uint8](values []T) []float32 {
	floats := make([]float32, len(values))
	for i, v := range values {
		floats[i] = float32(v)
	}
	return floats
}

// Peak measures one of [Kernels.Loops] on operands that stay in the first-level cache, and returns its best speed in
// billions of multiply-adds a second. It takes about the given time.
func (k *Kernels) Peak(loop Loop, d time.Duration) float64 {
	const cells, count = 64, 256
	tile, vectors := k.family(loop).largest()
	cols := vectors * k.lanes
	zeros, rest := Carve[int32](make([]byte, 2*Room[int32](cells*cols)), cells*cols)
	sums, _ := Carve[int32](rest, cols)
	t := tileArgs{cells: cells, down: count, across: 1}
	t.a, _ = Matrix[int32]{Data: zeros}.address(Region{Rows: 1, Cols: cells})
	t.sums, _ = Matrix[int32]{Data: sums}.address(Region{Rows: 1, Cols: cols})
	t.b, t.start, t.ahead = t.a, t.a, uintptr(t.a)
	// The clock may be coarser than one call, so calls are timed in batches.
	var fastest float64
	for end := time.Now().Add(d); fastest == 0 || time.Now().Before(end); {
		start, calls := time.Now(), 0
		for ; time.Since(start) < time.Millisecond; calls++ {
			tile.run(t)
		}
		fastest = max(fastest, float64(calls)/float64(time.Since(start)))
	}
	return fastest * float64(count*tile.rows*cols*cells*loops[loop].perCell)
}
