package cli

import (
	"errors"
	"maps"
	"slices"

	"github.com/qcompile/qcompile/models"
)

// A missingFeature is something that a model uses and qcompile lacks.
type missingFeature struct {
	Feature string   `json:"feature"`
	Places  []string `json:"places"`
}

// describeRefused describes a model that can't be read, for the given reason.
func describeRefused(path string, reason error) (result, error) {
	outline, err := models.ReadOutline(path)
	if err != nil {
		return nil, err
	}
	r := &inspectResult{
		Opset: outline.Opset, Producer: outline.Producer, Operators: outline.Operators,
		ConstantBytes: outline.ConstantBytes, unsupported: reason,
	}
	for _, p := range outline.Inputs {
		r.Inputs = append(r.Inputs, port(p))
	}
	for _, p := range outline.Outputs {
		r.Outputs = append(r.Outputs, port(p))
	}
	listed, ok := errors.AsType[*models.UnsupportedError](reason)
	if !ok {
		r.Missing = []missingFeature{{reason.Error(), []string{}}}
		return r, nil
	}
	for _, feature := range slices.Sorted(maps.Keys(listed.Features)) {
		r.Missing = append(r.Missing, missingFeature{feature, listed.Features[feature]})
	}
	return r, nil
}

// failure makes the command fail for a model that can't run, so that a script can tell.
func (r *inspectResult) failure() error { return r.unsupported }
