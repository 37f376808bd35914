package measure

import (
	"fmt"

	"github.com/qcompile/qcompile/tensor"
)

// Classes returns the index of the greatest score in each row of t's last axis.
func Classes(t *tensor.Tensor) []int {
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

// A LabelCountError says that there is not one label for each of an output's predictions.
type LabelCountError struct {
	Output              string
	Labels, Predictions int
}

func (e *LabelCountError) Error() string {
	return fmt.Sprintf("there are %d labels, and output %q has %d predictions", e.Labels, e.Output, e.Predictions)
}
