package decoding

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/qcompile/qcompile/internal/files"
	"github.com/qcompile/qcompile/models"
)

// The names that optimum gives to the files of an encoder-decoder. A variant adds to each, as in
// encoder_model_int8.onnx.
const (
	EncoderFile = "encoder_model.onnx"
	FirstFile   = "decoder_model.onnx"           // reads the first tokens, and the encoder's output
	StepFile    = "decoder_with_past_model.onnx" // reads each further token
	MergedFile  = "decoder_model_merged.onnx"    // has those two as the branches of an If
)

// partName matches the name of any of those files, and captures its variant.
var partName = regexp.MustCompile(
	`^(?:encoder_model|decoder_with_past_model|decoder_model_merged|decoder_model)([_.-].*)?\.onnx$`)

// Files has the paths of an encoder-decoder's parts. It has Merged, or else First and Step.
type Files struct{ Encoder, First, Step, Merged string }

// Locate returns the files of the encoder-decoder in a folder or under its "onnx", or nil if it holds none. Of several
// variants it takes the one with plain names; the path of any one file chooses that file's variant and form. A missing
// part is an error.
func Locate(path string) (*Files, error) {
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		match := partName.FindStringSubmatch(filepath.Base(path))
		if match == nil {
			return nil, nil
		}
		return filesIn(filepath.Dir(path), match[1], filepath.Base(path))
	}
	for _, folder := range []string{path, filepath.Join(path, "onnx")} {
		if exists(filepath.Join(folder, models.FolderModel)) {
			break
		}
		variants := variantsIn(folder)
		if len(variants) == 1 || len(variants) > 1 && variants[0] == "" {
			return filesIn(folder, variants[0], "")
		}
		if len(variants) > 1 && isEncoderDecoder(folder) {
			return nil, fmt.Errorf("%s has several variants of an encoder-decoder, %q: give the path of one's encoder",
				folder, variants)
		}
	}
	return nil, nil
}

// variantsIn returns the variants of which a folder has any part, in order.
func variantsIn(folder string) (variants []string) {
	entries, _ := os.ReadDir(folder) // reading a model reports a folder that can't be read
	for _, entry := range entries {
		if match := partName.FindStringSubmatch(entry.Name()); match != nil {
			variants = append(variants, match[1])
		}
	}
	slices.Sort(variants)
	return slices.Compact(variants)
}

// filesIn returns the files of one variant. The user may have named one of them.
func filesIn(folder, variant, named string) (*Files, error) {
	own := func(name string) string { return pathOf(folder, variant, name) }
	f := &Files{own(EncoderFile), own(FirstFile), own(StepFile), own(MergedFile)}
	if !exists(f.Encoder) && !isEncoderDecoder(folder) { // decoders that stand alone once had these names too
		return nil, nil
	}
	split := named == filepath.Base(f.First) || named == filepath.Base(f.Step)
	if exists(f.Merged) && !split {
		f.First, f.Step = "", ""
	} else {
		f.Merged = ""
	}
	for _, part := range []struct{ path, job string }{
		{f.Encoder, "reads the input"}, {f.First, "makes the first token"}, {f.Step, "makes the tokens after the first"},
	} {
		if part.path != "" && !exists(part.path) {
			return nil, fmt.Errorf("%s is missing, which is the part of an encoder-decoder that %s: copy it there, or "+
				"export again with a --task that ends in -with-past", part.path, part.job)
		}
	}
	return f, nil
}

func pathOf(folder, variant, name string) string {
	return filepath.Join(folder, strings.TrimSuffix(name, ".onnx")+variant+".onnx")
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// isEncoderDecoder reports whether the configuration of the ONNX files in a folder says so.
func isEncoderDecoder(folder string) bool {
	var config struct {
		Is bool `json:"is_encoder_decoder"`
	}
	path := filepath.Join(models.FolderOf(filepath.Join(folder, EncoderFile)), configFile)
	return files.ReadSettings(path, &config) == nil && config.Is
}

// Unmerged returns the paths of the split decoders that lie beside Merged, by the names that have no variant.
func (f *Files) Unmerged() map[string]string {
	paths := map[string]string{}
	variant := partName.FindStringSubmatch(filepath.Base(f.Encoder))[1]
	for _, name := range []string{FirstFile, StepFile} {
		if path := pathOf(filepath.Dir(f.Encoder), variant, name); f.Merged != "" && exists(path) {
			paths[name] = path
		}
	}
	return paths
}

// Folder returns the folder that has the tokenizer and the configuration.
func (f *Files) Folder() string { return models.FolderOf(f.Encoder) }
