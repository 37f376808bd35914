package models

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models/internal/onnxpb"
)

// fixedKey is the entry of a file's metadata that lists the fixed inputs of the model that it was made from.
const fixedKey = "qcompile.fixed_inputs"

// readFixedInputs tells m's graph of the inputs that have an initializer in the file, or had one in its source.
func (m *Model) readFixedInputs(file *onnxpb.Graph) error {
	var names []string
	if text, ok := m.Metadata[fixedKey]; ok {
		if err := json.Unmarshal([]byte(text), &names); err != nil {
			return fmt.Errorf("metadata %q: %w", fixedKey, err)
		}
		delete(m.Metadata, fixedKey)
	}
	for _, p := range file.Inputs {
		names = append(names, p.GetName())
	}
	m.Graph.SetFixedInputs(slices.DeleteFunc(names, func(name string) bool {
		return slices.ContainsFunc(m.Graph.Inputs(), func(v *graph.Value) bool { return v.Name() == name })
	}))
	return nil
}

// writtenMetadata returns m's metadata, with its fixed inputs.
func (m *Model) writtenMetadata() map[string]string {
	metadata := map[string]string{}
	maps.Copy(metadata, m.Metadata)
	if names := m.Graph.FixedInputs(); len(names) > 0 {
		text, _ := json.Marshal(names) // strings always encode
		metadata[fixedKey] = string(text)
	}
	return metadata
}
