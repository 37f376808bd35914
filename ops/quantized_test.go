package ops_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/ops/opstest"
	"github.com/qcompile/qcompile/tensor"
)

func ExampleMul() {
	a, _ := ops.Quantize(tensor.Of([]float32{-1, 0.5, 1}), tensor.Int8, ops.Range{Min: -1, Max: 1})
	b, _ := ops.Quantize(tensor.Scalar[float32](2), tensor.Uint8, ops.Range{Min: 0, Max: 2})
	wide, _ := ops.Mul(a, b)
	narrow, _ := ops.Requantize(wide, tensor.Int8, nil)
	y, _ := ops.Dequantize(narrow)
	fmt.Println(wide.Codes.Ints(), narrow.Codes.Ints())
	fmt.Printf("%.2f\n", tensor.Data[float32](y))
	// Output:
	// [-32385 16320 32385] [-127 64 127]
	// [-2.00 1.01 2.00]
}

// sameAsNode checks that a node gives want when all of its inputs are bound at run time, and that so does the
// standard ONNX that it is written as.
func sameAsNode(t *testing.T, node string, want ops.Quantized, inputs ...ops.Quantized) {
	t.Helper()
	var declared, names []string
	var feed []*tensor.Tensor
	for _, q := range inputs {
		for _, x := range []*tensor.Tensor{q.Codes, tensor.Scalar(q.Range.Min), tensor.Scalar(q.Range.Max)} {
			if x != nil {
				names, feed = append(names, fmt.Sprint("x", len(feed))), append(feed, x)
				declared = append(declared, fmt.Sprintf("%s: %v", names[len(names)-1], x))
			}
		}
	}
	results, wanted := "y", []*tensor.Tensor{want.Codes}
	if want.Range != (ops.Range{}) {
		results, wanted = "y, lo, hi", append(wanted, tensor.Scalar(want.Range.Min), tensor.Scalar(want.Range.Max))
	}
	text := fmt.Sprintf("graph(%s) {\n%s = qcompile.%s\nreturn %[2]s\n}",
		strings.Join(declared, ", "), results, fmt.Sprintf(node, strings.Join(names, ", ")))
	file := succeed((&models.Model{Graph: opstest.Parse(t, text)}).Encode(models.WriteOptions{}))
	written := succeed(models.Decode(file, models.ReadOptions{})).Graph
	for _, g := range []*graph.Graph{opstest.Parse(t, text), written} {
		got, err := opstest.Run(g, feed...)
		if err == nil {
			err = opstest.Compare(got, wanted, opstest.Tolerance{})
		}
		if err != nil {
			t.Errorf("%v: %v", g, err)
		}
	}
}

func uniform(r *rand.Rand, d tensor.DType, reach int64, shape ...int) *tensor.Tensor {
	values := make([]int64, tensor.Shape(shape).Len())
	for i := range values {
		values[i] = r.Int64N(2*reach+1) - reach
	}
	return tensor.Of(values, shape...).Cast(d)
}

