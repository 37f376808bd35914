package gemm

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/qcompile/qcompile/kernels/gemm/gemmtest"
)

// eachTier runs a test on every tier of this CPU, with the same random numbers.
func eachTier(t *testing.T, test func(t *testing.T, k *Kernels, rng *rand.Rand)) {
	for _, k := range Available() {
		t.Run(k.tier.String(), func(t *testing.T) { test(t, k, rand.New(rand.NewPCG(1, 2))) })
	}
}

type shape struct{ m, n, k int }

// edgeShapes varies each size in turn across the edges of a family's tiles, steps, strips, slabs and blocks.
func edgeShapes(ks *Kernels, f family) []shape {
	tile, vectors := f.largest()
	rows, cols := tile.rows, vectors*ks.lanes
	shapes := []shape{
		{0, 3, 3}, {3, 0, 3}, {2*maxRows + 3, 9, 5}, {minRows + 17, 2*ColumnUnit + 3, 400}, {1, 4200, 3}, {3, 33, 2101},
	}
	for m := 1; m <= 17; m++ {
		shapes = append(shapes, shape{m, 2*cols - ks.lanes, 19})
	}
	for n := 1; n <= 2*cols+1; n++ {
		if past := n % ks.lanes; n < ks.lanes || past <= 1 || past == ks.lanes-1 {
			shapes = append(shapes, shape{rows + 1, n, 33})
		}
	}
	for k := range 36 {
		shapes = append(shapes, shape{rows + 1, cols + 1, k})
	}
	return shapes
}

// guardedMatrix returns a random matrix with a gap between its rows, which ends at an inaccessible page.
func guardedMatrix[T any](t *testing.T, rows, cols int, value func() T) Matrix[T] {
	stride := cols + 3
	return Matrix[T]{gemmtest.Guarded(t, max(0, rows*stride-3), value), stride}
}

// runPlan runs all the tasks of a product, last first, in dirty scratch of just the promised size.
func runPlan[T Element](t *testing.T, w *Weights[T], a Matrix[T], m, workers int, out *Output) {
	p := w.Plan(m, workers)
	scratch := gemmtest.Guarded(t, p.ScratchBytes(), gemmtest.Always[byte](0xff))
	for task := p.Tasks() - 1; task >= 0; task-- {
		p.Run(task, a, w, out, scratch)
	}
}

func TestInt8SumsAreExact(t *testing.T) {
	eachTier(t, func(t *testing.T, ks *Kernels, rng *rand.Rand) {
		for _, f := range ks.families {
			if f.loop == Float {
				continue
			}
			for _, s := range edgeShapes(ks, f) {
				t.Run(fmt.Sprint(f.loop, s), func(t *testing.T) { checkInt8(t, ks, f.loop, s, rng) })
			}
		}
	})
}

func checkInt8(t *testing.T, ks *Kernels, loop Loop, s shape, rng *rand.Rand) {
	w := gemmtest.Guarded(t, s.n*s.k, gemmtest.Extreme[int8](rng, -128, 127))
	for row := range slices.Chunk(w, max(s.k, 1)) {
		makeSafe(row, loops[loop].group)
	}
	o := Int8Options{ZeroPoint: uint8(rng.Uint32()), Bias: gemmtest.Values(s.n, rng.Int32), Kernels: ks, Loop: loop}
	o.WeightZeroPoints = make([]int8, s.n)
	if loop == Word {
		o.WeightZeroPoints = gemmtest.Values(s.n, gemmtest.Extreme[int8](rng, -128, 127))
	}
	for _, o.Tile = range ks.Tiles(loop) {
		packed := PackInt8(w, s.n, s.k, o)
		if packed.Loop() != loop || packed.tileCols() > o.Tile {
			t.Fatalf("packed as %s for tiles of %d columns", packed.Name(), o.Tile)
		}
		checkSums(t, packed, w, o, s, rng)
	}
}

