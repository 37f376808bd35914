package measure

import (
	"fmt"
	"math"
	"slices"

	"github.com/qcompile/qcompile/tensor"
)

// Classes returns the index of the greatest score in each row of t's last axis. Integers are the classes themselves,
// but for those of 8 bits, which a quantized model may give as scores.
func Classes(t *tensor.Tensor) []int {
	if d := t.DType(); !d.IsFloat() && d != tensor.Int8 && d != tensor.Uint8 {
		return t.Cast(tensor.Int64).Ints()
	}
	if t.Rank() == 0 || t.Len() == 0 {
		return nil
	}
	scores, width := tensor.Data[float32](t.Cast(tensor.Float32)), t.Shape()[t.Rank()-1]
	classes := make([]int, len(scores)/width)
	for row := range classes {
		for i, score := range scores[row*width:][:width] {
			if score > scores[row*width+classes[row]] {
				classes[row] = i
			}
		}
	}
	return classes
}

// Agreeing returns the number of places where a and b are equal.
func Agreeing(a, b []int) (count int) {
	for i := range min(len(a), len(b)) {
		if a[i] == b[i] {
			count++
		}
	}
	return count
}

// A LabelError says that labels can't be those of an output's predictions.
type LabelError struct{ Reason string }

func (e *LabelError) Error() string { return e.Reason }

// CheckLabels refuses labels that aren't one for each prediction of the float model, or that it meets no better than
// chance. Those are almost surely in another order or numbering, and any budget would hold against them.
func CheckLabels(output string, predictions, labels []int) error {
	if len(labels) != len(predictions) || len(labels) == 0 {
		const format = "there are %d labels, and output %q has %d predictions"
		return &LabelError{fmt.Sprintf(format, len(labels), output, len(predictions))}
	}
	all, right := float64(len(labels)), float64(Agreeing(predictions, labels))
	for _, shift := range []int{1, -1} {
		shifted := slices.Clone(predictions)
		for i := range shifted {
			shifted[i] += shift
		}
		if better := float64(Agreeing(shifted, labels)); better > right && beatsChance(shifted, labels) {
			const format = "the float model meets %.0f%% of the labels, but %.0f%% if %+d is added to each: " +
				"a label is an index along the last axis of output %q, counted from 0"
			return &LabelError{fmt.Sprintf(format, 100*right/all, 100*better/all, -shift, output)}
		}
	}
	if !beatsChance(predictions, labels) {
		const format = "the float model meets %.0f%% of the labels on output %q, which is no better than chance: " +
			"check their order and numbering, and the samples' preprocessing"
		return &LabelError{fmt.Sprintf(format, 100*right/all, output)}
	}
	return nil
}

// beatsChance reports whether more predictions are right than in a shuffled order: by three standard deviations or,
// since few samples can't show that, by half of the way to all.
func beatsChance(predictions, labels []int) bool {
	counts := map[int]float64{}
	for _, class := range predictions {
		counts[class]++
	}
	all, expected := float64(len(labels)), 0.0
	for _, class := range labels {
		expected += counts[class] / all
	}
	right := float64(Agreeing(predictions, labels))
	deviation := math.Sqrt(expected * max(0, 1-expected/all))
	return right == all || right > expected+3*deviation || right > (expected+all)/2
}
