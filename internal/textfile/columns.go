package textfile

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A table is rows that are all as wide.
type table struct {
	header []string // nil if there is none
	rows   []row
}

type row struct {
	line  int
	cells []string
}

// textNames are the usual names of columns of text. In a pair, the one that is earlier here comes first.
var textNames = []string{
	"query", "question", "premise", "prompt", "sentence1", "question1", "text1", "sentencea", "texta",
	"text", "texts", "sentence", "sentences", "content", "body", "review", "comment", "message", "tweet", "description",
	"document", "passage", "context", "answer", "hypothesis",
	"sentence2", "question2", "text2", "sentenceb", "textb", "textpair",
}

// otherNames are the usual names of columns that are not text.
var otherNames = []string{"id", "idx", "index", "label", "labels", "class", "category", "score", "target", "sentiment"}

// fold returns a name without its case, spaces and punctuation.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

var number = regexp.MustCompile(`^[-+(\p{Sc}−]*\d[\d\s.,:/'’\p{Zs}eET+-]*[%)\p{Sc}Z]?$|^[-+]?[.,]\d+$`)

// isWords reports whether a cell is neither empty, nor a number or a date.
func isWords(cell string) bool { return cell != "" && !number.MatchString(cell) }

// isProse reports whether a cell has several words, or is in a script that doesn't space them.
func isProse(cell string) bool {
	return isWords(cell) && strings.ContainsFunc(cell, func(r rune) bool {
		return r == ' ' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
	})
}

// count returns the number of rows whose cell in a column passes a test.
func count(rows []row, column int, test func(string) bool) (n int) {
	for _, r := range rows {
		if test(r.cells[column]) {
			n++
		}
	}
	return n
}

// texts returns the wanted columns or, if none is, those that hold text.
func (t *table) texts(wanted []string) (*File, error) {
	if len(t.rows) == 0 {
		return nil, errNoText
	}
	columns, err := t.named(wanted)
	if len(wanted) == 0 {
		columns, err = t.find()
	}
	if err != nil {
		return nil, err
	}
	f := &File{Columns: t.names(columns)}
	for _, r := range t.rows {
		record := Record{Line: r.line}
		for _, column := range columns {
			if r.cells[column] == absent {
				return nil, fmt.Errorf("line %d has no string for %.80q", r.line, t.header[column])
			}
			if r.cells[column] == "" && len(wanted) == 0 { // perhaps a row of units or totals
				return nil, fmt.Errorf("line %d has nothing in column %.80q: remove it or, to keep empty texts, %w",
					r.line, t.names([]int{column})[0], ErrColumns)
			}
			record.Texts = append(record.Texts, r.cells[column])
		}
		f.Records = append(f.Records, record)
	}
	return f, nil
}

func (t *table) named(wanted []string) (columns []int, err error) {
	if len(wanted) > 2 {
		return nil, fmt.Errorf("%d columns are too many: %w", len(wanted), ErrColumns)
	}
	for _, name := range wanted {
		column := slices.Index(t.header, name)
		if column < 0 {
			column = slices.IndexFunc(t.header, func(h string) bool { return strings.EqualFold(h, name) })
		}
		if n, err := strconv.Atoi(name); column < 0 && err == nil {
			column = n - 1
		}
		if column < 0 || column >= len(t.rows[0].cells) {
			return nil, fmt.Errorf("no column is %q, of %.40q: %w", name, t.names(t.where(nil)), ErrColumns)
		}
		columns = append(columns, column)
	}
	return columns, nil
}

// find returns the one or two columns that are text: by their names, or else by being prose, or else by being words.
func (t *table) find() ([]int, error) {
	rank := func(column int) int { return slices.Index(textNames, t.name(column)) }
	mostly := func(test func(string) bool) func(int) bool {
		return func(column int) bool {
			passes := func(cell string) bool { return cell != absent && test(cell) }
			return 2*count(t.rows, column, passes) >= len(t.rows) && !slices.Contains(otherNames, t.name(column))
		}
	}
	columns := t.where(func(column int) bool { return rank(column) >= 0 && count(t.rows, column, isPresent) > 0 })
	slices.SortStableFunc(columns, func(a, b int) int { return rank(a) - rank(b) })
	if len(columns) == 0 {
		columns = t.where(mostly(isProse))
	}
	if len(columns) == 1 || len(columns) == 2 {
		return columns, nil
	}
	if len(columns) == 0 {
		columns = t.where(mostly(isWords))
	}
	if len(columns) == 1 {
		return columns, nil
	}
	return nil, fmt.Errorf("the columns are %.40q: %w", t.names(t.where(nil)), ErrColumns)
}

func isPresent(cell string) bool { return cell != absent && isWords(cell) }

// where returns the columns that pass a test, or all of them if it is nil.
func (t *table) where(test func(column int) bool) (columns []int) {
	for column := range t.rows[0].cells {
		if test == nil || test(column) {
			columns = append(columns, column)
		}
	}
	return columns
}

// name returns a column's folded name, if it has one.
func (t *table) name(column int) string {
	if t.header == nil {
		return ""
	}
	return fold(t.header[column])
}

func (t *table) names(columns []int) (names []string) {
	for _, column := range columns {
		if t.name(column) == "" {
			names = append(names, strconv.Itoa(column+1))
		} else {
			names = append(names, t.header[column])
		}
	}
	return names
}
