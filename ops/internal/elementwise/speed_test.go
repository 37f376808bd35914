package elementwise_test

import (
	"testing"

	"github.com/qcompile/qcompile/ops/opstest"
)

var workloads = []opstest.Workload{
	{Name: "Tiny", Node: "Add(float32[1,16,1,33] {...}, float32[1,16,1,33] {...})"},
	{Name: "Same", Node: "Add(float32[1,64,28,28] {...}, float32[1,64,28,28] {...})"},
	{Name: "Scalar", Node: "Mul(float32[1,64,28,28] {...}, 2)"},
	{Name: "ChannelsFirst", Node: "Mul(float32[1,64,28,28] {...}, float32[64,1,1] {...})"},
	{Name: "ChannelsLast", Node: "Mul(float32[1,28,28,64] {...}, float32[64] {...})"},
	{Name: "Outer", Node: "Mul(float32[224,1] {...}, float32[224] {...})"},
	{Name: "Less", Node: "Less(float32[1,64,28,28] {...}, 0)"},
	{Name: "Where", Node: "Where(bool[28,28] {...}, float32[1,64,28,28] {...}, 0)"},
	{Name: "MaxUint8", Node: "Max(uint8[1,64,28,28] {...}, uint8[] {128})"},
	{Name: "Cast", Node: "Cast(uint8[1,64,28,28] {...}) {to: 1}"},
	{Name: "Sigmoid", Node: "Sigmoid(float32[1,64,28,28] {...})"},
	{Name: "Elu", Node: "Elu(float32[1,64,28,28] {...})"},
	{Name: "Softplus", Node: "Softplus(float32[1,64,28,28] {...})"},
	{Name: "Mish", Node: "Mish(float32[1,64,28,28] {...})"},
	{Name: "Softsign", Node: "Softsign(float32[1,64,28,28] {...})"},
	{Name: "LeakyRelu", Node: "LeakyRelu(float32[1,64,28,28] {...})"},
}

func TestStepsDoNotAllocate(t *testing.T) { opstest.CheckAllocations(t, workloads) }

func BenchmarkOperators(b *testing.B) { opstest.BenchAll(b, workloads) }
