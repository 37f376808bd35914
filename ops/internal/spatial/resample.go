package spatial

import (
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/kernels/vec"
	"github.com/qcompile/qcompile/ops/internal/split"
	"github.com/qcompile/qcompile/ops/internal/strided"
	"github.com/qcompile/qcompile/tensor"
)

// A resizer plans a Resize node from the samplings of its axes.
type resizer func(*graph.Node, *graph.Call, []sampling) graph.Step

// prepareResize hands a kernel the samplings of the axes that change, in the order that costs least: those that
// shrink go first, and the longest runs of memory are moved when there is most to move.
func prepareResize(kernel resizer) func(*graph.Node) (graph.Kernel, error) {
	return func(n *graph.Node) (graph.Kernel, error) {
		return func(c *graph.Call) (graph.Step, error) {
			var target [3]graph.Operand
			for i, t := range c.In[len(c.In)-len(target):] {
				if t != nil {
					target[i] = graph.Operand{Type: graph.TypeOf(t), Data: t}
				}
			}
			all, err := stretchings(n, graph.TypeOf(c.In[0]), target[0], target[1], target[2])
			if err != nil {
				return nil, err
			}
			slices.SortFunc(all, func(a, b stretching) int { return a.axis - b.axis })
			var shrinking, growing []sampling
			for _, s := range all {
				if s.count() < s.in {
					shrinking = append(shrinking, s.sampling(n))
				} else if s.count() > s.in || s.scale != 1 || s.start != 0 || s.end != 1 {
					growing = slices.Insert(growing, 0, s.sampling(n))
				}
			}
			return kernel(n, c, append(shrinking, growing...)), nil
		}, nil
	}
}

// integerRanges lists the integer types that can be interpolated. Results are rounded and saturated.
var integerRanges = map[tensor.DType][2]float64{
	tensor.Uint8: {0, math.MaxUint8}, tensor.Int8: {math.MinInt8, math.MaxInt8},
	tensor.Uint16: {0, math.MaxUint16}, tensor.Int16: {math.MinInt16, math.MaxInt16},
	tensor.Uint32: {0, math.MaxUint32}, tensor.Int32: {math.MinInt32, math.MaxInt32},
}

func resize(n *graph.Node, c *graph.Call, samplings []sampling) graph.Step {
	x, y := c.In[0], c.Out[0]
	var steps []graph.Step
	switch {
	case n.Text("mode") == "nearest":
		pick := func(s sampling, dst, src []byte, outer, inner int) graph.Step {
			return strided.Table{Positions: s.sources, Run: inner, Final: true}.Gather(c, dst, src, outer)
		}
		steps = separably(c, y.Bytes(), x.Bytes(), samplings, pick)
	case x.DType() == tensor.Float32:
		steps = interpolate(c, tensor.Data[float32](y), tensor.Data[float32](x), samplings, blendVector)
	default:
		src, dst, load, store := widened(c)
		steps = append([]graph.Step{load}, interpolate(c, dst, src, samplings, blend[float64])...)
		if bounds, ok := integerRanges[x.DType()]; ok {
			steps = append(steps, split.Range(c, len(dst), 1, func(start, end, _ int) {
				for i := start; i < end; i++ {
					dst[i] = min(max(math.RoundToEven(dst[i]), bounds[0]), bounds[1])
				}
			}))
		}
		steps = append(steps, store)
	}
	extrapolated := strided.As(tensor.Scalar(n.Float("extrapolation_value")).Cast(y.DType()))
	for _, s := range samplings {
		for _, p := range strided.Progressions(s.outside) {
			steps = append(steps, strided.Copy(c, strided.Of(y).Slice(s.axis, p.Start, p.Count, p.Step), extrapolated))
		}
	}
	return split.Sequence(steps...)
}

