package attention_test

import (
	"fmt"
	"testing"

	"github.com/qcompile/qcompile/ops/opstest"
)

func attend(shape string) opstest.Workload {
	return opstest.Workload{
		Name: shape,
		Node: fmt.Sprintf("qcompile.Attention(%[1]s, %[1]s, %[1]s) {heads: 12}", "float32["+shape+"] {...}"),
	}
}

func BenchmarkAttention(b *testing.B) {
	opstest.BenchAll(b, []opstest.Workload{
		attend("1,128,384"), attend("1,128,768"), attend("8,50,384"), attend("1,197,768"), attend("1,1024,768"),
	})
}

func TestStepsAllocateNothing(t *testing.T) {
	opstest.CheckAllocations(t, []opstest.Workload{attend("2,20,48")})
}
