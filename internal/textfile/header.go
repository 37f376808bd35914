package textfile

import (
	"fmt"
	"slices"
	"strings"
)

// maxTitleRows bounds the rows above a header.
const maxTitleRows = 8

// dropTitles removes the rows of one cell above a header. Above the header of a single column they could be texts.
func dropTitles(rows []row, wanted []string) ([]row, error) {
	top := rows[:min(len(rows), maxTitleRows)]
	if wide := slices.IndexFunc(top, func(r row) bool { return r.filled() > 1 }); wide >= 0 {
		if rows[wide].hasNames(wanted) {
			return rows[wide:], nil
		}
		return rows, nil
	}
	named := slices.IndexFunc(top, func(r row) bool { return r.hasNames(wanted) })
	switch {
	case named > 0 && len(wanted) == 0:
		return nil, mayBeHeader(rows[named])
	case named > 0 && slices.ContainsFunc(wanted, isWords):
		return rows[named:], nil
	}
	return rows, nil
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
			return mayBeHeader(rows[0])
		}
	}
	return nil
}

func mayBeHeader(r row) error {
	return fmt.Errorf("line %d, %.40q, may be a header: %w, by name if it is one and by number if not",
		r.line, r.cells, ErrColumns)
}