func TestInt8OutliersAreExact(t *testing.T) {
	eachTier(t, func(t *testing.T, ks *Kernels, rng *rand.Rand) {
		for _, s := range []shape{{1, 700, 128}, {7, 129, 129}, {16, 144, 1001}, {33, 191, 130}, {250, 128, 131}} {
			w := gemmtest.Values(s.n*s.k, func() int8 { return int8(min(max(rng.NormFloat64()*38, -128), 127)) })
			copy(w, []int8{-128, -128, 127, 127, 127, 2, -128, -1})
			o := Int8Options{ZeroPoint: 9, Bias: gemmtest.Values(s.n, rng.Int32), Kernels: ks}
			o.WeightZeroPoints = make([]int8, s.n)
			packed := PackInt8(w, s.n, s.k, o)
			if packed.sparse != slices.Contains(ks.Loops(), Pair) {
				t.Errorf("%v: packed as %s", s, packed.Name())
			}
			checkSums(t, packed, w, o, s, rng)
			if packed.sparse {
				plain := *ks
				plain.outliers, packed.kernels = outliersGo, &plain
				checkSums(t, packed, w, o, s, rng)
			}
		}
	})
}

// checkSums compares a product on random activations with its definition.
func checkSums(t *testing.T, packed *Weights[uint8], w []int8, o Int8Options, s shape, rng *rand.Rand) {
	a := guardedMatrix(t, s.m, s.k, gemmtest.Extreme[uint8](rng, 0, 255))
	out := Output{Int32: guardedMatrix(t, s.m, s.n, rng.Int32)}
	out.ZeroPoints = gemmtest.Guarded(t, []int{0, 1, s.m}[rng.IntN(3)], gemmtest.Extreme[uint8](rng, 0, 255))
	want := slices.Clone(out.Int32.Data)
	for i := range s.m {
		zero := int32(o.ZeroPoint)
		if len(out.ZeroPoints) > 0 {
			zero += int32(out.ZeroPoints[i%len(out.ZeroPoints)])
		}
		for j := range s.n {
			sum := o.Bias[j]
			for k, v := range w[j*s.k:][:s.k] {
				sum += (int32(a.Data[i*a.Stride+k]) - zero) * (int32(v) - int32(o.WeightZeroPoints[j]))
			}
			want[i*out.Int32.Stride+j] = sum
		}
	}
	runPlan(t, packed, a, s.m, 1+rng.IntN(8), &out)
	gemmtest.Equal(t, out.Int32.Data, want)
}

// makeSafe clips weights just enough to make their groups safe, so that many groups are at the very limit.
func makeSafe(row []int8, size int) {
	if size < 2 {
		return
	}
	positive, negative := make([]int, len(row)+2), make([]int, len(row)+2)
	for k, v := range row {
		g := GroupOf(k, size)
		clipped := min(max(int(v), -SafeSum-negative[g]), SafeSum-positive[g])
		row[k], positive[g], negative[g] = int8(clipped), positive[g]+max(clipped, 0), negative[g]+min(clipped, 0)
	}
}

func TestSafeAgreesWithGroups(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for range 5000 {
		row := gemmtest.Values(1+rng.IntN(80), gemmtest.Extreme[int8](rng, -128, 127))
		makeSafe(row, 1<<rng.IntN(4))
		row[rng.IntN(len(row))] += int8(rng.IntN(3) - 1)
		for _, size := range []int{2, 4, 8} {
			clipped := slices.Clone(row)
			makeSafe(clipped, size)
			if got, want := Safe(row, size), slices.Equal(row, clipped); got != want {
				t.Fatalf("Safe(%v, %d) = %v", row, size, got)
			}
		}
		if got, want := Best().Survey(row, 1, len(row))[0], goKernels.Survey(row, 1, len(row))[0]; got != want {
			t.Fatalf("the profile of %v is %v, and %v in plain Go", row, got, want)
		}
	}
}

func TestPackerChoosesTheFastestExactLoop(t *testing.T) {
	eachTier(t, func(t *testing.T, ks *Kernels, _ *rand.Rand) {
		for value, want := range map[int8]Loop{16: Eight, -32: Four, 64: Pair, 65: Word} {
			if slices.Contains(ks.Loops(), Dot) {
				want = Dot
			}
			w := slices.Repeat([]int8{value}, 64)
			for _, asked := range []Loop{Auto, Eight} {
				if got := PackInt8(w, 1, 64, Int8Options{Kernels: ks, Loop: asked}).Loop(); got != want {
					t.Errorf("weights of %d, asking for %v: got %v, want %v", value, asked, got, want)
				}
			}
		}
	})
}

