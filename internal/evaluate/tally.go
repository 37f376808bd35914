// Package evaluate compares a model's outputs with those of its float source. The quantizer's search, Compare and the
// report all get their figures here.
package evaluate

import (
	"fmt"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/internal/tokens"
	"github.com/qcompile/qcompile/tensor"
)

// Tensors are the inputs or the outputs of one run, by name.
type Tensors = map[string]*tensor.Tensor

// A Reference is a sample, and what the float model makes of it.
type Reference struct {
	calib.Sample
	Mask    *tokens.Mask
	Outputs Tensors
}

// A Tally adds up the error in each output over samples.
type Tally struct {
	names  []string
	Errors []measure.Series
}

// NewTally returns an empty tally for the outputs.
func NewTally(outputs []graph.Output) *Tally {
	t := &Tally{Errors: make([]measure.Series, len(outputs))}
	for _, o := range outputs {
		t.names = append(t.names, o.Name)
	}
	return t
}

// Add takes in the outputs for one sample, and returns the squared error that it adds to each.
func (t *Tally) Add(r *Reference, got Tensors) ([]float64, error) {
	added := make([]float64, len(t.names))
	for i, name := range t.names {
		if got[name] == nil {
			return nil, fmt.Errorf("the second model has no output %q", name)
		}
		before := t.Errors[i].Total.Squared()
		// A shape that depends on the data may differ; that counts as no agreement, and is no failure of the run.
		_ = t.Errors[i].Add(r.Mask.Real(r.Outputs[name]), r.Mask.Real(got[name]))
		added[i] = t.Errors[i].Total.Squared() - before
	}
	return added, nil
}

// Noise returns the ratio of error to signal in each output.
func (t *Tally) Noise() []float64 {
	noise := make([]float64, len(t.Errors))
	for i := range noise {
		noise[i] = t.Errors[i].Total.Ratio()
	}
	return noise
}
