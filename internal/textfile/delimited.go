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

// maxTitleRows bounds the rows above a header.
const maxTitleRows = 8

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
	return readSeparated(text, usual, wanted)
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
	titled := slices.IndexFunc(rows[:min(len(rows), maxTitleRows)], func(r row) bool { return r.filled() > 1 })
	if titled > 0 && rows[titled].hasNames(wanted) {
		rows = rows[titled:]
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

// hasNames reports whether a row has a wanted name, or a usual one and no sentence.
func (r row) hasNames(wanted []string) bool {
	isWanted := func(cell string) bool {
		matches := func(name string) bool { return strings.EqualFold(name, cell) }
		return isWords(cell) && slices.ContainsFunc(wanted, matches)
	}
	isUsual := func(cell string) bool {
		return slices.Contains(textNames, fold(cell)) || slices.Contains(otherNames, fold(cell))
	}
	isSentence := func(cell string) bool { return len(strings.Fields(cell)) > 3 }
	return slices.ContainsFunc(r.cells, isWanted) ||
		slices.ContainsFunc(r.cells, isUsual) && !slices.ContainsFunc(r.cells, isSentence)
}

// headsNumbers reports whether the first row has words above a column of numbers.
func headsNumbers(rows []row) bool {
	for column, cell := range rows[0].cells {
		if isWords(cell) && count(rows[1:], column, isWords) == 0 && count(rows[1:], column, number.MatchString) > 0 {
			return true
		}
	}
	return false
}

// checkNoHeader refuses a first row that may be a header in words that are not known here: it has no number and no
// prose, in a table where most rows have some. Columns that are given by number settle the matter.
func checkNoHeader(rows []row, wanted []string) error {
	first := rows[0].cells
	if len(wanted) > 0 || slices.ContainsFunc(first, isProse) || slices.ContainsFunc(first, number.MatchString) {
		return nil
	}
	for column := range first {
		if 2*count(rows, column, isProse) >= len(rows) {
			return fmt.Errorf("line %d, %.40q, may be a header: %w, by name if it is one and by number if not",
				rows[0].line, first, ErrColumns)
		}
	}
	return nil
}
