package ml_test

import (
	"testing"

	"github.com/qcompile/qcompile/ops/opstest"
)

func TestOperators(t *testing.T) {
	const (
		rows   = `(float32[2,2] {3, -4, 0, 0})`
		linear = `coefficients: [1.0, 0.0, 0.0, 1.0], intercepts: [0.0, 1.0986123]`
	)
	cases := []opstest.Case{
		{Node: `Scaler(int64[2,2] {1, 2, 3, 4}) {offset: [1.0, 2.0], scale: [0.5]}`, Want: `float32[2,2] {0, 0, 1, 1}`},
		{Node: `Scaler(float64[1] {1000000.001}) {offset: [1e6], scale: [1e3]}`, Want: `float32[1] {1}`},
		{Node: `Scaler(float32[2,1] {...}) {offset: [1.0, 2.0], scale: [1.0]}`, Err: "offset has 2 values"},
		{Node: `Normalizer` + rows + ` {norm: "L2"}`, Want: `float32[2,2] {0.6, -0.8, 0, 0}`},
		{Node: `Normalizer` + rows + ` {norm: "L1"}`, Want: `float32[2,2] {0.42857143, -0.5714286, 0, 0}`},
		{Node: `Normalizer` + rows, Want: `float32[2,2] {1, -1.3333334, 0, 0}`},
		{Node: `Binarizer([-1, 0, 1]) {threshold: -0.5}`, Want: `[0, 1, 1]`},
		{Node: `Imputer` + rows + ` {imputed_value_floats: [7.0, 8.0]}`, Want: `float32[2,2] {3, -4, 7, 8}`},
		{
			Node: `Imputer(float32[2] {NaN, 0}) {imputed_value_floats: [7.0], replaced_value_float: NaN}`,
			Want: `float32[2] {7, 0}`,
		},
		{Node: `Imputer([5, 6]) {imputed_value_int64s: [1], replaced_value_int64: 6}`, Want: `[5, 1]`},
		{Node: `ArrayFeatureExtractor([7, 8, 9], int64[2,1] {2, 0})`, Want: `int64[1,2] {9, 7}`},
		{Node: `ArrayFeatureExtractor(float32[2,2] {1, 2, 3, 4}, [1])`, Want: `float32[2,1] {2, 4}`},
		{Node: `LinearRegressor(float32[2] {3, 4}) {coefficients: [1.0, 10.0]}`, Want: `float32[1,1] {43}`},
		{Node: `LinearRegressor` + rows + ` {coefficients: [1.0]}`, Err: "rows of 1 features"},
		{
			Node: `LinearClassifier` + rows + ` {classlabels_ints: [5, 9], post_transform: "SOFTMAX", ` + linear + `}`,
			Want: `[5, 9], float32[2,2] {0.9972718, 0.0027281825, 0.25, 0.75}`,
		},
		{
			Node: `LinearClassifier([0, 0]) {classlabels_ints: [5, 9], post_transform: "LOGISTIC", ` + linear + `}`,
			Want: `[9], float32[1,2] {0.5, 0.75}`,
		},
		{
			Node: `LinearClassifier` + rows + ` {classlabels_ints: [5, 9], post_transform: "PROBIT", ` + linear + `}`,
			Err:  "PROBIT",
		},
		{
			Node: `LinearClassifier` + rows + ` {classlabels_ints: [1, 2, 3], ` + linear + `}`,
			Err:  "don't make 3 scores",
		},
	}
	for i := range cases {
		cases[i].Node = "ai.onnx.ml." + cases[i].Node
	}
	opstest.Check(t, cases)
}
