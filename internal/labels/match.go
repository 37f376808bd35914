package labels

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

var (
	fileHeadings    = []string{"file", "filename", "file_name", "file name", "path", "image"}
	idHeadings      = []string{"id", "idx", "index", "sample", "sample_id", "image_id", "imageid", "img_id"}
	sampleExtension = regexp.MustCompile(`(?i)\.(np[yz]|jpe?g|jpe|jfif|png|bmp|dib|webp|tiff?|gif)$`)
)

// key reduces a path to what any system and any author would agree on. It always starts with a slash.
func key(name string) string {
	name = sampleExtension.ReplaceAllString(strings.ReplaceAll(name, `\`, "/"), "")
	return path.Clean("/" + norm.NFC.String(strings.ToLower(name)))
}

// fileColumn returns the column that names files, or -1.
func (t *table) fileColumn(files []string) int {
	if column := t.header.column(fileHeadings); column >= 0 {
		return column
	}
	bases := map[string]bool{}
	for _, file := range files {
		bases[path.Base(key(file))] = true
	}
	return slices.IndexFunc(t.rows[0].cells, func(cell string) bool {
		return sampleExtension.MatchString(cell) || !isNumber(cell) && bases[path.Base(key(cell))]
	})
}

// arrange puts the labels of t's rows in the order of files, if t names files.
func (t *table) arrange(labels []int, files []string) ([]int, error) {
	column := t.fileColumn(files)
	if column < 0 {
		return t.arrangeByID(labels, files), nil
	}
	byKey := map[string][]int{}
	for i, r := range t.rows {
		k := key(r.cell(column))
		byKey[k] = append(byKey[k], labels[i])
	}
	var arranged []int
	taken := map[string]string{}
	for _, file := range files {
		k := longestEnding(file, byKey)
		switch {
		case k == "" && len(files) == 1:
			return labels, nil // the table names the files that were stacked into this one
		case k == "":
			return nil, fmt.Errorf("no label for %s: the table names files such as %.80q", file, t.rows[0].cell(column))
		case taken[k] != "":
			return nil, fmt.Errorf("%q could be %s or %s: write more of its path", k[1:], taken[k], file)
		}
		arranged, taken[k] = append(arranged, byKey[k]...), file
	}
	return arranged, nil
}

// arrangeByID orders the labels by a column of numbers, if those are the files' names or else count the rows. Any other
// number says nothing of the samples, and the labels keep their order.
func (t *table) arrangeByID(labels []int, files []string) []int {
	column, byID := t.header.column(idHeadings), map[int]int{}
	if column < 0 {
		return labels
	}
	for i, r := range t.rows {
		if id, err := strconv.Atoi(r.cell(column)); err == nil {
			byID[id] = labels[i]
		}
	}
	if len(byID) != len(labels) {
		return labels
	}
	ids := slices.Sorted(maps.Keys(byID))
	if named := numbersOf(files); len(named) > 1 && len(files) == len(ids) &&
		slices.Equal(slices.Sorted(slices.Values(named)), ids) {
		ids = named
	} else if ids[0] > 1 || ids[len(ids)-1]-ids[0] != len(ids)-1 {
		return labels
	}
	arranged := make([]int, len(ids))
	for i, id := range ids {
		arranged[i] = byID[id]
	}
	return arranged
}

var lastNumber = regexp.MustCompile(`\d+$`)

// numbersOf returns the number that each file's name ends in, or nil if one has none.
func numbersOf(files []string) []int {
	var numbers []int
	for _, file := range files {
		n, err := strconv.Atoi(lastNumber.FindString(key(file)))
		if err != nil {
			return nil
		}
		numbers = append(numbers, n)
	}
	return numbers
}

// longestEnding returns the longest key that file's whole path ends with, or "".
func longestEnding(file string, byKey map[string][]int) string {
	if absolute, err := filepath.Abs(file); err == nil {
		file = absolute
	}
	k := key(file)
	for i := range len(k) {
		if k[i] == '/' && byKey[k[i:]] != nil {
			return k[i:]
		}
	}
	return ""
}
