package reduce_test

import (
	"testing"

	"github.com/qcompile/qcompile/ops/opstest"
)

var workloads = []opstest.Workload{
	{Name: "MeanLast", Node: "ReduceMean(float32[128,384] {...}, [1])"},
	{Name: "MeanShort", Node: "ReduceMean(float32[12288,4] {...}, [1])"},
	{Name: "MeanLeading", Node: "ReduceMean(float32[128,384] {...}, [0])"},
	{Name: "MeanMiddle", Node: "ReduceMean(float32[16,64,48] {...}, [1])"},
	{Name: "MaxLast", Node: "ReduceMax(float32[128,384] {...}, [1])"},
	{Name: "ArgMax", Node: "ArgMax(float32[128,384] {...}) {axis: 1}"},
	{Name: "SoftmaxLast", Node: "Softmax(float32[128,384] {...})"},
	{Name: "SoftmaxPairs", Node: "Softmax(float32[4420,2] {...})"},
	{Name: "SoftmaxMiddle", Node: "Softmax(float32[16,64,48] {...}) {axis: 1}"},
	{Name: "LayerNorm", Node: "LayerNormalization(float32[128,384] {...}, float32[384] {...}, float32[384] {...})"},
	{Name: "Instance", Node: "InstanceNormalization(float32[1,8,6144] {...}, float32[8] {...}, float32[8] {...})"},
	{Name: "LogSoftmax", Node: "LogSoftmax(float32[128,384] {...})"},
	{Name: "LRN", Node: "LRN(float32[1,16,3072] {...}) {size: 5}"},
	{Name: "TopK", Node: "TopK(float32[8,1000] {...}, [5])"},
}

func TestStepsDoNotAllocate(t *testing.T) { opstest.CheckAllocations(t, workloads) }

func BenchmarkOperators(b *testing.B) { opstest.BenchAll(b, workloads) }
