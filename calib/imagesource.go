package calib

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"

	"github.com/qcompile/qcompile/models"
)

// preprocessingKey is the entry of a model's metadata that has the preprocessing that it was quantized with.
const preprocessingKey = "qcompile.preprocessing"

// Record notes p in the model's metadata, where [Options.ImagesOf] finds it. It copies the map that it changes.
func (p Preprocessing) Record(model *models.Model) error {
	p.Source = "" // it may be a path, which is no part of a model
	text, err := json.Marshal(p)
	if err != nil {
		return err
	}
	metadata := map[string]string{}
	maps.Copy(metadata, model.Metadata)
	metadata[preprocessingKey] = string(text)
	model.Metadata = metadata
	return nil
}

// preprocessingOf returns the first preprocessing that one of the models has recorded, or else the first that is
// configured beside one, or else the zero value. A configuration describes floats, so an integer input has none.
func preprocessingOf(candidates []*models.Model, floatInput bool) (Preprocessing, error) {
	for _, model := range candidates {
		if text, ok := model.Metadata[preprocessingKey]; ok {
			var p Preprocessing
			if err := json.Unmarshal([]byte(text), &p); err != nil {
				return p, fmt.Errorf("%w: the model's metadata %q: %w", ErrNoPreprocessing, preprocessingKey, err)
			}
			p.Source = "recorded in the quantized model"
			return p, nil
		}
	}
	if !floatInput {
		return Preprocessing{}, nil
	}
	for _, model := range candidates {
		for _, path := range configPaths(model) {
			p, err := ReadPreprocessing(path)
			if err == nil {
				return p, nil
			}
			if !errors.Is(err, fs.ErrNotExist) {
				return p, fmt.Errorf("%w: %v", ErrNoPreprocessing, err)
			}
		}
	}
	return Preprocessing{}, nil
}

// configPaths returns where a model's configuration may be: beside it, or above the folder "onnx", in which a Hugging
// Face repository keeps its ONNX files.
func configPaths(model *models.Model) []string {
	files := model.Files()
	if len(files) == 0 {
		return nil
	}
	folder := filepath.Dir(files[0])
	paths := []string{filepath.Join(folder, ConfigName)}
	if absolute, err := filepath.Abs(folder); err == nil && filepath.Base(absolute) == "onnx" {
		paths = append(paths, filepath.Join(folder, "..", ConfigName))
	}
	return paths
}
