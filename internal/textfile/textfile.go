// Package textfile reads texts as people keep them: as lines, or in a column or two of a CSV, TSV or JSON Lines file.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A File is the texts of a file, in order. It has at least one.
type File struct {
	Records []Record
	// Columns names the columns that were read, by header or else by number. It is empty for lines.
	Columns []string
}

// A Record is one text, or a pair.
type Record struct {
	Line  int
	Texts []string
}

// HasPairs reports whether each record is a pair.
func (f *File) HasPairs() bool { return len(f.Columns) == 2 }

// ErrColumns is wrapped by the error for a table whose text is not found without the names or numbers of its columns.
var ErrColumns = errors.New("choose the text's column")

// separators has the extensions of tables, each with its usual separator.
var separators = map[string]rune{".csv": ',', ".tsv": '\t', ".tab": '\t'}

var jsonExtensions = []string{".jsonl", ".ndjson", ".json"}

// IsText reports whether a file's name says that it holds text.
func IsText(name string) bool {
	extension := strings.ToLower(path.Ext(name))
	return extension == ".txt" || separators[extension] != 0 || slices.Contains(jsonExtensions, extension)
}

// Parse reads a file's contents. The name's extension gives the format, which is lines if it is none of the others.
// Blank lines and rows are skipped. Columns are given by name, or by number from 1. Without any, they are found.
func Parse(name string, data []byte, columns []string) (*File, error) {
	text, err := decode(data)
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(text) == "" {
		return nil, errNoText
	}
	var t *table
	switch extension := strings.ToLower(path.Ext(name)); {
	case slices.Contains(jsonExtensions, extension):
		t, err = readJSON(text)
	case separators[extension] != 0:
		t, err = readDelimited(text, separators[extension], columns)
	case len(columns) > 0:
		return nil, errors.New("a file of lines has no columns: if it is a table, name it .csv, .tsv or .jsonl")
	default:
		return readLines(text), nil
	}
	if err != nil {
		return nil, err
	}
	return t.texts(columns)
}

var errNoText = errors.New("the file has no text")

// decode returns UTF-8 with "\n" for each line break.
func decode(data []byte) (string, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", err
	}
	if bytes.HasPrefix(data, []byte("version https://git-lfs")) {
		return "", errors.New("expected text, found a Git LFS pointer: run `git lfs pull`")
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	mostlyZeros := strings.Count(text, "\x00") > len(text)/4 // as in UTF-16 without its mark
	number := 0
	for line := range strings.Lines(text) {
		number++
		if !utf8.ValidString(line) || mostlyZeros {
			return "", fmt.Errorf("line %d is not UTF-8: save the file as UTF-8", number)
		}
	}
	return strings.TrimSuffix(text, "\x1a"), nil // DOS ends a file with Ctrl-Z
}

func readLines(text string) *File {
	f := new(File)
	for i, line := range strings.Split(text, "\n") {
		if strings.TrimSpace(line) != "" {
			f.Records = append(f.Records, Record{i + 1, []string{line}})
		}
	}
	return f
}
