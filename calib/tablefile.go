package calib

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/qcompile/qcompile/internal/files"
)

var tableHeader = files.Header{Format: "qcompile table", Version: 1}

type tableJSON[V any] struct {
	files.Header
	Model   string       `json:"model"`
	Samples int          `json:"samples"`
	Values  map[string]V `json:"values"`
}

// Write writes t as JSON. Equal tables give equal bytes.
func (t *Table) Write(w io.Writer) error {
	values := map[string]valueJSON{}
	for name, stats := range t.Values {
		values[name] = encodeStats(stats)
	}
	for name, r := range t.Overrides {
		v := values[name]
		v.Range = encodeRange(r)
		values[name] = v
	}
	var text bytes.Buffer
	if err := files.WriteJSON(&text, tableJSON[valueJSON]{tableHeader, t.Model, t.Samples, values}); err != nil {
		return err
	}
	_, err := w.Write(joinNumbers(text.Bytes()))
	return err
}

// joinNumbers puts each array of numbers in indented JSON on one line.
func joinNumbers(text []byte) (joined []byte) {
	inArray := false
	for line := range bytes.Lines(text) {
		token := bytes.TrimLeft(line, " ")
		isNumber := token[0] == '-' || '0' <= token[0] && token[0] <= '9'
		if isNumber || inArray {
			joined, line = joined[:len(joined)-1], token
		}
		joined, inArray = append(joined, line...), isNumber
	}
	return joined
}

// ReadTable reads what [Table.Write] wrote, as an editor may have saved it since.
func ReadTable(r io.Reader) (*Table, error) {
	var file tableJSON[json.RawMessage]
	if err := files.ReadJSON(r, tableHeader, &file); err != nil {
		return nil, err
	}
	if file.Samples < 0 {
		return nil, fmt.Errorf(`"samples" is %d, which is negative`, file.Samples)
	}
	t := &Table{Model: file.Model, Samples: file.Samples}
	for _, name := range slices.Sorted(maps.Keys(file.Values)) {
		if err := t.decodeValue(name, file.Values[name]); err != nil {
			return nil, fmt.Errorf("value %q: %w", name, err)
		}
	}
	return t, nil
}

func (t *Table) decodeValue(name string, text []byte) error {
	var v valueJSON
	if err := files.DecodeJSON(text, &v); err != nil {
		return err
	}
	if v.Range != nil {
		r, err := decodeRange(v.Range)
		if err != nil {
			return fmt.Errorf(`"range": %w`, err)
		}
		if t.Overrides == nil {
			t.Overrides = map[string]Range{}
		}
		t.Overrides[name] = r
	}
	return v.decode(t.Stats(name))
}
