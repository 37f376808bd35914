package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// WeightsName returns the name, without a folder, for these weights of the model at path.
//
// Two files can't be replaced at once. But new weights get a new name, so the earlier model keeps its own until the one
// rename that replaces it, and its copies keep them for good. If other bytes have the name, the next one is taken.
func WeightsName(path string, pieces [][]byte) string {
	sum := crc32.NewIEEE()
	for _, piece := range pieces {
		_, _ = sum.Write(piece)
	}
	folders, _ := WeightsFolders(path) // AddWeights reports the error
	for number := sum.Sum32(); ; number++ {
		name := fmt.Sprintf("%s.%08x.data", weightsStem(path), number)
		taken := func(folder string) bool { return exists(folder+name) && !holds(folder+name, pieces) }
		if !slices.ContainsFunc(folders, taken) {
			return name
		}
	}
}

// weightsStem returns the model's name in a form that is the same file's to every reader of ONNX.
func weightsStem(path string) string {
	return strings.Map(func(r rune) rune {
		if r == '\\' || r == unicode.ReplacementChar || !unicode.IsGraphic(r) {
			return '_'
		}
		return r
	}, filepath.Base(path))
}

// WeightsFolders returns the prefixes of the paths of the weights for a model at path. Readers look beside the name that
// they are given, so a link to another folder needs the weights in both.
func WeightsFolders(path string) ([]string, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, writeError(path, errors.New("it is not a regular file, so external data has no place beside it"))
	}
	target, err := Resolve(path)
	if err != nil {
		return nil, writeError(path, err)
	}
	given, _ := filepath.Split(path)
	if resolved, err := realFolder(given); err == nil && resolved == filepath.Dir(target) {
		return []string{given}, nil
	}
	other, _ := filepath.Split(target)
	return []string{given, other}, nil
}

// AddWeights stages weights for the model at path, under the name that [WeightsName] gave, and returns their paths.
// They are as private as the model that is there now. A file that holds them already is left as it is.
func (s *Set) AddWeights(ctx context.Context, path, name string, pieces [][]byte) (paths []string, err error) {
	folders, err := WeightsFolders(path)
	if err != nil {
		return nil, err
	}
	model, _ := os.Stat(path) // nil if it is new
	kind := Kind{
		Name: "these weights", Remedy: "write the model again",
		Recognize: func(contents *io.SectionReader) bool { return equal(contents, pieces) },
	}
	for _, folder := range folders {
		file := folder + name
		paths = append(paths, file)
		if holds(file, pieces) {
			continue
		}
		s.checks = append(s.checks, func() error { return kind.Check(file) })
		if err := s.stage(ctx, file, model, Pieces(pieces)); err != nil {
			return nil, writeError(file, err)
		}
	}
	return paths, nil
}

var weightsSuffix = regexp.MustCompile(`^\.[0-9a-f]{8}\.data$`)

// WeightsBeside returns the paths of the files with names that [WeightsName] gives for path, whatever reads them now.
func WeightsBeside(path string) (paths []string) {
	folders, _ := WeightsFolders(path)
	for _, folder := range folders {
		entries, _ := os.ReadDir(folder + ".")
		for _, entry := range entries {
			if rest, ok := strings.CutPrefix(entry.Name(), weightsStem(path)); ok && weightsSuffix.MatchString(rest) {
				paths = append(paths, folder+entry.Name())
			}
		}
	}
	return paths
}

// Pieces returns the function that writes the pieces in order.
func Pieces(pieces [][]byte) func(io.Writer) error {
	return func(w io.Writer) error {
		for _, piece := range pieces {
			for part := range slices.Chunk(piece, 16<<20) { // the context is checked between writes
				if _, err := w.Write(part); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// holds reports whether path is a regular file, and no link, with just these contents.
func holds(path string, pieces [][]byte) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular() &&
		contentsMatch(path, func(contents *io.SectionReader) bool { return equal(contents, pieces) })
}

func equal(r io.Reader, pieces [][]byte) bool {
	buffer := make([]byte, 1<<16)
	for _, piece := range pieces {
		for want := range slices.Chunk(piece, len(buffer)) {
			got := buffer[:len(want)]
			if _, err := io.ReadFull(r, got); err != nil || !bytes.Equal(got, want) {
				return false
			}
		}
	}
	_, err := io.ReadFull(r, buffer[:1])
	return err == io.EOF
}