// resizeCodes interpolates uint8 codes by way of float32, with each product and sum rounded on its own.
func resizeCodes(_ *graph.Node, c *graph.Call, samplings []sampling) graph.Step {
	in, out := encodings(c)
	x, y := c.In[0].Bytes(), c.Out[0].Bytes()
	src, dst := split.Scratch[float32](c, len(x)), split.Scratch[float32](c, len(y))
	load := split.Range(c, len(x), 1, func(start, end, _ int) {
		vec.Dequantize(src[start:end], x[start:end], vec.Scalar(in.scale), in.zeroPoint)
	})
	store := split.Range(c, len(y), 1, func(start, end, _ int) {
		vec.Quantize(y[start:end], dst[start:end], vec.Scalar(out.scale), out.zeroPoint)
	})
	return split.Sequence(load, split.Sequence(interpolate(c, dst, src, samplings, blendVector)...), store)
}

// separably returns the steps that resample input 0's shape one axis at a time. To each pass, its source and its
// destination are outer blocks, and a position along the axis is inner elements of T.
func separably[T tensor.Number](
	c *graph.Call, y, x []T, samplings []sampling, pass func(s sampling, dst, src []T, outer, inner int) graph.Step,
) []graph.Step {
	if len(samplings) == 0 {
		return []graph.Step{split.Range(c, len(y), 1, func(start, end, _ int) { copy(y[start:end], x[start:end]) })}
	}
	steps, shape := make([]graph.Step, len(samplings)), slices.Clone(c.In[0].Shape())
	for i, s := range samplings {
		outer := shape[:s.axis].Len()
		inner, dst := len(x)/outer/shape[s.axis], y
		shape[s.axis] = s.count
		if i < len(samplings)-1 {
			dst = split.Scratch[T](c, outer*s.count*inner)
		}
		steps[i], x = pass(s, dst, x, outer, inner), dst
	}
	return steps
}

// A blender sets each of the runs that make up dst to a weighted sum of runs of src.
type blender[T any] func(dst, src []T, run int, sources []int64, weights []T)

func interpolate[T float32 | float64](c *graph.Call, y, x []T, samplings []sampling, mix blender[T]) []graph.Step {
	return separably(c, y, x, samplings, func(s sampling, dst, src []T, outer, inner int) graph.Step {
		weights, block := tensor.Data[T](tensor.Of(s.weights).Cast(tensor.DTypeOf[T]())), len(src)/outer
		return split.Range(c, outer*s.count, inner*s.taps, func(start, end, _ int) {
			for b, first := start/s.count, start%s.count; start < end; b, first = b+1, 0 {
				count := min(s.count-first, end-start)
				from, to := first*s.taps, (first+count)*s.taps
				mix(dst[start*inner:][:count*inner], src[b*block:], inner, s.sources[from:to], weights[from:to])
				start += count
			}
		})
	})
}

func blend[T float32 | float64](dst, src []T, run int, sources []int64, weights []T) {
	taps := len(sources) / (len(dst) / run)
	if taps == 2 {
		blendPairs(dst, src, run, sources, weights)
		return
	}
	for ; len(dst) > 0; dst, sources, weights = dst[run:], sources[taps:], weights[taps:] {
		for i := range run {
			var sum T
			for k, source := range sources[:taps] {
				sum += T(src[int(source)*run+i] * weights[k])
			}
			dst[i] = sum
		}
	}
}

func blendPairs[T float32 | float64](dst, src []T, run int, sources []int64, weights []T) {
	weights = weights[:len(sources)]
	for k := 1; k < len(sources); k += 2 {
		a, b, wa, wb := int(sources[k-1]), int(sources[k]), weights[k-1], weights[k]
		if run == 1 {
			dst[k/2] = T(src[a]*wa) + T(src[b]*wb)
			continue
		}
		out, first, second := dst[k/2*run:][:run], src[a*run:][:run], src[b*run:][:run]
		for i := range out {
			out[i] = T(first[i]*wa) + T(second[i]*wb)
		}
	}
}

// blendVector gives the same values as blend.
func blendVector(dst, src []float32, run int, sources []int64, weights []float32) {
	const minRun = 96
	if run < minRun {
		blend(dst, src, run, sources, weights)
		return
	}
	taps := len(sources) / (len(dst) / run)
	for ; len(dst) > 0; dst, sources, weights = dst[run:], sources[taps:], weights[taps:] {
		out, sum := dst[:run], vec.Scalar[float32](0)
		for k, source := range sources[:taps] {
			vec.ScaleShift(out, src[int(source)*run:][:run], vec.Scalar(weights[k]), sum)
			sum = vec.Full(out)
		}
	}
}
