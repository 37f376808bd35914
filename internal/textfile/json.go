package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// absent is the cell for a field that a record lacks, or that is no string. No text has it, since it is not UTF-8.
const absent = "\xff"

// maxFields bounds the names in a file, since each row has a cell for all of them.
const maxFields = 256

// readJSON reads records that follow each other, as in JSON Lines, or that are the objects of one array. A record is an
// object, a string, or an array of strings.
func readJSON(text string) (*table, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	rest, bracketed := strings.CutPrefix(strings.TrimSpace(text), "[")
	if bracketed && strings.HasPrefix(strings.TrimSpace(rest), "{") {
		_, _ = decoder.Token() // the bracket
	}
	t := new(table)
	line, counted := 1, 0
	for {
		start := len(text) - len(strings.TrimLeft(text[decoder.InputOffset():], ", \t\n"))
		line += strings.Count(text[counted:start], "\n")
		counted = start
		if !decoder.More() {
			break
		}
		if err := t.readRecord(decoder, line); err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
	}
	if err := checkEnd(decoder); err != nil {
		return nil, fmt.Errorf("line %d: %w", line, err)
	}
	for i := range t.rows {
		t.rows[i].widen(len(t.header))
	}
	return t, nil
}

// checkEnd checks that nothing follows the last record, but for the end of their array.
func checkEnd(decoder *json.Decoder) error {
	token, err := decoder.Token()
	if token == json.Delim(']') {
		_, err = decoder.Token()
	}
	if err != io.EOF {
		return errors.New("expected the end of the file, or one record on each line")
	}
	return nil
}

func (t *table) readRecord(decoder *json.Decoder, line int) error {
	var record json.RawMessage
	if err := decoder.Decode(&record); err != nil {
		return fmt.Errorf("not valid JSON: %w", err)
	}
	if record[0] != '{' && record[0] != '[' {
		record = slices.Concat([]byte("["), record, []byte("]"))
	}
	fields := json.NewDecoder(bytes.NewReader(record)) // which is valid, and so gives no more errors
	fields.UseNumber()
	_, _ = fields.Token()
	r := row{line: line}
	for position := 1; fields.More(); position++ {
		name := strconv.Itoa(position)
		if record[0] == '{' {
			key, _ := fields.Token()
			name, _ = key.(string)
		}
		if !slices.Contains(t.header, name) {
			t.header = append(t.header, name)
		}
		if len(t.header) > maxFields {
			return fmt.Errorf("the records have over %d fields: put one text, or one pair, on each line", maxFields)
		}
		r.widen(len(t.header))
		var value any
		_ = fields.Decode(&value)
		if text, ok := value.(string); ok {
			r.cells[slices.Index(t.header, name)] = text
		}
	}
	t.rows = append(t.rows, r)
	return nil
}

func (r *row) widen(width int) {
	for len(r.cells) < width {
		r.cells = append(r.cells, absent)
	}
}
