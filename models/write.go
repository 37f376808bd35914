package models

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/qcompile/qcompile/internal/files"
	"github.com/qcompile/qcompile/models/internal/onnxpb"
	"github.com/qcompile/qcompile/models/internal/opset"
	"github.com/qcompile/qcompile/models/internal/reader"
	"github.com/qcompile/qcompile/models/internal/writer"
)

// maxFileBytes is the largest message that other protobuf libraries read, less a margin.
const maxFileBytes = math.MaxInt32 - 1<<20

// The opsets that can be written.
const (
	OldestOpset = opset.OldestWritten
	NewestOpset = opset.NewestWritten
)

// newestDefault is the last opset at which ONNX Runtime 1.32 loads a quantized model.
const newestDefault = 27

// WriteOptions adjusts writing. The zero value is the default.
type WriteOptions struct {
	// Opset is the version of the standard operators to write, from [OldestOpset] to [NewestOpset]. If 0, it is the
	// model's, brought within 13 to 27, or the first later one that can express the graph.
	Opset int
	// ExternalData puts the weights in a second file, named for the first and for its own checksum, as in
	// "int8.onnx.5f3a09c1.data". A model over 2 GB always gets one.
	ExternalData bool
}

// Write writes m as an ONNX file. Equal models give equal bytes. On a failure, what was at path is untouched. It
// replaces no file but that one, and refuses if m was read from it. The weights of an earlier model at path stay,
// since a copy of that model may need them. Write does not change m.
func (m *Model) Write(ctx context.Context, path string, options WriteOptions) error {
	_, err := m.WriteFiles(ctx, path, options)
	return err
}

// WriteFiles is like [Model.Write], and returns path followed by the paths of the external data, if there is any. If
// path is a link to another folder, the data is beside both the link and its target, so that either name opens.
func (m *Model) WriteFiles(ctx context.Context, path string, options WriteOptions) ([]string, error) {
	if m.readFrom(path) {
		return nil, fmt.Errorf("writing %s: the model was read from that file; choose another name", path)
	}
	var set files.Set
	defer set.Discard()
	pieces, weights, err := m.stageWeights(ctx, &set, path, options)
	if err != nil {
		return nil, err
	}
	if err := set.Add(ctx, path, files.Pieces(pieces)); err != nil {
		return nil, err
	}
	if err := set.Commit(ctx); err != nil {
		return nil, err
	}
	return append([]string{path}, weights...), nil
}

// stageWeights returns the contents of m's file at path, and the paths of the external data that it has added to set.
func (m *Model) stageWeights(
	ctx context.Context, set *files.Set, path string, options WriteOptions,
) (pieces [][]byte, weights []string, err error) {
	message, err := m.message(options)
	if err != nil {
		return nil, nil, fmt.Errorf("writing %s: %w", path, err)
	}
	if options.ExternalData || proto.Size(message) > maxFileBytes {
		if name, data := writer.MoveOut(message, path); data != nil {
			if weights, err = set.AddWeights(ctx, path, name, data); err != nil {
				return nil, nil, err
			}
		}
	}
	if pieces, err = encode(message); err != nil {
		return nil, nil, fmt.Errorf("writing %s: %w", path, err)
	}
	return pieces, weights, nil
}

// Encode returns what [Model.Write] would write. It fails for a model that needs external data.
func (m *Model) Encode(options WriteOptions) ([]byte, error) {
	if options.ExternalData {
		return nil, errors.New("external data needs a path to write to")
	}
	message, err := m.message(options)
	if err != nil {
		return nil, err
	}
	pieces, err := encode(message)
	if err != nil {
		return nil, err
	}
	return bytes.Join(pieces, nil), nil
}

// ReadBack returns the model that [Read] would give for what [Model.Write] would write. It shares the storage of m's
// weights, so it takes little memory, and a model of any size. It has no hash.
func (m *Model) ReadBack(writing WriteOptions, reading ReadOptions) (*Model, error) {
	message, err := m.message(writing)
	if err != nil {
		return nil, fmt.Errorf("writing the model: %w", err)
	}
	read, err := fromMessage(message, &reader.Folder{}, reading)
	if err != nil {
		return nil, fmt.Errorf("reading the model back: %w", err)
	}
	return read, nil
}

func encode(message *onnxpb.Model) ([][]byte, error) {
	pieces, err := onnxpb.Encode(message)
	if size := onnxpb.Size(pieces); size > maxFileBytes {
		return nil, fmt.Errorf("the model takes %d bytes, and one ONNX file holds 2 GB", size)
	}
	return pieces, err
}

// readFrom reports whether the file at path is one that m was read from.
func (m *Model) readFrom(path string) bool {
	target, err := os.Stat(path)
	return err == nil && slices.ContainsFunc(m.source.files, func(f fs.FileInfo) bool {
		return os.SameFile(f, target) && f.ModTime().Equal(target.ModTime()) // a deleted file's identity can pass on
	})
}

func (m *Model) message(options WriteOptions) (*onnxpb.Model, error) {
	if m.Graph == nil {
		return nil, errors.New("the model has no graph")
	}
	message, err := m.graphMessage(options.Opset)
	if err != nil {
		return nil, err
	}
	message.Graph.Name, message.Graph.Doc = new(cmp.Or(m.Name, "graph")), optional(m.GraphDoc)
	message.Graph.Metadata = m.source.outline.GetGraph().GetMetadata()
	message.ProducerName, message.ProducerVersion = optional(m.Producer), optional(m.ProducerVersion)
	message.Doc, message.Domain, message.ModelVersion = optional(m.Doc), optional(m.Domain), optional(m.Version)
	metadata := m.writtenMetadata()
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		message.Metadata = append(message.Metadata, &onnxpb.Entry{Key: &key, Value: new(metadata[key])})
	}
	return message, nil
}

// graphMessage encodes m's graph at the given opset or, if that is 0, at the first that serves, starting from m's
// own or from [newestDefault].
func (m *Model) graphMessage(version int) (*onnxpb.Model, error) {
	if version != 0 {
		return writer.Model(m.Graph, version, m.source.outline)
	}
	version = min(max(m.Opset, OldestOpset), newestDefault)
	for {
		message, err := writer.Model(m.Graph, version, m.source.outline)
		need, ok := errors.AsType[*opset.TooOldError](err)
		if !ok || need.Since <= version || need.Since > NewestOpset {
			return message, err
		}
		version = need.Since
	}
}

// optional returns a field that is absent if v is zero.
func optional[T comparable](v T) *T {
	if v == *new(T) {
		return nil
	}
	return &v
}
