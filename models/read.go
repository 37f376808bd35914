package models

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models/internal/onnxpb"
	"github.com/qcompile/qcompile/models/internal/reader"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/tensor"
)

// ReadOptions adjusts reading. The zero value is the default.
type ReadOptions struct {
	// Ops is the operators that the model may use. If nil, it is [ops.Standard].
	Ops *graph.OpSet
	// Limits bounds the size of a tensor, nesting, and, by FoldBytes, how far inlining functions may grow the model.
	Limits graph.Limits
}

// Read reads an ONNX file, or the one in a model's folder. External data must lie inside the file's folder or, for a
// file in Hugging Face's download cache, in the same store. If the model uses anything that the operator set lacks, the
// error is an [*UnsupportedError].
func Read(path string, options ReadOptions) (*Model, error) {
	path, err := locate(disk{}, path)
	if err != nil {
		return nil, err
	}
	m, err := readFile(disk{}, path, folderOnDisk(path), options)
	if err != nil {
		return nil, err
	}
	m.source.folder = FolderOf(path)
	return m, nil
}

// ReadFS is like [Read] for a file in fsys. External data must not be reached through a symbolic link.
func ReadFS(fsys fs.FS, name string, options ReadOptions) (*Model, error) {
	name, err := locate(fsys, name)
	if err != nil {
		return nil, err
	}
	return readFile(fsys, name, folderIn(fsys, path.Dir(name)), options)
}

// Decode is like [Read] for a file's contents, which can't have external data. The model does not refer to data.
func Decode(data []byte, options ReadOptions) (*Model, error) {
	return decode(bytes.NewReader(data), int64(len(data)), &reader.Folder{}, options)
}

// ReadTensor reads a file that holds one ONNX tensor, such as the input_0.pb of a test data set. The name may be empty.
func ReadTensor(path string) (name string, t *tensor.Tensor, err error) {
	f, info, err := openRegular(disk{}, path)
	if err != nil {
		return "", nil, err
	}
	defer func() { _ = f.Close() }()
	var message onnxpb.Tensor
	if _, err := onnxpb.Decode(bufio.NewReader(f), info.Size(), &message); err != nil {
		return "", nil, fmt.Errorf("%s: not an ONNX tensor, or a damaged one: %w", path, err)
	}
	if t, err = reader.Tensor(&message, graph.Limits{}, folderOnDisk(path)); err != nil {
		return "", nil, fmt.Errorf("%s: %w", path, err)
	}
	return message.GetName(), t, nil
}

func readFile(fsys fs.FS, name string, folder *reader.Folder, options ReadOptions) (*Model, error) {
	f, info, err := openRegular(fsys, name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	m, err := decode(f, info.Size(), folder, options)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	m.source.files, m.source.paths = append(folder.Files, info), []string{name}
	for _, external := range folder.Names {
		m.source.paths = append(m.source.paths, path.Join(path.Dir(filepath.ToSlash(name)), external))
	}
	return m, nil
}

// impostors are the files that are most often taken for a model, by their first bytes.
var impostors = []struct {
	head    *regexp.Regexp
	message string
}{
	{regexp.MustCompile(`^version https://git-lfs`),
		"a Git LFS pointer, not the model: fetch that with `git lfs pull`"},
	{regexp.MustCompile(`^PK\x03\x04`), "a zip archive such as a PyTorch checkpoint" + export},
	{regexp.MustCompile(`^\x{FFFD}[\x02-\x05]`), "a pickle such as a PyTorch checkpoint" + export}, // 0x80 is not UTF-8
	{regexp.MustCompile(`(?s)^.{1,4}\x00{4}\{"`), "a safetensors checkpoint" + export},
	{regexp.MustCompile(`(?i)^\s*<(!doctype|html)`), "a web page, not the model: download the raw file"},
}

const export = ", not ONNX: export it with torch.onnx.export"

// decodeMessage returns a file's message, and its bytes in pieces.
func decodeMessage(r io.Reader, size int64) (*onnxpb.Model, [][]byte, error) {
	buffered := bufio.NewReaderSize(r, 16<<10)
	head, _ := buffered.Peek(32) // decoding meets the same error
	for _, impostor := range impostors {
		if impostor.head.Match(head) {
			return nil, nil, errors.New("this is " + impostor.message)
		}
	}
	var message onnxpb.Model
	pieces, err := onnxpb.Decode(buffered, size, &message)
	if err == nil && message.Graph == nil {
		err = errors.New("it has no graph")
	}
	if err != nil {
		return nil, nil, fmt.Errorf("not an ONNX model, or a damaged one: %w", err)
	}
	return &message, pieces, nil
}

func decode(r io.Reader, size int64, folder *reader.Folder, options ReadOptions) (*Model, error) {
	message, pieces, err := decodeMessage(r, size)
	if err != nil {
		return nil, err
	}
	m, err := fromMessage(message, folder, options)
	if err != nil {
		return nil, err
	}
	m.source.hash = lazyHash(slices.Concat(pieces, folder.Pieces))
	return m, nil
}

func fromMessage(message *onnxpb.Model, folder *reader.Folder, options ReadOptions) (_ *Model, err error) {
	m := describe(message)
	m.Graph, err = reader.Graph(message, cmp.Or(options.Ops, ops.Standard()), options.Limits, folder)
	if features, ok := errors.AsType[reader.Unsupported](err); ok {
		err = &UnsupportedError{features}
	}
	if err == nil {
		err = m.readFixedInputs(message.Graph)
	}
	if err != nil {
		return nil, err
	}
	return m, nil
}

// describe returns all that a file says beside its graph.
func describe(message *onnxpb.Model) *Model {
	g := message.Graph
	m := &Model{
		Opset: onnxpb.Version(message.Imports, ""),
		Name:  g.GetName(), Doc: message.GetDoc(), GraphDoc: g.GetDoc(),
		Producer: message.GetProducerName(), ProducerVersion: message.GetProducerVersion(),
		Domain: message.GetDomain(), Version: message.GetModelVersion(),
		Metadata: map[string]string{},
	}
	for _, e := range message.Metadata {
		m.Metadata[e.GetKey()] = e.GetValue()
	}
	m.source.outline = &onnxpb.Model{
		Imports: message.Imports,
		Graph:   &onnxpb.Graph{Inputs: g.Inputs, Outputs: g.Outputs, Metadata: g.Metadata},
	}
	return m
}
