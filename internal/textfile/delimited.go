package textfile

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// separatorLine is how a file tells Excel its separator.
var separatorLine = regexp.MustCompile(`^"?sep=([\t,;|])"?\n`)

// readDelimited reads a table by whichever separator divides all its rows alike, or else by the usual one for its
// extension. Commas come last, since prose and numbers have them too.
func readDelimited(text string, usual rune, wanted []string) (*table, error) {
	if match := separatorLine.FindStringSubmatch(text); match != nil {
		return readSeparated(text[len(match[0])-1:], rune(match[1][0]), wanted)
	}
	for _, separator := range "\t;|," {
		if !strings.ContainsRune(text, separator) {
			continue
		}
		t, err := readSeparated(text, separator, wanted)
		if err == nil && len(t.rows) > 0 && len(t.rows[0].cells) > 1 {
			if separator == usual || t.header != nil || !isPunctuation(text, separator) {
				return t, nil
			}
		}
	}
	t, err := readSeparated(text, usual, wanted)
	if err != nil && !strings.Contains(text, "\t") {
		// Under the header of a single column, commas are text: that is how it is saved where they don't separate.
		if single, _ := readSeparated(text, '\t', wanted); single != nil && single.isNamed(usual) {
			return single, nil
		}
	}
	return t, err
}

// isNamed reports whether a table of one column has a header in which the separator does not occur.
func (t *table) isNamed(separator rune) bool {
	return t.header != nil && !strings.ContainsRune(t.header[0], separator)
}

// isPunctuation reports whether a separator always has a space after it, as in a sentence.
func isPunctuation(text string, separator rune) bool {
	return separator != '\t' && strings.Count(text, string(separator)) == strings.Count(text, string(separator)+" ")
}

func readSeparated(text string, separator rune, wanted []string) (*table, error) {
	rows, err := split(text, separator)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, errNoText
	}
	if rows, err = dropTitles(rows, wanted); err != nil {
		return nil, err
	}
	if err := makeEven(rows); err != nil {
		return nil, fmt.Errorf("%w: put quotes around a text that has a %q", err, separator)
	}
	if !rows[0].hasNames(wanted) && !headsNumbers(rows) {
		return &table{rows: rows}, checkNoHeader(rows, wanted)
	}
	header := rows[0].cells
	repeats := func(r row) bool { return len(header) > 1 && slices.Equal(r.cells, header) } // where files were joined
	return &table{header, slices.DeleteFunc(rows[1:], repeats)}, nil
}

// split returns the rows that are not blank. A spreadsheet quotes cells, but many files treat a quote as any other
// character: most TSV files, and those in which no cell starts with one.
func split(text string, separator rune) ([]row, error) {
	quoted, err := splitQuoted(text, separator)
	plain := splitPlain(text, separator)
	if err == nil {
		swallowed := separator == '\t' && len(quoted) < len(plain) && len(plain[0].cells) > 1 && isEven(plain)
		if swallowed { // a quote that opens one row and one that ends a later one are no pair
			return plain, nil
		}
		return quoted, nil
	}
	startsQuoted := func(r row) bool {
		return slices.ContainsFunc(r.cells, func(cell string) bool { return strings.HasPrefix(cell, `"`) })
	}
	if separator == '\t' || !slices.ContainsFunc(plain, startsQuoted) {
		return plain, nil
	}
	if e, ok := errors.AsType[*csv.ParseError](err); ok {
		err = fmt.Errorf("line %d: %w", e.StartLine, e.Err)
	}
	return nil, err
}

func splitQuoted(text string, separator rune) (rows []row, err error) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	for {
		cells, err := reader.Read()
		if err == io.EOF {
			return rows, nil
		}
		if err != nil {
			return nil, err
		}
		line, _ := reader.FieldPos(0)
		rows = appendRow(rows, line, cells)
	}
}

func splitPlain(text string, separator rune) (rows []row) {
	for i, line := range strings.Split(text, "\n") {
		rows = appendRow(rows, i+1, strings.Split(line, string(separator)))
	}
	return rows
}

func appendRow(rows []row, line int, cells []string) []row {
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cell)
	}
	if r := (row{line, cells}); r.filled() > 0 {
		return append(rows, r)
	}
	return rows
}

// filled returns the number of cells that are not empty.
func (r row) filled() (n int) {
	for _, cell := range r.cells {
		if cell != "" {
			n++
		}
	}
	return n
}

func isEven(rows []row) bool {
	return !slices.ContainsFunc(rows, func(r row) bool { return len(r.cells) != len(rows[0].cells) })
}

// makeEven gives all rows the width of the first, if they differ from it only by empty cells at their ends.
func makeEven(rows []row) error {
	if isEven(rows) {
		return nil
	}
	width := len(rows[0].cells)
	for rows[0].cells[width-1] == "" {
		width--
	}
	for i, r := range rows {
		if len(r.cells) < width || (row{cells: r.cells[width:]}).filled() > 0 {
			return fmt.Errorf("line %d has %d columns, but line %d has %d", r.line, len(r.cells), rows[0].line, width)
		}
		rows[i].cells = r.cells[:width]
	}
	return nil
}
