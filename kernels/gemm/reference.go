package gemm

import (
	"math"
	"unsafe"

	"github.com/qcompile/qcompile/kernels/isa"
)

// goKernels are the plain Go references: the specification of the assembly, and the kernels of CPUs that have none.
var goKernels = Kernels{
	tier:  isa.Go,
	lanes: goLanes,
	families: []family{
		goFamily(Dot, 4, dotGo),
		goFamily(Word, 2, wordGo),
		goFamily(Float, 1, floatGo),
	},
	toFloat:   toFloatGo,
	toUint8:   toUint8Go,
	outliers:  outliersGo,
	shift:     shiftGo,
	copyBytes: copyBytesGo,
	widen:     widenGo,
	transpose: transposeGo,
	survey:    surveyGo,
}

const goLanes = 8

func goFamily(loop Loop, cost int, column func(tileArgs)) family {
	tiles := []microKernel{{1, func(t tileArgs) {
		for i := range t.across {
			const bytes = goLanes * cellBytes
			c := t
			c.b = unsafe.Add(t.b, i*bytes*t.cells)
			c.start, c.sums = unsafe.Add(t.start, i*bytes), unsafe.Add(t.sums, i*bytes)
			column(c)
		}
	}}}
	return family{loop: loop, cost: cost * goLanes, ladders: []ladder{{1, tiles}}}
}

// rowAt returns n elements of row i of the matrix at p, or nil if p is nil.
func rowAt[T any](p unsafe.Pointer, stride, i, n int) []T {
	if p == nil {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Add(p, i*stride)), n)
}

func dotGo(t tileArgs) {
	b := rowAt[[goLanes][4]int8](t.b, 0, 0, t.cells)
	for i := range t.down {
		sums := [goLanes]int32(rowAt[int32](t.start, t.startStride, i, goLanes))
		a := rowAt[[4]uint8](t.a, t.aStride, i, len(b))
		for k := range a {
			a0, a1, a2, a3 := int32(a[k][0]), int32(a[k][1]), int32(a[k][2]), int32(a[k][3])
			for j := range sums {
				w := &b[k][j]
				sums[j] += a0*int32(w[0]) + a1*int32(w[1]) + a2*int32(w[2]) + a3*int32(w[3])
			}
		}
		copy(rowAt[int32](t.sums, t.sumStride, i, goLanes), sums[:])
	}
}

func wordGo(t tileArgs) {
	b := rowAt[[goLanes][2]int16](t.b, 0, 0, t.cells)
	for i := range t.down {
		sums := [goLanes]int32(rowAt[int32](t.start, t.startStride, i, goLanes))
		for k, a := range rowAt[[2]int16](t.a, t.aStride, i, len(b)) {
			a0, a1, w := int32(a[0]), int32(a[1]), &b[k]
			for j := range sums {
				sums[j] += a0*int32(w[j][0]) + a1*int32(w[j][1])
			}
		}
		copy(rowAt[int32](t.sums, t.sumStride, i, goLanes), sums[:])
	}
}

func floatGo(t tileArgs) {
	b := rowAt[[goLanes]float32](t.b, 0, 0, t.cells)
	for i := range t.down {
		s := rowAt[float32](t.start, t.startStride, i, goLanes)
		s0, s1, s2, s3, s4, s5, s6, s7 := s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7]
		for k, a := range rowAt[float32](t.a, t.aStride, i, len(b)) {
			w := &b[k]
			s0, s1, s2, s3 = s0+a*w[0], s1+a*w[1], s2+a*w[2], s3+a*w[3]
			s4, s5, s6, s7 = s4+a*w[4], s5+a*w[5], s6+a*w[6], s7+a*w[7]
		}
		s = rowAt[float32](t.sums, t.sumStride, i, goLanes)
		s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7] = s0, s1, s2, s3, s4, s5, s6, s7
	}
}

// scaled returns sum*scale[j]*factor + bias[j]. The conversions keep the compiler from fusing operations.
func (b *blockArgs) scaled(sum int32, j int, factor float32) float32 {
	v := math.Float32frombits(uint32(sum))
	if b.integer {
		v = float32(sum)
	}
	if b.scale != nil {
		v = float32(v * *(*float32)(unsafe.Add(b.scale, j*cellBytes)))
	}
	v = float32(v * factor)
	if b.bias != nil {
		v += *(*float32)(unsafe.Add(b.bias, j*cellBytes))
	}
	return v
}

func toFloatGo(f floatArgs) {
	b := &f.block
	for i := range b.rows {
		factor := f.alpha
		if f.rowScale != nil {
			factor *= rowAt[float32](f.rowScale, cellBytes, i, 1)[0]
		}
		dst := rowAt[float32](b.dst, b.dstStride, i, b.cols)
		residual := rowAt[float32](b.residual, b.residualStride, i, b.cols)
		for j, sum := range rowAt[int32](b.sums, b.sumStride, i, b.cols) {
			v := b.scaled(sum, j, factor)
			if residual != nil {
				v += residual[j]
			}
			if v < f.lo {
				v = f.lo
			}
			if v > f.hi {
				v = f.hi
			}
			dst[j] = v
		}
	}
}

// round clamps v and rounds it half to even. NaN becomes the upper limit.
func (r rounding) round(v float32) float32 {
	const magic = 3 << 22 // a float32 of this size has no fraction
	if !(v < r.hi) {
		v = r.hi
	}
	if v < r.lo {
		v = r.lo
	}
	return float32(v+magic) - magic
}

func toUint8Go(q quantizeArgs) {
	b := &q.block
	for i := range b.rows {
		dst := rowAt[uint8](b.dst, b.dstStride, i, b.cols)
		residual := rowAt[uint8](b.residual, b.residualStride, i, b.cols)
		for j, sum := range rowAt[int32](b.sums, b.sumStride, i, b.cols) {
			v := b.scaled(sum, j, 1)
			if residual != nil {
				r := float32(int32(residual[j]) - q.residualZero)
				v = float32(q.first.round(v)*q.firstScale) + float32(r*q.residualScale)
			}
			dst[j] = uint8(int32(q.last.round(v)) + q.last.zero)
		}
	}
}

func shiftGo(s shiftArgs) {
	totals := rowAt[int32](s.totals, 0, 0, s.cols)
	for i := range s.rows {
		zero := int32(rowAt[uint8](s.zeroPoints, s.zeroStride, i, 1)[0])
		sums := rowAt[int32](s.sums, s.sumStride, i, s.cols)
		for j, total := range totals {
			sums[j] -= zero * total
		}
	}
}

// copyBytesGo copies rows of bytes.
func copyBytesGo(m moveArgs) {
	for i := range m.rows {
		copy(rowAt[byte](m.dst, m.dstStride, i, m.cols), rowAt[byte](m.src, m.srcStride, i, m.cols))
	}
}

// transposeGo turns rows of cells into columns. Its assembly takes only multiples of transposeUnit.
func transposeGo(m moveArgs) {
	for i := range m.rows {
		for j, cell := range rowAt[[cellBytes]byte](m.src, m.srcStride, i, m.cols) {
			*(*[cellBytes]byte)(unsafe.Add(m.dst, j*m.dstStride+i*cellBytes)) = cell
		}
	}
}

const transposeUnit = 8

// widenGo turns rows of uint8 into int16.
func widenGo(m moveArgs) {
	for i := range m.rows {
		dst := rowAt[int16](m.dst, m.dstStride, i, m.cols)
		for j, v := range rowAt[uint8](m.src, m.srcStride, i, m.cols) {
			dst[j] = int16(v)
		}
	}
}
