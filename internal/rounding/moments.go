package rounding

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/qcompile/qcompile/internal/parallel"
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/kernels/vec"
)

const (
	// run is the number of adjacent columns that stay together. No safe group crosses the edge of a run.
	run = 16
	// band is the number of rows of a block's moments that one task accumulates.
	band = 64
	// sketches is the number of random sums of the vectors from which the power of a product is estimated.
	sketches = 16
)

const maxWidth = 640

// deal returns the columns of each block, within which correlations are known. A last run that is cut short is filled
// with columns that the matrix doesn't have.
//
// Runs are dealt in turn to a power of two of blocks. A convolution's channels mostly number a power of two as well, so
// a block gets all the taps of some channels, and those are what correlates most.
func deal(columns int) [][]int {
	count := 1
	for columns > count*maxWidth {
		count *= 2
	}
	blocks := make([][]int, count)
	for k := range padded(columns) {
		blocks[k/run%count] = append(blocks[k/run%count], k)
	}
	return blocks
}

func padded(columns int) int { return (columns + run - 1) / run * run }

// Moments accumulates what rounding needs to know of the vectors that a matrix multiplies, in memory that doesn't grow
// with their number. It is not safe for concurrent use, and takes no more vectors once [Round] has seen it.
type Moments struct {
	columns, groups int
	count           int
	random          *rand.Rand

	// Vectors are taken relative to the first, so that a large mean doesn't cancel the variance's digits.
	origin, sum []float32
	// Each vector is added to or subtracted from one sketch, at random. The power of a product with the sketches is
	// then that with all the vectors, on average, whatever blocks leave out.
	sketch [sketches][]float32
	signs  [sketches]float32

	blocks   []block // of each group in turn
	buffered int     // vectors that the blocks have yet to multiply

	// These are set by finish.
	means   []float64
	factors []factor
}

// A block has the second moments of some columns of one group.
type block struct {
	first   int // the group's place in a vector
	columns []int
	buffer  []float32   // a row for each buffered vector
	bands   [][]float32 // sums of products: each band's rows, from its first column on
}

// NewMoments returns empty moments for a matrix with that many columns, whose rows are in that many groups.
func NewMoments(columns, groups int) *Moments {
	m := &Moments{columns: columns, groups: groups, random: rand.New(rand.NewPCG(1, 1))}
	m.sum = make([]float32, columns*groups)
	for i := range m.sketch {
		m.sketch[i] = make([]float32, columns*groups)
	}
	dealt := deal(columns)
	for g := range groups {
		for _, own := range dealt {
			b := block{first: g * columns, columns: own, buffer: make([]float32, m.batch()*len(own))}
			for row := 0; row < len(own); row += band {
				b.bands = append(b.bands, make([]float32, min(band, len(own)-row)*(len(own)-row)))
			}
			m.blocks = append(m.blocks, b)
		}
	}
	return m
}

// batch returns how many vectors are multiplied at once. A buffer is no larger than the moments that it serves.
func (m *Moments) batch() int { return min(max(m.columns/2, 32), 128) }

// Add takes in at most quota of count vectors, evenly chosen. It passes over those that aren't finite.
func (m *Moments) Add(ctx context.Context, pool *parallel.Pool, count, quota int, vector func(i int, dst []float32)) {
	const fullQuota = 256 // the columns that need it all
	quota = min(count, quota, 1+quota*max(m.columns, fullQuota/8)/fullQuota)
	x := make([]float32, len(m.sum))
	for i := 0; i < quota && ctx.Err() == nil; i++ {
		// A fixed stride could fall in step with an image's rows, or with a sentence's positions.
		from, to := i*count/quota, (i+1)*count/quota
		vector(from+m.random.IntN(to-from), x)
		if vec.MaxAbs(x) <= math.MaxFloat32/4 {
			m.take(x)
		}
		if m.buffered == m.batch() {
			m.flush(ctx, pool)
		}
	}
}

// take adds x, which it overwrites, to the sums and to the buffers.
func (m *Moments) take(x []float32) {
	if m.origin == nil {
		m.origin = slices.Clone(x)
	}
	vec.Binary(vec.Sub, x, vec.Full(x), vec.Full(m.origin))
	vec.Accumulate(vec.Add, m.sum, x)
	i, op, sign := m.count%sketches, vec.Add, float32(1)
	if m.random.IntN(2) == 0 {
		op, sign = vec.Sub, -1
	}
	vec.Binary(op, m.sketch[i], vec.Full(m.sketch[i]), vec.Full(x))
	m.signs[i] += sign

	for _, b := range m.blocks {
		row, own := b.buffer[m.buffered*len(b.columns):], x[b.first:][:m.columns]
		for k := 0; k < len(b.columns); k += run {
			copy(row[k:k+run], own[b.columns[k]:])
		}
	}
	m.count++
	m.buffered++
}

