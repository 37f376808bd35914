package diagnose

import (
	"slices"
	"testing"

	"github.com/qcompile/qcompile/tensor"
)

func TestExcerptIsBoundedAndSkipsNoChannel(t *testing.T) {
	const channels = 48
	for _, rows := range []int{0, 1, 1000, 1 << 14} {
		x := tensor.New(tensor.Float32, rows, channels)
		for i := range tensor.Data[float32](x) {
			tensor.Data[float32](x)[i] = float32(i % channels)
		}
		elements := excerptOf(x).elements
		count, seen := len(elements), len(slices.Compact(slices.Sorted(slices.Values(elements))))
		if count > maxExcerpt || count < min(x.Len(), maxExcerpt/8) || seen != min(x.Len(), channels) {
			t.Errorf("of %d rows it has %d elements, in %d channels", rows, count, seen)
		}
	}
}
