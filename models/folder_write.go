package models

import (
	"context"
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

// companions matches the files that say how a folder's model is used, and on what terms. Other files are not copied:
// they may be weights, or the user's own.
var companions = []string{
	"config.json", "generation_config.json", "genai_config.json", "preprocessor_config.json", "processor_config.json",
	"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "normalizer.json",
	"vocab.txt", "vocab.json", "merges.txt", "*.model", "chat_template.jinja", "chat_template.json",
	"modules.json", "sentence_bert_config.json", "config_sentence_transformers.json", "[0-9]*_*/config.json",
	"LICENSE*", "NOTICE*",
}

// A manifest lists the files that were written into a folder, so that they can be told from the user's own later.
type manifest struct {
	files.Header
	SHA256 map[string]string `json:"sha256"` // by path in the folder
}

const manifestName = "qcompile.json"

var manifestHeader = files.Header{Format: "qcompile folder", Version: 1}

const folderRemedy = "choose another folder"

var manifestKind = files.Kind{
	Name: "a list of files that qcompile wrote", Remedy: folderRemedy,
	Recognize: func(contents *io.SectionReader) bool {
		return files.ReadJSON(contents, manifestHeader, new(manifest)) == nil
	},
}

// WriteFolder writes m as the model.onnx of a folder, which it makes if need be, beside copies of the tokenizer and
// configuration in [Model.Folder]. It returns the path of the model, and then those of its external data.
//
// It replaces only files that it wrote and that have not changed since, and deletes none. If another is in the way, it
// changes nothing.
func (m *Model) WriteFolder(ctx context.Context, dir string, options WriteOptions) ([]string, error) {
	out, err := m.prepareFolder(dir)
	if err != nil {
		return nil, err
	}
	var set files.Set
	defer out.removeEmptyFolders()
	defer set.Discard()
	if err := out.makeFolders(); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, FolderModel)
	model, weights, err := m.stageWeights(ctx, &set, path, options)
	if err != nil {
		return nil, err
	}
	out.contents[FolderModel] = model
	written := manifest{manifestHeader, map[string]string{}}
	for _, name := range slices.Sorted(maps.Keys(out.contents)) {
		pieces := out.contents[name]
		written.SHA256[name] = lazyHash(pieces)()
		if err := set.AddOwn(ctx, out.kind(name), filepath.Join(dir, name), files.Pieces(pieces)); err != nil {
			return nil, err
		}
	}
	write := func(w io.Writer) error { return files.WriteJSON(w, written) }
	if err := set.AddOwn(ctx, manifestKind, filepath.Join(dir, manifestName), write); err != nil {
		return nil, err
	}
	return append([]string{path}, weights...), set.Commit(ctx)
}

// CheckFolder returns the error that [Model.WriteFolder] would for what is in dir now, and otherwise the paths that it
// would write, but for external data. Call it before spending time on the model.
func (m *Model) CheckFolder(ctx context.Context, dir string) (paths []string, err error) {
	out, err := m.prepareFolder(dir)
	if err != nil {
		return nil, err
	}
	var trial files.Set
	defer out.removeEmptyFolders()
	defer trial.Discard()
	if err := out.makeFolders(); err != nil {
		return nil, err
	}
	for _, name := range append(slices.Sorted(maps.Keys(out.contents)), FolderModel, manifestName) {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths, trial.Add(ctx, filepath.Join(dir, FolderModel), files.Pieces(nil))
}

// An outputFolder is a folder that is about to be written.
type outputFolder struct {
	dir      string
	contents map[string][][]byte // by path in the folder
	earlier  manifest
	made     []string // the folders that were not there
}

func (m *Model) prepareFolder(dir string) (*outputFolder, error) {
	out := &outputFolder{dir: dir, contents: map[string][][]byte{}}
	if target, err := os.Stat(dir); err == nil {
		if !target.IsDir() {
			return nil, fmt.Errorf("%s is a file, and not a folder: %s", dir, folderRemedy)
		}
		source, err := os.Stat(m.Folder())
		if err == nil && os.SameFile(source, target) || m.readFrom(filepath.Join(dir, FolderModel)) {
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
	for _, name := range append(slices.Sorted(maps.Keys(out.contents)), FolderModel) {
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
