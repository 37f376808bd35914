package tokenizer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// FileName is the name of a tokenizer's file in a model's folder.
const FileName = "tokenizer.json"

// Read reads a tokenizer.json.
func Read(path string) (*Tokenizer, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	t, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

// Parse is like [Read] for a file's contents. If they need a part that this package lacks, the error wraps
// [errors.ErrUnsupported].
func Parse(data []byte) (*Tokenizer, error) {
	if bytes.HasPrefix(data, []byte("version https://git-lfs")) {
		return nil, errors.New("a Git LFS pointer, not the tokenizer: fetch that with `git lfs pull`")
	}
	var file struct {
		Model         *modelFile
		AddedTokens   []addedToken `json:"added_tokens"`
		Normalizer    *normalizerFile
		PreTokenizer  *preTokenizerFile  `json:"pre_tokenizer"`
		PostProcessor *postProcessorFile `json:"post_processor"`
		Decoder       *decoderFile
		Truncation    *truncationFile
		Padding       *paddingFile
	}
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &file); err != nil {
		return nil, fmt.Errorf("not a valid %s: %w", FileName, err)
	}
	if file.Model == nil {
		return nil, fmt.Errorf(`not a %s: it has no "model"`, FileName)
	}
	t := new(Tokenizer)
	var err error
	if t.vocabulary, t.model, err = file.Model.build(); err != nil {
		return nil, err
	}
	if t.normalize, err = file.Normalizer.build(); err != nil {
		return nil, err
	}
	if t.added, err = newAddedTokens(file.AddedTokens, t.vocabulary, t.normalize); err != nil {
		return nil, err
	}
	if t.preTokenize, err = file.PreTokenizer.build(); err != nil {
		return nil, err
	}
	if t.post, err = newPostProcessor(file.PostProcessor, t); err != nil {
		return nil, err
	}
	if t.decode, err = file.Decoder.build(); err != nil {
		return nil, err
	}
	if t.truncation, err = file.Truncation.build(); err != nil {
		return nil, err
	}
	if t.padding, err = file.Padding.build(); err != nil {
		return nil, err
	}
	return t, nil
}

// An unsupportedError names a part of a file that this package lacks.
type unsupportedError struct{ role, name string }

func (e unsupportedError) Error() string {
	return fmt.Sprintf("the %s %.200q is not supported", e.role, e.name)
}

func (unsupportedError) Unwrap() error { return errors.ErrUnsupported }

// buildAll builds the members of a Sequence.
func buildAll[File, Stage any](members []*File, build func(*File) (Stage, error)) ([]Stage, error) {
	stages := make([]Stage, len(members))
	for i, member := range members {
		var err error
		if stages[i], err = build(member); err != nil {
			return nil, err
		}
	}
	return stages, nil
}

// choice returns the value that a file's setting names. An absent setting names the one for fallback.
func choice[T any](setting, name, fallback string, values map[string]T) (T, error) {
	if name == "" {
		name = fallback
	}
	value, ok := values[name]
	if !ok {
		names := strings.Join(slices.Sorted(maps.Keys(values)), ", ")
		return value, fmt.Errorf("%w: expected one of %s", unsupportedError{setting, name}, names)
	}
	return value, nil
}

// or returns a setting that a file may leave out.
func or[T any](setting *T, fallback T) T {
	if setting == nil {
		return fallback
	}
	return *setting
}
