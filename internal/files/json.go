package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/qcompile/qcompile/internal/printable"
)

// A Header opens a versioned JSON file that users keep, and may edit. The type of a file embeds it.
type Header struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
}

// WriteJSON writes a value, laid out for the eye and safe to show on a terminal.
func WriteJSON(w io.Writer, value any) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := io.WriteString(w, printable.JSON(text.String()))
	return err
}

// ReadJSON fills a file, which must have the wanted format, that version or an earlier one, and no unknown field.
func ReadJSON(r io.Reader, want Header, file any) error {
	text, err := io.ReadAll(transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	if err != nil {
		return err
	}
	var got Header // read first, since another format or version has fields that this one doesn't know
	switch err = explain(json.Unmarshal(text, &got), text); {
	case err != nil:
	case got.Format != want.Format:
		return fmt.Errorf(`not a %s: its "format" is %q`, want.Format, got.Format)
	case got.Version < 1 || got.Version > want.Version:
		return fmt.Errorf("the %s has version %d, and this release reads up to version %d",
			got.Format, got.Version, want.Version)
	default:
		err = DecodeJSON(text, file)
	}
	if err != nil {
		return fmt.Errorf("not a valid %s: %w", want.Format, err)
	}
	return nil
}

// DecodeJSON fills a part of a file, which must have no unknown field.
func DecodeJSON(text json.RawMessage, part any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return explain(decoder.Decode(part), text)
}

// explain restates a decoding error, if there is one, in terms of the file.
func explain(err error, text []byte) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: %w", 1+bytes.Count(text[:max(e.Offset-1, 0)], []byte{'\n'}), err)
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if e.Field == "" {
			return fmt.Errorf("expected a JSON object, found %s", e.Value)
		}
		return fmt.Errorf("%q can't hold this %s", e.Field[strings.LastIndex(e.Field, ".")+1:], e.Value)
	}
	return errors.New(strings.TrimPrefix(err.Error(), "json: "))
}