// flush adds the products of the buffered vectors to the bands.
func (m *Moments) flush(ctx context.Context, pool *parallel.Pool) {
	n, bands := m.buffered, len(m.blocks[0].bands) // no block is wider than the first
	m.buffered = 0
	if n == 0 {
		return
	}
	pool.For(ctx, len(m.blocks)*bands, func(task, _ int) {
		if b := &m.blocks[task/bands]; task%bands < len(b.bands) {
			b.accumulate(task%bands, n)
		}
	})
}

var scratches = sync.Pool{New: func() any { return new([]byte) }}

// borrow returns at least that many bytes, to be put back in scratches.
func borrow(bytes int) *[]byte {
	scratch := scratches.Get().(*[]byte)
	if len(*scratch) < bytes {
		*scratch = make([]byte, bytes)
	}
	return scratch
}

// accumulate adds to one band the products of the first n vectors in the buffer.
func (b *block) accumulate(i, n int) {
	x := gemm.Matrix[float32]{Data: b.buffer, Stride: len(b.columns)}.From(0, i*band)
	columns := len(b.columns) - i*band
	rows, layout := min(band, columns), gemm.FloatLayout(columns, n, nil)
	scratch := borrow(gemm.Room[float32](rows*n) + layout.Bytes() + layout.ScratchBytes(rows))
	defer scratches.Put(scratch)

	transposed, rest := gemm.Carve[float32](*scratch, rows*n)
	vec.Transpose(transposed, n, x.Data, x.Stride, n, rows)
	packed := gemm.PackInto(rest[:layout.Bytes()], layout, x, gemm.KN)
	sums := gemm.Matrix[float32]{Data: b.bands[i], Stride: columns}
	out := gemm.Output{Float32: sums, Residual: sums}
	packed.Multiply(gemm.Matrix[float32]{Data: transposed, Stride: n}, rows, &out, rest[layout.Bytes():])
}

// product returns the sum of the products of the block's ith and jth columns.
func (b *block) product(i, j int) float64 {
	i, j = min(i, j), max(i, j)
	first := i / band * band
	return float64(b.bands[i/band][(i-first)*(len(b.columns)-first)+j-first])
}

// finish factors the blocks, once, and lets go of them. It reports whether there are factors.
func (m *Moments) finish(ctx context.Context, pool *parallel.Pool) bool {
	if m == nil || m.count == 0 || m.factors != nil {
		return m != nil && m.factors != nil
	}
	m.flush(ctx, pool)
	m.means = make([]float64, len(m.sum))
	for k, sum := range m.sum {
		m.means[k] = float64(m.origin[k]) + float64(sum)/float64(m.count)
	}
	factors := make([]factor, len(m.blocks))
	pool.For(ctx, len(factors), func(i, _ int) { factors[i] = m.factor(&m.blocks[i]) })
	if ctx.Err() != nil {
		return false
	}
	for i, sketch := range m.sketch {
		for k, sum := range m.sum {
			sketch[k] -= m.signs[i] * (sum / float32(m.count))
		}
	}
	m.factors, m.blocks = factors, nil
	return true
}

// variance estimates that of the product of a row with its group's part of the vectors.
func (m *Moments) variance(group int, row []float32) (total float64) {
	for _, sketch := range m.sketch {
		product := float64(vec.Dot(row, sketch[group*m.columns:][:m.columns]))
		total += product * product
	}
	return total / float64(m.count)
}

// DominantMean returns the mean of the vectors if it has most of their power, and otherwise nil. The moments, which may
// be nil, have one group, and have been used for rounding.
func (m *Moments) DominantMean() []float32 {
	const dominance = 4 // over the variance
	if m == nil || m.means == nil {
		return nil
	}
	var power, variance float64
	mean := make([]float32, len(m.means))
	for k, v := range m.means {
		mean[k] = float32(v)
		power += v * v
	}
	for _, sketch := range m.sketch {
		variance += float64(vec.SumSquares(sketch)) / float64(m.count)
	}
	if !(power > dominance*variance) {
		return nil
	}
	return mean
}
