package models

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// An UnsupportedError lists the operators, attributes and element types in a model that can't be run.
type UnsupportedError struct {
	// Features maps each, such as `operator "RegexFullMatch"`, to the places that use it, such as `node "a"`.
	Features map[string][]string
}

// Error gives each feature a line, with its first few places.
func (e *UnsupportedError) Error() string {
	const shown = 5
	lines := []string{"the model uses what qcompile does not support:"}
	for _, feature := range slices.Sorted(maps.Keys(e.Features)) {
		places := e.Features[feature]
		line := feature + ": " + strings.Join(places[:min(shown, len(places))], ", ")
		if len(places) > shown {
			line += fmt.Sprintf(" and %d more", len(places)-shown)
		}
		lines = append(lines, line)
	}
	text := strings.Join(lines, "\n  ")
	for feature := range e.Features {
		if strings.HasPrefix(feature, "operator ") {
			return text + "\nTo add an operator, see docs/extending.md in qcompile's repository."
		}
	}
	return text
}

// Unwrap returns [errors.ErrUnsupported].
func (e *UnsupportedError) Unwrap() error { return errors.ErrUnsupported }