// Small integers keep float32 sums exact, whether or not multiplications are fused.
func TestFloatSums(t *testing.T) {
	eachTier(t, func(t *testing.T, ks *Kernels, rng *rand.Rand) {
		value := gemmtest.Extreme[float32](rng, -30, 30)
		for _, s := range edgeShapes(ks, *ks.family(Float)) {
			t.Run(fmt.Sprint(s), func(t *testing.T) {
				a, b := guardedMatrix(t, s.m, s.k, value), guardedMatrix(t, s.n, s.k, value)
				order, byN, byK := Order(rng.IntN(2) == 0), b.Stride, 1
				if order == KN {
					b = guardedMatrix(t, s.k, s.n, value)
					byN, byK = 1, b.Stride
				}
				l := FloatLayout(s.n, s.k, ks)
				w := PackInto(gemmtest.Guarded(t, l.Bytes(), gemmtest.Always[byte](0xff)), l, b, order)
				out := Output{Float32: guardedMatrix(t, s.m, s.n, value)}
				want := slices.Clone(out.Float32.Data)
				for i := range s.m {
					for j := range s.n {
						var sum float32
						for k := range s.k {
							sum += a.Data[i*a.Stride+k] * b.Data[j*byN+k*byK]
						}
						want[i*out.Float32.Stride+j] = sum
					}
				}
				runPlan(t, &w, a, s.m, 1+rng.IntN(8), &out)
				gemmtest.Equal(t, out.Float32.Data, want)
			})
		}
	})
}

func TestFloatResultsIgnoreTheCut(t *testing.T) {
	eachTier(t, func(t *testing.T, ks *Kernels, rng *rand.Rand) {
		const m, n, k = 61, 150, 700
		a, b := guardedMatrix(t, m, k, rng.Float32), guardedMatrix(t, n, k, rng.Float32)
		l := FloatLayout(n, k, ks)
		w := PackInto(make([]byte, l.Bytes()), l, b, NK)
		whole := Output{Float32: Matrix[float32]{make([]float32, m*n), n}}
		w.Multiply(a, m, &whole, make([]byte, w.ScratchBytes(m)))
		for _, workers := range []int{2, 5, 64} {
			out := Output{Float32: Matrix[float32]{make([]float32, m*n), n}}
			runPlan(t, &w, a, m, workers, &out)
			gemmtest.Equal(t, out.Float32.Data, whole.Float32.Data)
		}
	})
}

func TestProductsDoNotAllocate(t *testing.T) {
	const size = 70
	a, l := Matrix[float32]{make([]float32, size*size), size}, FloatLayout(size, size, nil)
	memory, scratch, plan := make([]byte, l.Bytes()), make([]byte, l.ScratchBytes(size)), l.Plan(size, 1)
	dst := Matrix[float32]{make([]float32, size*size), size}
	if n := testing.AllocsPerRun(5, func() {
		w, out := PackInto(memory, l, a, KN), Output{Float32: dst, Clamp: true, Max: math.MaxFloat32}
		plan.Run(0, a, &w, &out, scratch)
		w.Multiply(a, size, &out, scratch)
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestPlacesAreThoseOfPacking(t *testing.T) {
	for _, k := range Available() {
		for _, size := range [][2]int{{1, 1}, {19, 7}, {70, 1601}} {
			n, depth := size[0], size[1]
			weights := make([]int16, n*depth)
			for i := range weights {
				weights[i] = int16(1 + i%30011)
			}
			l := WordLayout(n, depth, k)
			placed := make([]int16, l.Len())
			for place, at := range l.Places() {
				placed[place] = weights[at.Output*depth+at.Input]
			}
			packed := PackInto(make([]byte, l.Bytes()), l, Matrix[int16]{weights, depth}, NK)
			gemmtest.Equal(t, placed, reinterpret[int16](packed.panels))
		}
	}
}
