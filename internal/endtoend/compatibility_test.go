package endtoend

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/internal/npy"
	"github.com/qcompile/qcompile/kernels/isa"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/plan"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tune"
)

// A release reads the files that an earlier version of the product wrote.
type release struct {
	*fixture
	folder string
}

func (r release) file(name string) *bytes.Reader {
	data, err := os.ReadFile(r.folder + name)
	r.must(err)
	return bytes.NewReader(data)
}

func (r release) onnx(name string) *models.Model {
	m, err := models.Read(r.folder+name, models.ReadOptions{})
	r.must(err)
	return m
}

func (r release) arrays(name string) tensors {
	file, all := r.file(name), tensors{}
	archive, err := npy.OpenArchive(file, file.Size())
	r.must(err)
	for _, key := range archive.Keys() {
		array, err := archive.Open(key)
		r.must(err)
		flat, err := array.Elements(0, array.Shape.Len())
		r.must(err)
		all[key] = flat.Reshape(array.Shape...)
	}
	return all
}

// whole reads a file, and checks that nothing in it was dropped.
func whole[T interface{ Write(io.Writer) error }](r release, name string, read func(io.Reader) (T, error)) T {
	var want, got strings.Builder
	v, err := read(io.TeeReader(r.file(name), &want))
	r.must(err)
	r.must(v.Write(&got))
	if diff := cmp.Diff(strings.Fields(want.String()), strings.Fields(got.String())); diff != "" {
		r.Errorf("%s changed on its way through:\n%s", name, diff)
	}
	return v
}

// wantOutputs runs a model on the sample, and returns the kernel of each node.
func (r release) wantOutputs(m *models.Model, tuning *tune.Tuning, name string, least float64) map[string]string {
	r.Helper()
	kernels := map[string]string{}
	trace := func(e runtime.Event) { kernels[e.Node.Name()] = e.Work.Kernel }
	session, err := qcompile.Compile(r.Context(), m, qcompile.Options{Tuning: tuning, Trace: trace})
	r.must(err)
	got, err := session.Run(r.Context(), r.arrays("sample.npz"))
	r.must(err)
	for output, want := range r.arrays(name) {
		var e measure.Error
		r.must(e.Add(want, got[output]))
		if !(e.SQNR() >= least) {
			r.Errorf("output %q is %.1f dB from %s, want %g", output, e.SQNR(), name, least)
		}
	}
	return kernels
}

func TestFilesOfTheFirstRelease(t *testing.T) {
	r := release{&fixture{T: t}, "../../testdata/v1/"}
	table, decisions := whole(r, "table.json", calib.ReadTable), whole(r, "plan.json", plan.Read)
	tuning := whole(r, "tuning.json", tune.Read)

	const rounding = 100 // in dB: tiers differ only in the order of float sums
	r.wantOutputs(r.onnx("float.onnx"), nil, "float.npz", rounding)
	r.wantOutputs(r.onnx("int8.onnx"), nil, "int8.npz", rounding)
	tiers, err := isa.Allowed()
	r.must(err)
	tuning.Tier = tiers[len(tiers)-1].String()
	kernels := r.wantOutputs(r.onnx("int8.onnx"), tuning, "int8.npz", rounding)
	if !strings.Contains(kernels["body"], "patches") {
		t.Errorf("the tuning was not followed: %v", kernels)
	}

	// A later quantizer may round better, so its result is held to the float model.
	options := qcompile.QuantizeOptions{Table: table, Plan: decisions}
	result, err := qcompile.Quantize(t.Context(), r.onnx("float.onnx"), nil, options)
	r.must(err)
	r.wantOutputs(result.Model, nil, "float.npz", qcompile.DefaultMinSQNR)
	for _, source := range nodes(r.onnx("float.onnx").Graph, "Conv", "MatMul", "GRU", "qcompile.LSTMP") {
		if !slices.ContainsFunc(decisions.Nodes, func(d plan.Decision) bool { return d.Node == source.Name() }) {
			t.Errorf("the plan does not have %v under its own name", source)
		}
	}
	for _, d := range decisions.Nodes {
		r.wantPrecision(result, d.Node, d.Precision, "")
	}

	if os.Getenv("QCOMPILE_TIER") == "" { // a process chooses its tier once
		for _, tier := range tiers[:len(tiers)-1] {
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
			child.Env = append(os.Environ(), "QCOMPILE_TIER="+tier.String())
			if said, err := child.CombinedOutput(); err != nil {
				t.Errorf("on %v: %v\n%s", tier, err, said)
			}
		}
	}
}
