// Package sidecar names the file that holds a model's weights.
//
// Two files can't be replaced at once. But new weights get a new name, so the earlier model keeps its own until the one
// rename that replaces it.
package sidecar

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Name returns the name, without a folder, for these weights of the model at path.
func Name(path string, pieces [][]byte) string {
	sum := crc32.NewIEEE()
	for _, piece := range pieces {
		_, _ = sum.Write(piece)
	}
	return fmt.Sprintf("%s.%08x.data", filepath.Base(path), sum.Sum32())
}

var suffix = regexp.MustCompile(`^\.[0-9a-f]{8}\.data$`)

// Of returns the paths of the files that [Name] named for path, and that the model now at path refers to.
func Of(path string) (files []string) {
	entries, _ := os.ReadDir(filepath.Dir(path))
	for _, entry := range entries {
		if rest, ok := strings.CutPrefix(entry.Name(), filepath.Base(path)); ok && suffix.MatchString(rest) {
			files = append(files, path+rest)
		}
	}
	if info, err := os.Stat(path); files == nil || err != nil || !info.Mode().IsRegular() {
		return nil
	}
	model, _ := os.ReadFile(path)
	return slices.DeleteFunc(files, func(file string) bool {
		return !bytes.Contains(model, []byte(filepath.Base(file)))
	})
}
