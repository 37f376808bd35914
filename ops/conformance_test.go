//go:build shared

package ops_test

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/ops/opstest"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/canonical"
	"github.com/qcompile/qcompile/passes/lower"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

const shared = "../../shared"

// disputed matches the cases that expect int8 to wrap where the specification saturates, and those on which ONNX
// Runtime disagrees with the case. The Bernoulli cases expect one particular generator's draws.
var disputed = regexp.MustCompile(
	`^test_(qlinearmatmul_[23]D_int8_float(16|32)|resize_downsample_scales_(linear|cubic)_align_corners|` +
		`maxunpool_export_with_output_shape|bernoulli.*)$`)

// TestConformance runs ONNX's node tests. Those in scope must pass; the others may be refused, but not be wrong.
func TestConformance(t *testing.T) {
	var operators []string
	for _, list := range []string{"operators.txt", "more-operators.txt"} {
		listed, err := os.ReadFile(filepath.Join(shared, list))
		if err != nil {
			t.Fatal(err)
		}
		operators = append(operators, strings.Fields(string(listed))...)
	}
	files := readArchive(t, filepath.Join(shared, "data", "onnx-node-tests-2026-08.tar.gz"))
	scratch, required := filepath.Join(t.TempDir(), "tensor.pb"), 0
	for _, file := range slices.Sorted(maps.Keys(files)) {
		name, model := path.Dir(file), message(files[file])
		if path.Base(file) != "model.onnx" || disputed.MatchString(name) || !model.hasTensorTypes() {
			continue
		}
		inScope := model.inScope(operators)
		if inScope {
			required++
		}
		t.Run(name, func(t *testing.T) {
			data := func(kind string) []*tensor.Tensor { return readTensors(t, files, name, kind, scratch) }
			got, err := run(t.Context(), model, data("input"))
			switch {
			case err == nil:
				compare(t, got, data("output"))
			case inScope:
				t.Fatal(err)
			default:
				t.Skip("out of scope, and refused: ", err)
			}
		})
	}
	if required == 0 {
		t.Error("no case is in scope")
	}
	t.Logf("%d cases are in scope", required)
}

// run takes a model the whole way that a user's goes.
func run(ctx context.Context, file []byte, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	model, err := models.Decode(file, models.ReadOptions{})
	if err != nil {
		return nil, err
	}
	g := model.Graph
	if err := slices.Concat(canonical.Pipeline(), lower.Pipeline()).Run(ctx, g, &passes.Env{}); err != nil {
		return nil, err
	}
	session, err := runtime.NewSession(ctx, g, runtime.Options{})
	if err != nil {
		return nil, err
	}
	if len(inputs) != len(g.Inputs()) {
		return nil, fmt.Errorf("the case has %d inputs, and the graph %d", len(inputs), len(g.Inputs()))
	}
	feed := map[string]*tensor.Tensor{}
	for i, v := range g.Inputs() {
		feed[v.Name()] = inputs[i]
	}
	results, err := session.Run(ctx, feed)
	var outputs []*tensor.Tensor
	for _, o := range g.Outputs() {
		outputs = append(outputs, results[o.Name])
	}
	return outputs, err
}

func compare(t *testing.T, got, want []*tensor.Tensor) {
	if len(got) != len(want) {
		t.Fatalf("got %d outputs, want %d", len(got), len(want))
	}
	for i := range want {
		tolerance := opstest.Tolerance{Rel: 1e-3, Abs: 1e-5}
		if want[i].DType().IsHalf() {
			tolerance = opstest.Tolerance{Rel: 1e-2, Abs: 2e-3}
		}
		if err := tolerance.Compare(got[i], want[i]); err != nil {
			t.Errorf("output %d: %v", i, err)
		}
	}
}

func readArchive(t *testing.T, name string) map[string][]byte {
	file, err := os.Open(name)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	files := map[string][]byte{}
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		if err == nil {
			files[header.Name], err = io.ReadAll(archive)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// readTensors returns a case's inputs or outputs, each by way of the file scratch.
func readTensors(t *testing.T, files map[string][]byte, name, kind, scratch string) (all []*tensor.Tensor) {
	for {
		data, ok := files[fmt.Sprintf("%s/test_data_set_0/%s_%d.pb", name, kind, len(all))]
		if !ok {
			return all
		}
		if err := os.WriteFile(scratch, data, 0o600); err != nil {
			t.Fatal(err)
		}
		_, x, err := models.ReadTensor(scratch)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, x)
	}
}

// A message is encoded protobuf. The scope is read from that, so that it doesn't depend on the reader under test.
type message []byte

// ONNX's field numbers.
const (
	modelGraph, modelOpsets, opsetVersion        = 7, 8, 2
	graphNodes, graphInputs, graphOutputs        = 1, 11, 12
	nodeInputs, nodeOp, nodeAttrs, nodeDomain    = 1, 4, 5, 7
	attrName, attrInt, attrGraph                 = 1, 3, 6
	valueType, typeTensor, tensorTypeElementType = 2, 1, 1
)

// all returns the fields at the end of a path of field numbers.
func (m message) all(numbers ...protowire.Number) (found []message) {
	if len(numbers) == 0 {
		return []message{m}
	}
	for len(m) > 0 {
		number, kind, tag := protowire.ConsumeTag(m)
		end := tag + protowire.ConsumeFieldValue(number, kind, m[tag:])
		value := m[tag:end]
		if kind == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
		}
		m = m[end:]
		if number == numbers[0] {
			found = append(found, value.all(numbers[1:]...)...)
		}
	}
	return found
}

func (m message) text(numbers ...protowire.Number) string {
	return string(slices.Concat(m.all(numbers...)...))
}

func (m message) number(numbers ...protowire.Number) uint64 {
	v, _ := protowire.ConsumeVarint([]byte(m.text(numbers...)))
	return v
}

func (m message) hasTensorTypes() bool {
	values := append(m.all(modelGraph, graphInputs), m.all(modelGraph, graphOutputs)...)
	return !slices.ContainsFunc(values, func(value message) bool {
		return !tensor.DType(value.number(valueType, typeTensor, tensorTypeElementType)).Valid()
	})
}

// inScope reports whether a model does only inference, with the given operators, at opset 7 or later.
func (m message) inScope(operators []string) bool {
	for nodes := m.all(modelGraph, graphNodes); len(nodes) > 0; nodes = nodes[1:] {
		node := nodes[0]
		training := node.text(nodeOp) == "Dropout" && len(node.all(nodeInputs)) > 2 ||
			slices.ContainsFunc(node.all(nodeAttrs), func(attr message) bool {
				return attr.text(attrName) == "training_mode" && attr.number(attrInt) != 0
			})
		if training || node.text(nodeDomain) != "" || !slices.Contains(operators, node.text(nodeOp)) {
			return false
		}
		nodes = append(nodes, node.all(nodeAttrs, attrGraph, graphNodes)...)
	}
	return !slices.ContainsFunc(m.all(modelOpsets), func(opset message) bool { return opset.number(opsetVersion) < 7 })
}