func succeed[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestMulIsExact(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for _, shape := range [][]int{{4, 6}, {13, 74, 52}, {3, 4, 56, 56}, {32, 56, 64, 11}} {
		for _, other := range [][]int{shape, shape[len(shape)-1:]} {
			a := ops.Quantized{Codes: uniform(r, tensor.Int8, 127, shape...), Range: ops.Range{Min: -127, Max: 127}}
			b := ops.Quantized{Codes: uniform(r, tensor.Int8, 127, other...), Range: ops.Range{Min: -63.5, Max: 2}}
			y := succeed(ops.Mul(a, b))
			left, right := tensor.Data[int8](a.Codes), tensor.Data[int8](b.Codes)
			for i, got := range tensor.Data[int32](y.Codes) {
				if want := int32(left[i]) * int32(right[i%len(right)]); got != want {
					t.Fatalf("%v by %v: element %d is %d, want %d", shape, other, i, got, want)
				}
			}
			if reach := float32(0.5 * math.MaxInt32); y.Range != (ops.Range{Min: -reach, Max: reach}) {
				t.Errorf("the range is %v, want ±%g", y.Range, reach)
			}
			sameAsNode(t, "Mul(%s)", y, a, b)
		}
	}
}

func TestMulWithZeroPoints(t *testing.T) {
	a := ops.Quantized{Codes: tensor.Of([]uint8{0, 55, 255}), Range: ops.Range{Min: -55, Max: 200}}
	b := ops.Quantized{Codes: tensor.Of([]int8{-128, 2}, 2, 1), Range: ops.Range{Min: -127, Max: 127}}
	got, want := succeed(ops.Mul(a, b)).Codes.Ints(), []int{7040, 0, -25600, -110, 0, 400}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestRequantize(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for _, reach := range []int64{1000, math.MaxInt32} {
		for _, calibrated := range []*ops.Range{nil, {Min: -1050, Max: 1040}, {Min: -134.349, Max: 523.43}} {
			q := ops.Quantized{
				Codes: uniform(r, tensor.Int32, reach, 3, 4, 10, 10), Range: ops.Range{Min: -1010, Max: 1020},
			}
			y, wide := succeed(ops.Requantize(q, tensor.Int8, calibrated)), q.Codes.Ints()
			const scale = 1020.0 / math.MaxInt32
			used := ops.Range{Min: float32(slices.Min(wide)) * scale, Max: float32(slices.Max(wide)) * scale}
			inputs := []ops.Quantized{q}
			if calibrated != nil {
				used, inputs = *calibrated, append(inputs, ops.Quantized{Range: *calibrated})
			}
			if y.Range != used {
				t.Errorf("the range is %v, want %v", y.Range, used)
			}
			for i, got := range y.Codes.Ints() {
				want := min(max(float64(wide[i])*scale*127/float64(max(-used.Min, used.Max)), -128), 127)
				if math.Abs(float64(got)-want) > 0.501 {
					t.Fatalf("%d with the range %v gives %d, want %.3f", wide[i], used, got, want)
				}
			}
			sameAsNode(t, "Requantize(%s)", y, inputs...)
		}
	}
}

func TestRequantizeTiesAndSaturation(t *testing.T) {
	codes := tensor.Of([]int32{1 << 22, 3 << 22, 5 << 22, -1 << 22, -3 << 22, math.MaxInt32, math.MinInt32})
	q := ops.Quantized{Codes: codes, Range: ops.Range{Min: -256, Max: 256}} // a step of the result is 2²³ codes
	for to, c := range map[tensor.DType]struct {
		calibrated ops.Range
		want       []int
	}{
		tensor.Int8:  {ops.Range{Min: -127, Max: 127}, []int{0, 2, 2, 0, -2, 127, -128}},
		tensor.Uint8: {ops.Range{Min: -11, Max: 244}, []int{11, 13, 13, 11, 9, 255, 0}},
	} {
		y := succeed(ops.Requantize(q, to, &c.calibrated))
		if !slices.Equal(y.Codes.Ints(), c.want) {
			t.Errorf("to %v: got %v, want %v", to, y.Codes.Ints(), c.want)
		}
		sameAsNode(t, fmt.Sprintf("Requantize(%%s) {to: %d}", to), y, q, ops.Quantized{Range: c.calibrated})
	}
}

func TestQuantizeAndDequantize(t *testing.T) {
	const reach = 402.3347
	r, span := rand.New(rand.NewPCG(3, 3)), ops.Range{Min: -reach, Max: reach}
	for d, most := range map[tensor.DType]int64{tensor.Int8: math.MaxInt8, tensor.Int32: math.MaxInt32} {
		q := ops.Quantized{Codes: uniform(r, d, most, 5, 40), Range: span}
		x := succeed(ops.Dequantize(q))
		for i, code := range q.Codes.Ints() {
			got, want := tensor.Data[float32](x)[i], float64(code)*reach/float64(most)
			if math.Abs(float64(got)-want) > 1e-4 {
				t.Fatalf("%v %d gives %g, want %g", d, code, got, want)
			}
		}
		sameAsNode(t, "Dequantize(%s)", ops.Quantized{Codes: x}, q)
		if d == tensor.Int8 {
			if back := succeed(ops.Quantize(x, d, span)); !back.Codes.Equal(q.Codes) {
				t.Errorf("quantizing gives %v, want %v", back.Codes.Ints(), q.Codes.Ints())
			}
			sameAsNode(t, "Quantize(%s)", ops.Quantized{Codes: q.Codes}, ops.Quantized{Codes: x, Range: span})
		}
	}
}

func TestQuantizedBadInput(t *testing.T) {
	x, unit := tensor.Of([]float32{1}), ops.Range{Min: -1, Max: 1}
	failure := func(_ ops.Quantized, err error) error { return err }
	for want, err := range map[string]error{
		"not finite and ordered": failure(ops.Quantize(x, tensor.Int8, ops.Range{Min: 2, Max: 1})),
		"want uint8 or int8":     failure(ops.Quantize(x, tensor.Int64, unit)),
		"is nil":                 failure(ops.Quantize(nil, tensor.Int8, unit)),
		"the data is float32":    failure(ops.Requantize(ops.Quantized{Codes: x, Range: unit}, tensor.Int8, nil)),
		"do not broadcast": failure(ops.Mul(
			ops.Quantized{Codes: tensor.New(tensor.Int8, 2)}, ops.Quantized{Codes: tensor.New(tensor.Int8, 3)})),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one with %q", err, want)
		}
	}
}
