package models

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/qcompile/qcompile/internal/files"
)

// An outputFolder is a folder that is about to be written.
type outputFolder struct {
	dir      string
	models   []string            // the names of the ONNX files
	contents map[string][][]byte // by path in the folder
	earlier  manifest
	made     []string // the folders that were not there
}

// names returns the paths in the folder of the companions, and then of the models.
func (out *outputFolder) names() []string {
	return append(slices.Sorted(maps.Keys(out.contents)), out.models...)
}

func (s Set) prepareFolder(dir string) (*outputFolder, error) {
	if len(s) == 0 {
		return nil, fmt.Errorf("writing %s: there are no models", dir)
	}
	m := s[s.names()[0]]
	out := &outputFolder{dir: dir, models: s.names(), contents: map[string][][]byte{}}
	if target, err := os.Stat(dir); err == nil {
		if !target.IsDir() {
			return nil, fmt.Errorf("%s is a file, and not a folder: %s", dir, folderRemedy)
		}
		source, err := os.Stat(m.Folder())
		isSource := func(name string) bool { return s[name].readFrom(filepath.Join(dir, name)) }
		if err == nil && os.SameFile(source, target) || slices.ContainsFunc(out.models, isSource) {
			return nil, fmt.Errorf("%s is the folder that the model was read from: %s", dir, folderRemedy)
		}
	}
	for _, name := range companionsIn(m.Folder()) {
		data, err := os.ReadFile(filepath.Join(m.Folder(), name))
		if err != nil {
			return nil, err
		}
		out.contents[name] = [][]byte{data}
	}
	return out, out.check()
}

// Companions returns the paths of the files in [Model.Folder] that [Model.WriteFolder] copies.
func (m *Model) Companions() (paths []string) {
	for _, name := range companionsIn(m.Folder()) {
		paths = append(paths, filepath.Join(m.Folder(), name))
	}
	return paths
}

func companionsIn(dir string) (names []string) {
	if dir == "" {
		return nil
	}
	for _, pattern := range companions {
		matches, _ := fs.Glob(os.DirFS(dir), pattern) // fails only for a bad pattern
		for _, name := range matches {
			if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode().IsRegular() {
				names = append(names, name)
			}
		}
	}
	return names
}

func (out *outputFolder) check() error {
	list := filepath.Join(out.dir, manifestName)
	if err := manifestKind.Check(list); err != nil {
		return err
	}
	if file, err := os.Open(list); err == nil {
		err = errors.Join(files.ReadJSON(file, manifestHeader, &out.earlier), file.Close())
		if err != nil {
			return fmt.Errorf("%s: %w", list, err)
		}
	}
	for _, name := range companionsIn(out.dir) {
		if out.contents[name] == nil && holdsSettings(name) {
			return fmt.Errorf("%s is not from this model, and would be read with it: move it away, or %s",
				filepath.Join(out.dir, name), folderRemedy)
		}
	}
	for _, name := range out.names() {
		if err := out.kind(name).Check(filepath.Join(out.dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// holdsSettings reports whether a companion changes what a model does, merely by being in its folder.
func holdsSettings(name string) bool {
	return slices.Contains([]string{".json", ".jinja"}, filepath.Ext(name))
}

// kind recognizes the file of a name if it is as it was written, or as it is about to be.
func (out *outputFolder) kind(name string) files.Kind {
	return files.Kind{
		Name: "as qcompile wrote it", Remedy: folderRemedy,
		Recognize: func(contents *io.SectionReader) bool {
			hash := sha256.New()
			if _, err := io.Copy(hash, contents); err != nil {
				return false
			}
			sum, next := hex.EncodeToString(hash.Sum(nil)), out.contents[name]
			return sum == out.earlier.SHA256[name] || next != nil && sum == lazyHash(next)()
		},
	}
}

func (out *outputFolder) makeFolders() error {
	err := out.makeFolder(out.dir)
	for name := range out.contents {
		if err == nil {
			err = out.makeFolder(filepath.Join(out.dir, filepath.Dir(name)))
		}
	}
	return err
}

func (out *outputFolder) makeFolder(dir string) error {
	err := os.Mkdir(dir, 0o777)
	if err == nil {
		out.made = append(out.made, dir)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// removeEmptyFolders takes back the folders that were made, if nothing came to be written in them.
func (out *outputFolder) removeEmptyFolders() {
	for _, dir := range slices.Backward(out.made) {
		_ = os.Remove(dir)
	}
}
