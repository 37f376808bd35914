package tensor

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/x448/float16"
)

var all = []DType{Bool, Int8, Int16, Int32, Int64, Uint8, Uint16, Uint32, Uint64, Float16, Float32, Float64}

func checkElement[T Element](t *testing.T, name string) {
	t.Helper()
	d := DTypeOf[T]()
	size := int(unsafe.Sizeof(*new(T)))
	if d.String() != name || d.Size() != size || d.IsFloat() != strings.HasPrefix(name, "float") {
		t.Errorf("%T is %v, of %d bytes; want %s", *new(T), d, d.Size(), name)
	}
}

func TestElementTypes(t *testing.T) {
	checkElement[bool](t, "bool")
	checkElement[int8](t, "int8")
	checkElement[int16](t, "int16")
	checkElement[int32](t, "int32")
	checkElement[int64](t, "int64")
	checkElement[uint8](t, "uint8")
	checkElement[uint16](t, "uint16")
	checkElement[uint32](t, "uint32")
	checkElement[uint64](t, "uint64")
	checkElement[float16.Float16](t, "float16")
	checkElement[float32](t, "float32")
	checkElement[float64](t, "float64")
	if DType(0).Valid() || DType(8).Valid() {
		t.Error("a code without a Go type is valid")
	}
}

func TestShapesFromOutsideAreChecked(t *testing.T) {
	for want, shape := range map[string]Shape{
		"negative": {2, -1}, "too large": {0, math.MaxInt / 2, 4}, "needs 3 elements": {3},
	} {
		if _, err := FromBytes(Float32, shape, make([]byte, 8)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", shape, err, want)
		}
	}
	if _, err := FromBytes(0, nil, nil); err == nil {
		t.Error("the zero element type was accepted")
	}
}

func TestMisalignedBytesAreCopied(t *testing.T) {
	raw := Of([]uint32{0x100, 0}).Bytes()
	x, err := FromBytes(Uint32, Shape{1}, raw[1:5])
	if err != nil {
		t.Fatal(err)
	}
	clear(raw)
	if Data[uint32](x)[0] != 1 {
		t.Errorf("got %v, want a copy that holds 1", Data[uint32](x))
	}
}

func TestViewsShareAndClonesDoNot(t *testing.T) {
	data := []int16{1, 2, 3, 4, 5, 6}
	x := Of(data, 2, 3)
	rows, clone := x.Reshape(3, 2).Rows(1, 3), x.Clone()
	data[2] = 9
	if !rows.Equal(Of([]int16{9, 4, 5, 6}, 2, 2)) || clone.Equal(x) || x.Equal(x.Reshape(6)) {
		t.Errorf("view %v holds %v, clone holds %v", rows, rows.Ints(), clone.Ints())
	}
}

func TestScalarsAndEmptyTensors(t *testing.T) {
	scalar, empty := Scalar[int64](7), New(Float32, 2, 0)
	if scalar.String() != "int64[]" || scalar.Len() != 1 || !scalar.Transpose().Equal(scalar) {
		t.Errorf("scalar is %v", scalar)
	}
	if got := empty.Transpose(1, 0).Cast(Bool); got.String() != "bool[0,2]" || len(Data[bool](got)) != 0 {
		t.Errorf("empty tensor became %v", got)
	}
}

func TestMistakesPanic(t *testing.T) {
	x := New(Int8, 4)
	for name, mistake := range map[string]func(){
		"Data":    func() { Data[uint8](x) },
		"Reshape": func() { x.Reshape(5) },
		"Convert": func() { Convert(New(Int8, 3), x) },
		"New":     func() { New(Int8, -1) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if recover() == nil {
					t.Error("no panic")
				}
			}()
			mistake()
		})
	}
}

func TestCastBetweenAllTypes(t *testing.T) {
	bits := make([]uint8, 700) // more than one chunk of float16
	for i := range bits {
		bits[i] = uint8(i % 3 % 2)
	}
	for _, from := range all {
		for _, to := range all {
			if got := Of(bits).Cast(from).Cast(to); got.DType() != to || !slices.Equal(got.Ints(), Of(bits).Ints()) {
				t.Errorf("%v to %v changes zeros and ones", from, to)
			}
		}
	}
}

func TestCastRules(t *testing.T) {
	for _, c := range []struct{ from, want *Tensor }{
		{Of([]float32{-1.9, 1.9}), Of([]int32{-1, 1})},
		{Of([]int32{200, -129}), Of([]int8{-56, 127})},
		{Of([]float64{0.1, math.NaN(), math.Copysign(0, -1)}), Of([]bool{true, true, false})},
		{Of([]float32{2049, 1e6}), Of([]float16.Float16{float16.Fromfloat32(2048), float16.Inf(1)})},
	} {
		if got := c.from.Cast(c.want.DType()); !got.Equal(c.want) {
			t.Errorf("%v to %v: got bytes %v, want %v", c.from, c.want, got.Bytes(), c.want.Bytes())
		}
	}
}

func TestTransposeMovesEveryElement(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		shape := make(Shape, 1+r.IntN(4))
		for axis := range shape {
			shape[axis] = 1 + r.IntN(4)
		}
		shape[r.IntN(len(shape))] = 60 + r.IntN(10) // around the width of a strip
		data := make([]uint8, shape.Len())
		for i := range data {
			data[i] = uint8(r.IntN(128))
		}
		perm := r.Perm(len(shape))
		y := Of(data, shape...).Cast(all[1+r.IntN(len(all)-1)]).Transpose(perm...)
		from, to := shape.Strides(), y.Shape().Strides()
		for i, got := range y.Ints() {
			source := 0
			for axis, p := range perm {
				source += i / to[axis] % shape[p] * from[p]
			}
			if got != int(data[source]) {
				t.Fatalf("%v by %v gives %v, whose element %d is %d, want %d", shape, perm, y, i, got, data[source])
			}
		}
	}
}
