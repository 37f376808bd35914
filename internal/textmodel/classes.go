package textmodel

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"

	"github.com/qcompile/qcompile/graph"
)

// LogitsOutput returns the output that has a row of scores for each text.
func LogitsOutput(outputs []graph.Output) (Output, error) {
	named := slices.IndexFunc(outputs, func(o graph.Output) bool { return o.Name == "logits" })
	if named >= 0 || len(outputs) == 1 {
		o := outputs[max(named, 0)]
		if len(o.Value.Type().Dims) <= 2 && !slices.Contains(pooledNames, o.Name) {
			return Output{Name: o.Name}, nil
		}
	}
	return Output{}, errors.New("the model has no logits for a text: export it for the task text-classification")
}

// Label returns the name of a class, or its number if it has none.
func (c *Config) Label(class int) string {
	return cmp.Or(c.network.Labels[strconv.Itoa(class)], strconv.Itoa(class))
}

// Scores returns what a classifier's logits stand for, by the problem that it was trained on: probabilities that add
// up to 1, a probability for each label by itself, or the values of a regression.
func (c *Config) Scores(logits []float32) []float32 {
	scores := slices.Clone(logits)
	switch problem := c.network.ProblemType; {
	case problem == "regression":
	case problem == "multi_label_classification" || len(logits) == 1:
		for i, v := range logits {
			scores[i] = float32(1 / (1 + math.Exp(-float64(v))))
		}
	default:
		top, sum := slices.Max(logits), float32(0)
		for i, v := range logits {
			scores[i] = float32(math.Exp(float64(v - top)))
			sum += scores[i]
		}
		scale(scores, 1/sum)
	}
	return scores
}
