// Package conv convolves channels-last images of one, two or three dimensions, in int8 or in float32.
//
// A [Filter] is packed once and shared. A [Plan] fixes the sizes, and cuts the work into independent tasks that
// allocate nothing. The input is dense, [batch][position...][channel]. The result is a matrix with a row for each
// position of each image and a column for each output channel, and goes through a [gemm.Output]. Results depend
// neither on the cut nor on the algorithm.
//
// Callers check sizes that come from a model: inconsistent ones are a bug, and panic before any assembly sees them.
package conv

//go:generate go run -C ../gen ./conv

import (
	"cmp"
	"slices"
	"sync"

	"github.com/qcompile/qcompile/kernels/gemm"
)

// Element is a type of activation. Weights for uint8 are int8.
type Element interface{ uint8 | float32 }

// A Shape describes weights that are stored as in ONNX: [Outputs][Inputs/Groups][Kernel...].
type Shape struct {
	Outputs, Inputs int   // channels, over all groups
	Groups          int   // divides both; 0 stands for 1
	Kernel          []int // one to three positive sizes
}

// A Geometry places a filter on an input. Its slices have an entry for each dimension of the kernel.
type Geometry struct {
	Batch         int
	Input, Output []int // sizes; the output's imply the padding at the end
	Strides       []int // nil for ones
	Dilations     []int // nil for ones
	Pads          []int // the padding at the start; nil for none. Padding reads as the zero point.
}

// An Algorithm is a way to convolve.
type Algorithm uint8

// The algorithms.
const (
	Auto      Algorithm = iota // the one expected to be fastest
	Patches                    // a matrix product with blocks of patches, gathered in cache; always applies
	Depthwise                  // for groups of one input channel, in one or two dimensions
	Winograd                   // exact integer F(4×4, 3×3), for int8 at stride 1 with no weight zero points
)

func (a Algorithm) String() string { return [...]string{"auto", "patches", "depthwise", "winograd"}[a] }

// Options are the choices at packing time. Of the int8 options, a float32 filter heeds only Kernels.
type Options struct {
	gemm.Int8Options
	Algorithm Algorithm // used wherever it applies
	// Image, if not nil, is the geometry of every plan, but for its batch. A filter may then need only one form.
	Image *Geometry
}

// A Filter is the packed weights of a convolution. It is safe for concurrent use.
//
// Which algorithm is best depends on the geometry. A filter that suits more than one packs each form when a plan
// first needs it, so the weights and options that it was made from must not change.
type Filter[T Element] struct {
	shape     Shape
	kernels   *gemm.Kernels
	routines  *routines
	zeroPoint T
	wanted    Algorithm

	groups    func() []*gemm.Weights[T]
	depthwise depthwisePacker                    // nil if the shape rules it out
	winograd  func(s space, workers int) Plan[T] // likewise; returns nil if the weights do
}

// PackInt8 packs int8 weights. The sums are those of [gemm.Int8Options], and safe groups are those of [gemm.GroupOf].
func PackInt8(w []int8, s Shape, o Options) *Filter[uint8] {
	f := newFilter(s, o, o.ZeroPoint)
	s, o.Kernels = f.shape, f.kernels
	f.groups = sync.OnceValue(func() []*gemm.Weights[uint8] {
		return packGroups(w, s, func(rows []int8, first, n, k int) *gemm.Weights[uint8] {
			o := o.Int8Options
			o.Bias, o.WeightZeroPoints = part(o.Bias, first, n), part(o.WeightZeroPoints, first, n)
			return gemm.PackInt8(rows, n, k, o)
		})
	})
	switch {
	case f.suitsDepthwise():
		f.depthwise = packDepthwiseInt8(f.routines, w, s, o.Int8Options)
	case s.Groups == 1 && slices.Equal(s.Kernel, []int{3, 3}) && len(w) > 0:
		weights := sync.OnceValue(func() *winogradWeights { return packWinograd(f, w, o.Int8Options) })
		f.winograd = func(s space, workers int) Plan[uint8] {
			if weights() == nil {
				return nil
			}
			return newWinogradPlan(f, weights(), s, workers)
		}
		if o.Image != nil {
			f.settle(*o.Image)
		}
	default:
		f.groups()
	}
	return f
}

