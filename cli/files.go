package cli

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/internal/files"
	"github.com/qcompile/qcompile/models"
)

// readFile decodes the file at path, or returns nil if path is empty.
func readFile[T any](path string, decode func(io.Reader) (*T, error)) (*T, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	v, err := decode(file)
	if err != nil {
		return nil, blame(path, err)
	}
	return v, nil
}

// blame names the file that an error, if there is one, is about.
func blame(path string, err error) error {
	if named, ok := err.(*os.PathError); err == nil || ok && named.Path == path {
		return err
	}
	return fmt.Errorf("%s: %w", path, err)
}

// claim checks, before any work is spent on them, that the outputs can be written, and would replace neither an input
// nor each other. Empty paths are ignored.
func claim(ctx context.Context, inputs []string, outputs ...string) error {
	if err := protect(inputs, outputs...); err != nil {
		return err
	}
	var trials files.Set
	defer trials.Discard()
	var places []string
	for _, output := range outputs {
		info, err := os.Stat(output)
		if output == "" || err == nil && !info.Mode().IsRegular() && !info.IsDir() { // a pipe can be opened only once
			continue
		}
		if err := trials.Add(ctx, output, func(io.Writer) error { return nil }); err != nil {
			return err
		}
		place, err := files.Resolve(output)
		if err != nil {
			return err
		}
		if slices.Contains(places, place) {
			return usagef("%s is given for two outputs", output)
		}
		places = append(places, place)
	}
	return nil
}

// inputs is like [inputFiles], and adds the file that all commands read.
func (a *app) inputs(model *models.Model, samples *calib.Dataset) []string {
	return append(inputFiles(model, samples), a.engine.tuningFile)
}

// inputFiles returns the paths of the files of a model and of its samples, which may be nil.
func inputFiles(model *models.Model, samples *calib.Dataset) []string {
	paths := slices.Concat(model.Files(), model.Companions())
	if samples == nil {
		return paths
	}
	for _, source := range samples.Files() {
		paths = append(paths, source)
		if info, err := os.Stat(source); err == nil && info.IsDir() { // of ONNX test data
			tensors, _ := fs.Glob(os.DirFS(source), "*.pb") // fails only for a bad pattern
			for _, name := range tensors {
				paths = append(paths, filepath.Join(source, name))
			}
		}
	}
	return paths
}

// protect refuses outputs that would replace one of the inputs.
func protect(inputs []string, outputs ...string) error {
	type likeness struct{ size, modified int64 } // spares comparing each of thousands of outputs with each input
	sources := map[likeness][]os.FileInfo{}
	for _, input := range inputs {
		if info, err := os.Stat(input); err == nil {
			key := likeness{info.Size(), info.ModTime().UnixNano()}
			sources[key] = append(sources[key], info)
		}
	}
	for _, output := range outputs {
		target, err := os.Stat(output)
		if err == nil && slices.ContainsFunc(sources[likeness{target.Size(), target.ModTime().UnixNano()}],
			func(source os.FileInfo) bool { return os.SameFile(source, target) }) {
			return fmt.Errorf("%s is an input, and would be overwritten: choose another output", output)
		}
	}
	return nil
}

func totalBytes(paths []string) (total int64) {
	for _, name := range paths {
		if info, err := os.Stat(name); err == nil {
			total += info.Size()
		}
	}
	return total
}
