// Package labels reads the true classes of samples.
package labels

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/qcompile/qcompile/internal/npy"
	"github.com/qcompile/qcompile/tensor"
)

// Read returns the class indices in the named file, in the order of the samples that come from files.
//
// The file is a .npy vector, or text with one number a line, or a CSV or TSV table. If a table has a column of file
// names, each of files gets the labels of its rows. If it has ids that number the samples, they give the order.
// Otherwise the labels keep theirs. A file may hold many rows, so the caller checks that each prediction has a label.
func Read(name string, files []string) ([]int, error) {
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	labels, err := parse(data, files)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return labels, nil
}

func parse(data []byte, files []string) ([]int, error) {
	if bytes.HasPrefix(data, []byte(npy.Magic)) {
		return parseArray(data)
	}
	t, err := parseTable(data)
	if err != nil {
		return nil, err
	}
	labels, err := t.labels()
	if err != nil {
		return nil, err
	}
	return t.arrange(labels, files)
}

func parseArray(data []byte) ([]int, error) {
	r, err := npy.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	n := r.Shape.Len()
	if n == 0 || len(r.Shape) > 0 && slices.Max(r.Shape) != n {
		return nil, fmt.Errorf("expected a vector of class indices, found %v%v", r.DType, r.Shape)
	}
	t, err := r.Elements(0, n)
	if err != nil {
		return nil, err
	}
	labels := make([]int, n)
	for i, v := range tensor.Data[float64](t.Cast(tensor.Float64)) {
		if !isClass(v) {
			return nil, fmt.Errorf("element %d: expected a class index, found %v", i, v)
		}
		labels[i] = int(v)
	}
	return labels, nil
}

func isClass(v float64) bool { return v >= 0 && v <= math.MaxInt32 && v == math.Floor(v) }

// ErrNoFolders is the error of [FromFolders] for files that aren't in several folders, side by side.
var ErrNoFolders = errors.New("there is no folder for each class")

// FromFolders returns each file's class from the name of its folder: the name itself if all are numbers, or else its
// place among the sorted names, as in torchvision's ImageFolder.
func FromFolders(files []string) ([]int, error) {
	var folders []string
	for _, file := range files {
		folders = append(folders, path.Dir(file))
	}
	classes, numbered := slices.Compact(slices.Sorted(slices.Values(folders))), true
	for _, class := range classes {
		if class == "." || path.Dir(class) != path.Dir(classes[0]) {
			return nil, ErrNoFolders
		}
		_, err := strconv.ParseUint(path.Base(class), 10, 31)
		numbered = numbered && err == nil
	}
	if len(classes) < 2 {
		return nil, ErrNoFolders
	}
	labels := make([]int, len(files))
	for i, folder := range folders {
		if numbered {
			labels[i], _ = strconv.Atoi(path.Base(folder))
		} else {
			labels[i], _ = slices.BinarySearch(classes, folder)
		}
	}
	if numbered {
		return labels, nil
	}
	return labels, checkNoneSkipped(classes)
}

// checkNoneSkipped refuses a folder without samples that sorts before one of the classes, whose number it would change.
func checkNoneSkipped(classes []string) error {
	parent := path.Dir(classes[0])
	entries, _ := os.ReadDir(parent) // the samples were found by reading it
	for _, entry := range entries {
		folder := path.Join(parent, entry.Name())
		at, found := slices.BinarySearch(classes, folder)
		hidden := strings.HasPrefix(entry.Name(), ".") || entry.Name() == "__MACOSX"
		if info, err := os.Stat(folder); err == nil && info.IsDir() && !hidden && !found && at < len(classes) {
			return fmt.Errorf("%s has no samples, so the labels of the folders after it are in doubt: "+
				"fill it, or remove it if it is no class", folder)
		}
	}
	return nil
}