// settle packs the form that suits g, if small and large batches agree on one. It then drops the other, and with that
// its hold on the source weights.
func (f *Filter[T]) settle(g Geometry) {
	const largeBatch = 64
	g.Batch = largeBatch
	many := newSpace(f.shape, g)
	g.Batch = 1
	switch one := newSpace(f.shape, g); {
	case f.prefersWinograd(one) != f.prefersWinograd(many):
	case f.prefersWinograd(one) && f.winograd(one, 1) != nil:
		f.wanted, f.groups = Winograd, nil
	default:
		f.groups()
		f.winograd = nil
	}
}

func (f *Filter[T]) prefersWinograd(s space) bool {
	return f.winograd != nil && f.wanted != Patches && s.positions() > 0 && s.y.dense() && s.x.dense() &&
		(f.wanted == Winograd || winogradWins(s, f.shape, f.kernels, f.routines.lanes))
}

// PackFloat packs float32 weights. Their bias belongs to the [gemm.Output].
func PackFloat(w []float32, s Shape, o Options) *Filter[float32] {
	f := newFilter[float32](s, o, 0)
	f.groups = sync.OnceValue(func() []*gemm.Weights[float32] {
		return packGroups(w, f.shape, func(rows []float32, _, n, k int) *gemm.Weights[float32] {
			l := gemm.FloatLayout(n, k, f.kernels)
			packed := gemm.PackInto(make([]byte, l.Bytes()), l, gemm.Matrix[float32]{Data: rows, Stride: k}, gemm.NK)
			return &packed
		})
	})
	if !f.suitsDepthwise() {
		f.groups()
		return f
	}
	f.depthwise = packDepthwiseFloat(f.routines, w, f.shape)
	return f
}

func newFilter[T Element](s Shape, o Options, zeroPoint T) *Filter[T] {
	s.Groups, s.Kernel = max(s.Groups, 1), slices.Clone(s.Kernel)
	f := &Filter[T]{shape: s, kernels: cmp.Or(o.Kernels, gemm.Best()), zeroPoint: zeroPoint, wanted: o.Algorithm}
	f.routines = cmp.Or(assemblyRoutines[f.kernels.Tier()], &goRoutines)
	return f
}

// suitsDepthwise reports whether each group has one input, and too few outputs to fill the tiles of a product.
func (f *Filter[T]) suitsDepthwise() bool {
	s := f.shape
	few := s.Outputs/s.Groups < f.routines.lanes/2 || f.wanted == Depthwise
	return s.Inputs == s.Groups && len(s.Kernel) <= 2 && s.Outputs > 0 && few
}

// part returns n values from the first, or nil if there are none.
func part[T any](values []T, first, n int) []T {
	if len(values) == 0 {
		return nil
	}
	return values[first : first+n]
}

// startingSum returns an output's bias, with the zero point folded in by way of the total of its weights.
func startingSum(o gemm.Int8Options, output int, total int32) int32 {
	if len(o.Bias) == 0 {
		return -int32(o.ZeroPoint) * total
	}
	return o.Bias[output] - int32(o.ZeroPoint)*total
}

// A Plan is a convolution of fixed sizes, cut into independent tasks. It never changes.
type Plan[T Element] interface {
	// Tasks returns the number of tasks.
	Tasks() int
	// ScratchBytes returns the scratch that one worker needs.
	ScratchBytes() int
	// Run computes one task. The output has at most one of [gemm.Output.ZeroPoints], which padding follows.
	Run(task int, x []T, out *gemm.Output, scratch []byte)
	// Name describes the algorithm and kernel for a profile.
	Name() string
}

// Plan returns a plan for a geometry. The number of workers is only a hint.
func (f *Filter[T]) Plan(g Geometry, workers int) Plan[T] {
	s := newSpace(f.shape, g)
	switch {
	case f.wanted == Patches || s.positions() == 0:
	case f.depthwise != nil:
		if p := newDepthwisePlan(f, s, workers); p != nil {
			return p
		}
	case f.prefersWinograd(s):
		if p := f.winograd(s, workers); p != nil {
			return p
		}
	}
	return newPatchPlan(f, s, workers)
}

// padding returns the value that stands outside the image.
func (f *Filter[T]) padding(out *gemm.Output) T {
	if len(out.ZeroPoints) > 0 {
		return f.zeroPoint + T(out.ZeroPoints[0])
	}
	return f.zeroPoint
}
