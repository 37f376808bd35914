package models

import (
	"context"
	"io"
	"maps"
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
	return Set{FolderModel: m}.WriteFolder(ctx, dir, options)
}

// A Set is models that were read from one folder, or made from such, by the names of their files.
type Set map[string]*Model

func (s Set) names() []string { return slices.Sorted(maps.Keys(s)) }

// WriteFolder is like [Model.WriteFolder] for all of the models, or none.
func (s Set) WriteFolder(ctx context.Context, dir string, options WriteOptions) (paths []string, err error) {
	out, err := s.prepareFolder(dir)
	if err != nil {
		return nil, err
	}
	var set files.Set
	defer out.removeEmptyFolders()
	defer set.Discard()
	if err := out.makeFolders(); err != nil {
		return nil, err
	}
	for _, name := range out.models {
		path := filepath.Join(dir, name)
		model, weights, err := s[name].stageWeights(ctx, &set, path, options)
		if err != nil {
			return nil, err
		}
		out.contents[name] = model
		paths = append(append(paths, path), weights...)
	}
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
	return paths, set.Commit(ctx)
}

// CheckFolder returns the error that [Model.WriteFolder] would for what is in dir now, and otherwise the paths that it
// would write, but for external data. Call it before spending time on the model.
func (m *Model) CheckFolder(ctx context.Context, dir string) (paths []string, err error) {
	return Set{FolderModel: m}.CheckFolder(ctx, dir)
}

// CheckFolder is like [Model.CheckFolder] for [Set.WriteFolder].
func (s Set) CheckFolder(ctx context.Context, dir string) (paths []string, err error) {
	out, err := s.prepareFolder(dir)
	if err != nil {
		return nil, err
	}
	var trial files.Set
	defer out.removeEmptyFolders()
	defer trial.Discard()
	if err := out.makeFolders(); err != nil {
		return nil, err
	}
	for _, name := range append(out.names(), manifestName) {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths, trial.Add(ctx, filepath.Join(dir, out.models[0]), files.Pieces(nil))
}
