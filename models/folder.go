package models

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// FolderModel is the name of the ONNX file in a model's folder.
const FolderModel = "model.onnx"

// onnxFolder is where a Hugging Face repository keeps its ONNX files, below its tokenizer and configuration.
const onnxFolder = "onnx"

// Folder returns the folder on disk that has the tokenizer and configuration of the file that m was read from, or "" if
// it was not read from disk. That is the file's own folder, or the repository above an "onnx" folder.
func (m *Model) Folder() string { return m.source.folder }

// FolderOf returns [Model.Folder] for the ONNX file at a path, without reading it.
func FolderOf(file string) string {
	own := filepath.Dir(file)
	if absolute, err := filepath.Abs(own); err != nil || filepath.Base(absolute) != onnxFolder {
		return own
	}
	above := filepath.Join(own, "..")
	has := func(folder, name string) bool {
		_, err := os.Stat(filepath.Join(folder, name))
		return err == nil
	}
	if has(above, "modules.json") && has(above, "tokenizer.json") { // a copy below would lack the pooling
		return above
	}
	for _, name := range []string{"tokenizer.json", "config.json"} {
		if has(own, name) {
			return own
		}
		if has(above, name) {
			return above
		}
	}
	return own
}

// locate returns the path of the ONNX file in a folder: model.onnx, or the only one, at the top or else under "onnx".
// It returns any other path as it is.
func locate(fsys fs.FS, name string) (string, error) {
	if info, err := fs.Stat(fsys, name); err != nil || !info.IsDir() {
		return name, nil
	}
	for _, folder := range []string{name, within(name, onnxFolder)} {
		var found []string
		entries, _ := fs.ReadDir(fsys, folder)
		for _, entry := range entries {
			if entry.Name() == FolderModel {
				return within(folder, FolderModel), nil
			}
			if strings.EqualFold(path.Ext(entry.Name()), ".onnx") && !strings.HasPrefix(entry.Name(), ".") {
				found = append(found, entry.Name())
			}
		}
		if len(found) == 1 {
			return within(folder, found[0]), nil
		}
		if len(found) > 1 {
			return "", fmt.Errorf("%s has no %s, but %d others, such as %q: give the path of one",
				folder, FolderModel, len(found), found[:min(len(found), 4)])
		}
	}
	if _, err := fs.ReadDir(fsys, name); err != nil {
		return "", err
	}
	return "", fmt.Errorf("%s is a folder with no ONNX file: if it has a checkpoint, "+
		"export that with `optimum-cli export onnx --model %[1]s NEW_FOLDER`", name)
}

// within joins two paths without cleaning the first, in which ".." may follow a link.
func within(folder, name string) string {
	if folder == "." {
		return name
	}
	return strings.TrimSuffix(folder, "/") + "/" + name
}
